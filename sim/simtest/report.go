package simtest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

// describe says why a search is not a pass, and saves the counterexample and the page of each failure.
func describe(t testing.TB, result *scenario.Result, err error) string {
	if err != nil {
		return "simtest: " + err.Error()
	}
	return tell(result, func(i int, f scenario.Finding) string {
		return save(t, "saved:  ", "counterexample", f.Run.Encode, artifactName(i, ".json")) + savePage(t, result, i)
	})
}

// tell is a result's text, in which each failure ends with the lines that more gives it.
func tell(result *scenario.Result, more func(i int, f scenario.Finding) string) string {
	report := &reports.Report{Result: result}
	var stories []string
	for i, f := range result.Failures {
		stories = append(stories, report.Failure(f)+more(i, f))
		report.Told = append(report.Told, f.ID)
	}
	return strings.TrimSpace(strings.Join(stories, "\n") + report.Text())
}

// artifactName numbers the files of all failures but the first.
func artifactName(i int, extension string) string {
	if i == 0 {
		return "counterexample" + extension
	}
	return fmt.Sprintf("counterexample-%d%s", i+1, extension)
}

// savePage returns a line that says where the page of a result's failure number i is.
func savePage(t testing.TB, result *scenario.Result, i int) string {
	return save(t, "page:   ", "page", func() ([]byte, error) { return reports.Page(result.Showing(result.Failures[i])) }, artifactName(i, ".html"))
}

// save writes an artifact, and returns a line that says where it is.
func save(t testing.TB, label, noun string, contents func() ([]byte, error), name string) string {
	path := filepath.Join(t.ArtifactDir(), name)
	text, err := contents()
	if err == nil {
		err = os.WriteFile(path, text, 0o666)
	}
	if err != nil {
		return fmt.Sprintf("  cannot save the %s: %v\n", noun, err)
	}
	if keep := flag.Lookup("test.artifacts"); keep != nil && keep.Value.String() != "true" {
		path += " (removed when the test ends, unless go test is given -artifacts)"
	}
	return "  " + label + path + "\n"
}

// headline is the one line that rapid is given about a search that failed.
func headline(result *scenario.Result, err error) string {
	if err != nil {
		return "simtest: the search ended with the error above"
	}
	return reports.Headline(result.Run)
}
