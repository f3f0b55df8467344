package docs_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"
	table "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

// reader follows one page, as the package comment describes.
type reader struct {
	page
	dir string
	// files has the page's own text of each file that it has given so far.
	files map[string]string
	// shown has the commands of its blocks so far, which a table need not run again.
	shown []command
	edits []edit
}

// epilogues go on from where a page ends.
var epilogues = map[string]func(*testing.T, *reader){}

func TestPages(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the manual's commands, and compiles its programs")
	}
	// The pages have no network, but need modules that building this test did not: those of other packages, and in a workspace every go.mod.
	for _, fetch := range []string{"download", "graph"} {
		if output, err := exec.CommandContext(t.Context(), "go", "mod", fetch).CombinedOutput(); err != nil {
			t.Fatalf("go mod %s: %v\n%s", fetch, err, output)
		}
	}
	for _, p := range manual(t) {
		t.Run(filepath.Base(p.path), func(t *testing.T) {
			t.Parallel()
			r := &reader{page: p, dir: t.TempDir(), files: map[string]string{}}
			if err := os.CopyFS(r.dir, os.DirFS("testdata")); err != nil {
				t.Fatal(err)
			}
			for _, node := range descendants(p.root) {
				r.follow(t, node)
			}
			r.compile(t)
			if epilogue := epilogues[p.path]; epilogue != nil {
				epilogue(t, r)
			}
			r.save(t)
		})
	}
}

func (r *reader) follow(t *testing.T, node ast.Node) {
	switch node := node.(type) {
	case *ast.FencedCodeBlock:
		r.block(t, node)
	case *ast.CodeBlock:
		t.Errorf("line %d: fence this block, and name its language", r.line(body(node).Start))
	case *ast.HTMLBlock:
		r.comment(t, node)
	case *ast.CodeSpan:
		r.span(t, node)
	}
}

// step runs a command as a test that is named after its line.
func (r *reader) step(t *testing.T, offset int, c command) {
	t.Run(fmt.Sprint("line ", r.line(offset)), func(t *testing.T) { r.run(t, c) })
}

var (
	fileComment = regexp.MustCompile(`\A(?:#|//) (\S+\.\w+)\n`)
	ciCommand   = regexp.MustCompile(`(?:run: |-c, ")((?:zksim|go) [^"\n]*)`)
)

// label is a block's language, and the name of its file if it has one.
func (r *reader) label(block *ast.FencedCodeBlock) (language, name string) {
	if block.Info != nil {
		language, name, _ = strings.Cut(r.text(block.Info.Segment), " ")
	}
	if match := fileComment.FindStringSubmatch(r.text(body(block))); match != nil {
		name = match[1]
	}
	return language, name
}

func (r *reader) block(t *testing.T, block *ast.FencedCodeBlock) {
	place := body(block)
	contents := r.text(place)
	switch language, name := r.label(block); {
	case language == "diff":
		r.patch(t, name, contents)
	case name != "":
		r.files[name] = contents
		r.write(t, name, contents)
	case language == "sh":
		for _, line := range block.Lines().Sliced(0, block.Lines().Len()) {
			c := commented(r.text(line))
			r.shown = append(r.shown, c)
			r.step(t, line.Start, c)
		}
	case language == "console":
		first := block.Lines().At(0)
		r.step(t, first.Start, r.quoted(strings.TrimPrefix(r.text(first), "$ "), place.WithStart(first.Stop)))
	case language == "yaml" && ciCommand.MatchString(contents):
		for _, at := range ciCommand.FindAllStringSubmatchIndex(contents, -1) {
			r.step(t, place.Start+at[2], command{text: contents[at[2]:at[3]]})
		}
	case language == "text" && block.PreviousSibling().Kind() == ast.KindHTMLBlock:
	default:
		t.Errorf("line %d: nothing checks this block; doc.go lists the kinds", r.line(place.Start))
	}
}

// quoted expects the failure that the quote shows, so that -rewrite cannot change a verdict.
func (r *reader) quoted(line string, quote text.Segment) command {
	c := commented(line)
	if property, failed := strings.CutPrefix(r.text(quote), "FAIL  "); failed {
		c = claimed(c.text, "exit 1: "+property)
	}
	c.quote = &quote
	return c
}

// comment obeys an HTML comment. Any other kind, such as <!-- a diagram -->, only excuses a text block.
func (r *reader) comment(t *testing.T, comment *ast.HTMLBlock) {
	place := body(comment)
	words := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(r.text(place)), "<!-- "), " -->")
	if line, ok := strings.CutPrefix(words, "$ "); ok {
		c := commented(line)
		if next, ok := comment.NextSibling().(*ast.FencedCodeBlock); ok && string(next.Language(r.source)) == "text" {
			c = r.quoted(line, body(next))
		}
		r.step(t, place.Start, c)
	} else if origin, ok := strings.CutPrefix(words, "from "); ok && thorough {
		file, columns, _ := strings.Cut(origin, ": ")
		r.compareTable(t, comment.NextSibling(), file, strings.Fields(columns))
	}
}

func (r *reader) span(t *testing.T, span *ast.CodeSpan) {
	line := r.words(span)
	if !strings.HasPrefix(line, "zksim ") {
		return
	}
	c := command{text: line, parseOnly: true}
	for row := span.Parent(); row != nil; row = row.Parent() {
		if row.Kind() == table.KindTableRow {
			c = claimed(line, r.words(row))
		}
	}
	if !slices.Contains(r.shown, c) {
		r.step(t, span.FirstChild().(*ast.Text).Segment.Start, c)
	}
}

func (r *reader) write(t *testing.T, name, contents string) {
	path := filepath.Join(r.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(contents), 0o666)); err != nil {
		t.Fatal(err)
	}
}

func (r *reader) patch(t *testing.T, name, diff string) {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	if strings.Count(r.files[name], before) != 1 {
		t.Fatalf("%q must have this once:\n%s", name, before)
	}
	r.write(t, name, strings.Replace(r.files[name], before, after, 1))
}

// compile builds the page's Go files and their tests without linking them, which is the slow part.
func (r *reader) compile(t *testing.T) {
	for name := range r.files {
		if filepath.Ext(name) == ".go" {
			t.Run("compile", func(t *testing.T) { r.run(t, command{text: "go list -export -test ./..."}) })
			return
		}
	}
}
