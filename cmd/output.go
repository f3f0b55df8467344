package cmd

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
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
		historyErr = a.saveHistory(historyPath, result.Run.History)
	}
	return errors.Join(a.report(result, saved, result.Scenario.Out), saveErr, historyErr)
}

// report prints a result, whose counterexample is at the path saved if it has one. A failure gets a page in dir.
func (a *app) report(result *scenario.Result, saved, dir string) error {
	a.conclude(result.Verdict)
	again := ""
	if saved != "" {
		again = shellescape.QuoteCommand([]string{a.program, "replay", filepath.ToSlash(saved)})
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
