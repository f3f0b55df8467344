package cmd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

// deliver saves a search's run if it failed or savePass is set, and its history if there is a path for that, and reports.
func (a *app) deliver(result *scenario.Result, savePass bool, historyPath string) error {
	var saved string
	var saveErr, historyErr error
	if result.Verdict == history.Fail || savePass && result.Run != nil {
		saved, saveErr = saveCounterexample(result.Scenario.Out, result)
	}
	if historyPath != "" && result.Run != nil {
		historyErr = saveHistory(historyPath, result.Run.History)
	}
	return errors.Join(a.report(result, saved, result.Scenario.Out), saveErr, historyErr)
}

// report prints a result, whose counterexample is at the path saved if it has one. A failure gets a page in dir.
func (a *app) report(result *scenario.Result, saved, dir string) error {
	a.conclude(result.Verdict)
	again := ""
	if saved != "" {
		again = shellescape.QuoteCommand([]string{a.program, "replay", saved})
	}
	var page string
	var err error
	if result.Verdict == history.Fail {
		page, err = saveResultPage(dir, result, saved)
	}
	return errors.Join(a.print(
		func() string { return reports.Text(result, again) + pageLine(page, again == "") },
		func() (string, error) { return reports.JSON(result, saved, page) },
	), err)
}

// pageLine starts a paragraph if it stands alone.
func pageLine(page string, alone bool) string {
	if page != "" && alone {
		return "\n" + reports.PageLine(page)
	}
	return reports.PageLine(page)
}

// saveResultPage names the page after the counterexample, if that is saved.
func saveResultPage(dir string, result *scenario.Result, saved string) (string, error) {
	stem := stemOf(result)
	if saved != "" {
		stem = strings.TrimSuffix(filepath.Base(saved), ".json")
	}
	return save("page", dir, stem, ".html", func() ([]byte, error) { return reports.Page(result) })
}

var unsafeInFileName = regexp.MustCompile(`[^\pL\pN_+-]+`)

func fileName(text string) string {
	return fmt.Sprintf("%.100s", unsafeInFileName.ReplaceAllString(text, "-"))
}

func saveCounterexample(dir string, result *scenario.Result) (string, error) {
	return save("counterexample", dir, stemOf(result), ".json", result.Run.Encode)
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

// save writes a file into dir, and numbers its name sooner than overwrite a different one.
func save(noun, dir, stem, extension string, contents func() ([]byte, error)) (path string, err error) {
	text, err := contents()
	if err == nil {
		err = os.MkdirAll(filepath.Clean(dir), 0o777)
	}
	for name, n := stem, 2; err == nil; name, n = fmt.Sprintf("%s-%d", stem, n), n+1 {
		path = filepath.Join(dir, name+extension)
		if err = writeNew(path, text); err == nil {
			return path, nil
		} else if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	return "", internalError{fmt.Errorf("cannot save the %s: %w", noun, err)}
}

// writeNew fails with fs.ErrExist if path has other contents.
func writeNew(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		if old, readErr := os.ReadFile(path); readErr == nil && bytes.Equal(old, text) {
			return nil
		}
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// checkHistoryPath lets --history replace an earlier history, but nothing else of zksim's.
func checkHistoryPath(path string) error {
	if path == "-" {
		return errors.New("--history: name a file, since standard output has the verdict")
	}
	if f, ok := formatOf(path, scenarioFormat, counterexampleFormat); ok {
		return fmt.Errorf("--history: %s is %s, and would be overwritten", path, f.noun)
	}
	return nil
}

func saveHistory(path string, events []history.Event) error {
	file, err := os.Create(path)
	if err == nil {
		err = errors.Join(history.Write(file, events), file.Close())
	}
	if err != nil {
		return internalError{fmt.Errorf("cannot save the history: %w", err)}
	}
	return nil
}
