package docs_test

import (
	"encoding/csv"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

var rewrite = flag.Bool("rewrite", false, "replace the outputs that the pages quote with the real ones")

// edit is the real text for a place in a page.
type edit struct {
	place text.Segment
	text  string
}

func (r *reader) compare(t *testing.T, place text.Segment, got string) {
	switch quoted := r.text(place); {
	case quoted == got:
	case *rewrite:
		r.edits = append(r.edits, edit{place, got})
	default:
		t.Errorf("line %d is stale; -rewrite would change it:\n%s",
			r.line(place.Start), diff.Diff("quoted", []byte(quoted), "real", []byte(got)))
	}
}

// save applies the edits, which were made in the order of the text.
func (r *reader) save(t *testing.T) {
	if len(r.edits) == 0 {
		return
	}
	source := slices.Clone(r.source)
	for _, e := range slices.Backward(r.edits) {
		source = slices.Replace(source, e.place.Start, e.place.Stop, []byte(e.text)...)
	}
	if err := os.WriteFile(r.path, source, 0o666); err != nil {
		t.Fatal(err)
	}
}

var figure = regexp.MustCompile(`^\d+(?:\.(\d+))?`)

// compareTable holds a table against a sweep of one axis. Each figure keeps its number of decimals.
func (r *reader) compareTable(t *testing.T, table ast.Node, file string, columns []string) {
	values := readResults(t, filepath.Join(r.dir, file))
	for _, row := range children(table)[1:] {
		cells := children(row)
		for i, cell := range cells[1:] {
			key := measurement{point: r.words(cells[0]), metric: columns[i]}
			place := body(cell)
			quoted := figure.FindStringSubmatch(r.text(place))
			value, measured := values[key]
			if quoted == nil || !measured {
				t.Fatalf("line %d: the table or %s has no figure for %v", r.line(place.Start), file, key)
			}
			r.compare(t, place.WithStop(place.Start+len(quoted[0])), strconv.FormatFloat(value, 'f', len(quoted[1]), 64))
		}
	}
}

// measurement is a value of the axis, and a quantity with its percentile, such as write50.
type measurement struct{ point, metric string }

func readResults(t *testing.T, path string) map[measurement]float64 {
	contents, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(strings.NewReader(string(contents))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	values := map[measurement]float64{}
	for _, record := range records[1:] {
		field := func(name string) string { return record[slices.Index(records[0], name)] }
		key := measurement{record[0], field("quantity") + field("percentile")}
		if values[key], err = strconv.ParseFloat(field("value"), 64); err != nil {
			t.Fatal(err)
		}
	}
	return values
}
