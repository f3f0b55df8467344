package docs_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// page is a parsed Markdown file.
type page struct {
	path   string
	source []byte
	root   ast.Node
}

// manual is the README and every page in this folder.
func manual(t *testing.T) (pages []page) {
	t.Helper()
	paths, err := filepath.Glob("*.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range append([]string{"../README.md"}, paths...) {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithParserOptions(parser.WithAutoHeadingID()))
	root := markdown.Parser().Parse(text.NewReader(source))
	for _, node := range descendants(root) {
		if node.Kind() == ast.KindFencedCodeBlock && node.Lines().Len() == 0 {
			t.Fatalf("%s has an empty block; give it a line, which -rewrite can replace", path)
		}
	}
	return page{path, source, root}
}

// descendants lists the nodes below n, in the order of the text.
func descendants(n ast.Node) (nodes []ast.Node) {
	for _, child := range children(n) {
		nodes = append(append(nodes, child), descendants(child)...)
	}
	return nodes
}

func children(n ast.Node) (nodes []ast.Node) {
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		nodes = append(nodes, child)
	}
	return nodes
}

// words is the text below n, without its markup.
func (p page) words(n ast.Node) string {
	var words []byte
	for _, node := range descendants(n) {
		if piece, ok := node.(*ast.Text); ok {
			words = append(append(words, piece.Value(p.source)...), ' ')
		}
	}
	return string(bytes.Join(bytes.Fields(words), []byte(" ")))
}

// body is the place of a block's lines.
func body(block ast.Node) text.Segment {
	lines := block.Lines()
	return text.NewSegment(lines.At(0).Start, lines.At(lines.Len()-1).Stop)
}

func (p page) text(place text.Segment) string { return string(place.Value(p.source)) }

func (p page) line(offset int) int { return 1 + bytes.Count(p.source[:offset], []byte("\n")) }
