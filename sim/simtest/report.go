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

// describe says why a search is not a pass, and saves its counterexample if it has one.
func describe(t testing.TB, result *scenario.Result, err error) string {
	if err != nil {
		return "simtest: " + err.Error()
	}
	text := reports.Text(result, "")
	if result.Verdict == history.Fail {
		text += "\n  " + save(t, result)
	}
	return strings.TrimSpace(text)
}

// save returns a line that says where the counterexample is.
func save(t testing.TB, result *scenario.Result) string {
	path := filepath.Join(t.ArtifactDir(), "counterexample.json")
	text, err := result.Run.Encode()
	if err == nil {
		err = os.WriteFile(path, text, 0o666)
	}
	if err != nil {
		return fmt.Sprintf("cannot save the counterexample: %v", err)
	}
	if keep := flag.Lookup("test.artifacts"); keep != nil && keep.Value.String() != "true" {
		return "saved:  " + path + " (removed when the test ends, unless go test is given -artifacts)"
	}
	return "saved:  " + path
}

// headline is a report's first line, without the origin that follows the gap.
func headline(report string) string {
	line, _, _ := strings.Cut(report, "\n")
	line, _, _ = strings.Cut(line, "    ")
	return strings.TrimPrefix(line, "FAIL  ")
}
