package docs_test

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/yuin/goldmark/ast"
)

// link is a path from this folder, and an anchor or "".
type link struct{ path, anchor string }

// links leaves out those to other sites.
func (p page) links(t *testing.T) (links []link) {
	for _, node := range descendants(p.root) {
		var destination []byte
		switch node := node.(type) {
		case *ast.Link:
			destination = node.Destination
		case *ast.Image:
			destination = node.Destination
		default:
			continue
		}
		switch to, err := url.Parse(string(destination)); {
		case err != nil:
			t.Errorf("%s: %v", p.path, err)
		case to.IsAbs():
		case to.Path == "":
			links = append(links, link{p.path, to.Fragment})
		default:
			links = append(links, link{filepath.Join(filepath.Dir(p.path), to.Path), to.Fragment})
		}
	}
	return links
}

func (p page) hasAnchor(anchor string) bool {
	return slices.ContainsFunc(descendants(p.root), func(node ast.Node) bool {
		id, ok := node.AttributeString("id")
		return ok && string(id.([]byte)) == anchor
	})
}

func TestLinksResolve(t *testing.T) {
	for _, p := range manual(t) {
		for _, to := range p.links(t) {
			if _, err := os.Stat(to.path); err != nil {
				t.Errorf("%s: %v", p.path, err)
			} else if to.anchor != "" && !readPage(t, to.path).hasAnchor(to.anchor) {
				t.Errorf("%s: %s has no heading #%s", p.path, to.path, to.anchor)
			}
		}
	}
}

func TestReadmeLinksToEveryPage(t *testing.T) {
	pages := manual(t)
	links := pages[0].links(t)
	for _, p := range pages[1:] {
		if !slices.Contains(links, link{path: filepath.Join("../docs", p.path)}) {
			t.Errorf("the README has no link to %s", p.path)
		}
	}
}
