package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

// failureFiles saves the files of a result's failures, each once.
type failureFiles struct {
	dir string
	// again gives the command that repeats a counterexample.
	again func(path string) []string
	// suffix is added to the name of each.
	suffix string
	saved  map[scenario.FailureID]reports.Files
	stems  []string
	err    error
}

func (a *app) newFailureFiles(dir string) *failureFiles {
	replay := func(path string) []string { return []string{a.program, "replay", path} }
	return &failureFiles{again: replay, dir: dir, saved: map[scenario.FailureID]reports.Files{}}
}

// add saves a failure's page, and its counterexample unless it has just been replayed from one.
func (s *failureFiles) add(result *scenario.Result, f scenario.Finding) {
	if _, done := s.saved[f.ID]; done {
		return
	}
	result = result.Showing(f)
	stem := stemOf(result, f.Seed) + s.suffix
	if slices.Contains(s.stems, stem) { // one seed has several failures
		stem += "-" + fileName(string(f.ID))
	}
	s.stems = append(s.stems, stem)
	var files reports.Files
	var err error
	if result.Replayed == "" {
		if files = s.saveRun(stem, f.Run); files.Counterexample != "" {
			stem = strings.TrimSuffix(filepath.Base(files.Counterexample), ".json")
		}
	}
	files.Page, err = save("page", s.dir, stem, ".html", func() ([]byte, error) { return reports.Page(result) })
	s.saved[f.ID], s.err = files, cmp.Or(s.err, err)
}

func (s *failureFiles) saveRun(stem string, run *scenario.Run) reports.Files {
	path, err := save("counterexample", s.dir, stem, ".json", run.Encode)
	if err != nil {
		s.err = cmp.Or(s.err, err)
		return reports.Files{}
	}
	return reports.Files{Counterexample: path, Again: shellescape.QuoteCommand(s.again(filepath.ToSlash(path)))}
}

// reporter saves and prints one result.
type reporter struct {
	*app
	files *failureFiles
	// savePass asks for the run that the result shows to be saved even if it passes, and historyPath for its history.
	savePass    bool
	historyPath string
	// junitPath, unless empty, is where the result goes as JUnit XML too.
	junitPath string
	// bar is set while a search goes on.
	bar progress
	// told are the failures that have been printed ahead of the result.
	told scenario.FailureIDs
}

func (a *app) newReporter(dir, historyPath string) *reporter {
	return &reporter{app: a, files: a.newFailureFiles(dir), historyPath: historyPath}
}

// tell saves and prints a failure while its search goes on. If it cannot be printed now, it is left to report.
func (r *reporter) tell(sofar *scenario.Result, f scenario.Finding) {
	r.files.add(sofar, f)
	text := (&reports.Report{Result: sofar, Files: r.files.saved}).Failure(f)
	if len(r.told) > 0 {
		text = "\n" + text
	}
	if !r.json {
		if _, err := io.WriteString(os.Stdout, text); err == nil {
			r.told = append(r.told, f.ID)
		}
	}
}

func (r *reporter) report(result *scenario.Result) error {
	var historyErr error
	if r.historyPath != "" && result.Run != nil {
		historyErr = r.saveHistory(r.historyPath, result.Run.History)
	}
	for _, f := range result.Failures {
		r.files.add(result, f)
	}
	if r.setExitCode(result.Verdict); result.Verdict == history.Fail {
		r.failure = reports.Headline(result.Run)
	} else if r.savePass && result.Run != nil && result.Run.ID == "" {
		seed := result.Scenario.Seed
		if result.Part != nil {
			seed = result.Part.Span().First
		}
		r.files.saved[""] = r.files.saveRun(stemOf(result, seed), result.Run)
	}
	report := &reports.Report{Result: result, Files: r.files.saved, Told: r.told}
	return errors.Join(r.print(report.Text, report.JSON), r.files.err, historyErr, saveJUnit(r.junitPath, report.JUnit))
}

// stemOf names the files of a result's run by recipe and seed.
func stemOf(result *scenario.Result, seed int64) string {
	origin := fmt.Sprint(seed)
	if result.Replayed != "" {
		origin = "replayed"
	} else if result.Explored != nil {
		origin = "explored"
	}
	if result.Real != nil {
		origin = "live-" + origin
	}
	return fileName(strings.Join(result.Scenario.Recipes, "+")) + "-" + origin
}
