package simtest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

// describe says why a search is not a pass, and saves its counterexample and page if it has them.
func describe(t testing.TB, result *scenario.Result, err error) string {
	if err != nil {
		return "simtest: " + err.Error()
	}
	text := reports.Text(result, "")
	if result.Verdict == history.Fail {
		text += save(t, "saved:  ", "counterexample", result.Run.Encode, ".json") + savePage(t, result)
	}
	return strings.TrimSpace(text)
}

// savePage returns a line that says where a failure's page is.
func savePage(t testing.TB, result *scenario.Result) string {
	return save(t, "page:   ", "page", func() ([]byte, error) { return reports.Page(result) }, ".html")
}

// save writes an artifact, and returns a line that says where it is.
func save(t testing.TB, label, noun string, contents func() ([]byte, error), extension string) string {
	path := filepath.Join(t.ArtifactDir(), "counterexample"+extension)
	text, err := contents()
	if err == nil {
		err = os.WriteFile(path, text, 0o666)
	}
	if err != nil {
		return fmt.Sprintf("\n  cannot save the %s: %v", noun, err)
	}
	if keep := flag.Lookup("test.artifacts"); keep != nil && keep.Value.String() != "true" {
		path += " (removed when the test ends, unless go test is given -artifacts)"
	}
	return "\n  " + label + path
}

// headline is the one line that rapid is given about a search that failed.
func headline(result *scenario.Result, err error) string {
	if err != nil {
		return "simtest: the search ended with the error above"
	}
	return reports.Headline(result.Run)
}
