package cmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

// saveAndReport saves a search's run if it failed or savePass is set, and then reports the result.
func (a *app) saveAndReport(result *scenario.Result, savePass bool, historyPath string) error {
	var saved string
	var err error
	if result.Verdict == history.Fail || savePass && result.Run != nil {
		saved, err = save("counterexample", result.Scenario.Out, stemOf(result), ".json", result.Run.Encode)
	}
	return errors.Join(a.report(result, saved, result.Scenario.Out, historyPath), err)
}

// report prints a result, whose counterexample is at the path saved if it has one.
// It saves a failure's page in dir, and the run's history if historyPath is set.
func (a *app) report(result *scenario.Result, saved, dir, historyPath string) error {
	var pageErr, historyErr error
	if historyPath != "" && result.Run != nil {
		historyErr = a.saveHistory(historyPath, result.Run.History)
	}
	a.setExitCode(result.Verdict)
	var again, page string
	if saved != "" {
		again = shellescape.QuoteCommand([]string{a.program, "replay", filepath.ToSlash(saved)})
	}
	if result.Verdict == history.Fail {
		a.failure = reports.Headline(result.Run)
		page, pageErr = saveResultPage(dir, result, saved)
	}
	return errors.Join(a.print(
		func() string { return reports.Text(result, again) + pageLine(page, again == "") },
		func() (string, error) { return reports.JSON(result, saved, page) },
	), pageErr, historyErr)
}

// pageLine says where a page is, if there is one. It starts a paragraph if it stands alone.
func pageLine(page string, alone bool) string {
	if page == "" {
		return ""
	}
	line := "  page:   " + prose.Printable(page) + "\n"
	if alone {
		return "\n" + line
	}
	return line
}

// saveResultPage names the page after the counterexample, if that is saved.
func saveResultPage(dir string, result *scenario.Result, saved string) (string, error) {
	stem := stemOf(result)
	if saved != "" {
		stem = strings.TrimSuffix(filepath.Base(saved), ".json")
	}
	return save("page", dir, stem, ".html", func() ([]byte, error) { return reports.Page(result) })
}

// stemOf names a result's files by recipe and seed.
func stemOf(result *scenario.Result) string {
	origin := fmt.Sprint(result.Scenario.Seed)
	if result.Replayed != "" {
		origin = "replayed"
	} else if result.Explored != nil {
		origin = "explored"
	} else if result.Verdict == history.Fail {
		origin = fmt.Sprint(result.FailedSeed)
	} else if result.Part != nil {
		origin = fmt.Sprint(result.Part.Span().First)
	}
	if result.Real != nil {
		origin = "live-" + origin
	}
	return fileName(strings.Join(result.Scenario.Recipes, "+")) + "-" + origin
}

var lineBreak = regexp.MustCompile(`\n\s*`)

func (a *app) warn(err error) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", a.program, prose.Printable(lineBreak.ReplaceAllString(err.Error(), "; ")))
}

// print writes the text or, under --json, the object.
func (a *app) print(text func() string, object func() (string, error)) (err error) {
	var output string
	if a.json {
		output, err = object()
	} else {
		output = text()
	}
	if err == nil {
		_, err = io.WriteString(os.Stdout, output)
	}
	if err == nil {
		return nil
	}
	if a.code == exitFail {
		err = fmt.Errorf("%w; the verdict was: FAIL  %s", err, a.failure)
	}
	return internalError{err}
}

func note(text string) { fmt.Fprintln(os.Stderr, "note:", prose.Printable(text)) }

// progress is a line on standard error, if that is a terminal. One that cannot
// be drawn is no reason to stop, so its errors are dropped.
type progress struct{ *progressbar.ProgressBar }

// newProgress takes a total of -1 for work of unknown size.
func newProgress(total int64, unit string) progress {
	return progress{progressbar.NewOptions64(total,
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString(unit),
		progressbar.OptionSetSpinnerChangeInterval(0),
	)}
}

func (p progress) add(n int64) { _ = p.Add64(n) }

func (p progress) set(n int64, description string) {
	p.Describe(description)
	_ = p.Set64(n)
}

func (p progress) clear() {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		_ = p.Clear()
	}
}
