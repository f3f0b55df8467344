//go:build live

package reports_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/browsertest"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

const hostile = `</script></iframe><img src=x onerror="top.hacked=1"><!--'"&amp;`

// open leaves the page and a picture of it among the test's artifacts.
func open(t *testing.T, page func() ([]byte, error)) *browsertest.Page {
	t.Helper()
	path := filepath.Join(t.ArtifactDir(), "page.html")
	text, err := page()
	if err == nil {
		err = os.WriteFile(path, text, 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	p := browsertest.Open(t, path)
	p.Screenshot(filepath.Join(t.ArtifactDir(), "page.png"))
	return p
}

func openResult(t *testing.T, result *scenario.Result) *browsertest.Page {
	t.Helper()
	return open(t, func() ([]byte, error) { return reports.Page(result) })
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

// bars lists what the timeline draws, one bar to a line.
func bars(p *browsertest.Page) string {
	return browsertest.Eval[string](p, `rows.flatMap(row => Array.from({length: row.bars.length / BAR}, (_, i) => {
		const bar = barAt(row.bars, BAR * i), length = (times[bar.to] - times[bar.from]) / 1e6;
		return row.lane.name + ": " + label(bar, row.lane) + (bar.blamed ? " blamed" : "") + (length ? ", " + length + "s" : "");
	})).join("\n")`)
}

func TestDoubleHoldCanBeSteppedThrough(t *testing.T) {
	p := openResult(t, failure(t, "tutorial", history.Exclusion))
	contains(t, p.Text("h1"), "FAIL exclusion", "both hold")
	contains(t, bars(p), "c1: holds blamed", "c2: holds blamed", "c1: connected to s", ": leader")
	contains(t, p.Text("#queue"), "c1 holds", "c2 holds", "Nodes in /locks, oldest first:", "2. seq-")
	if n := browsertest.Eval[int](p, `$("porcupine").contentDocument.querySelectorAll("line.linearization-invalid").length`); n == 0 {
		t.Error("porcupine's view shows no invalid step")
	}

	picture := func() string { return browsertest.Eval[string](p, `canvas.toDataURL()`) }
	for _, key := range []string{kb.ArrowLeft, "+", "0"} {
		before := picture()
		if p.Press(key); picture() == before {
			t.Errorf("the key %q leaves the timeline as it was", key)
		}
	}
	if n := strings.Count(p.Text("#queue"), " holds"); n != 1 {
		t.Errorf("%d hold a step before the failure", n)
	}
	p.Click("#story button")
	contains(t, p.Text("#story [aria-current]"), "creates")
	first := p.Text("#position")
	if p.Click("#canvas"); p.Text("#position") == first {
		t.Error("a click on the timeline picks no step")
	}
	p.Dark()
	p.Click("#failure")
	contains(t, p.Text("#steps [aria-current]"), "still does")
}

func TestLeaderCrashAndOrphanAreDrawn(t *testing.T) {
	p := openResult(t, failure(t, "textbook", history.Orphan, faults.Fault{
		Kind: faults.CrashServer, Servers: faults.Servers{faults.Leader}, For: 5 * time.Second,
		Step: &faults.Step{Client: 1, Call: faults.Create, Nth: 2, When: faults.Committed},
	}))
	drawn := bars(p)
	contains(t, drawn, ": crash-server for 5s, 5s", ": disconnected")
	if n := strings.Count(drawn, ": leader"); n != 2 {
		t.Errorf("%d terms of leadership in:\n%s", n, drawn)
	}
	contains(t, p.Text("#queue .blamed"), "(c1)")
	contains(t, p.Text("#steps [aria-current]"), "fails to acquire")
}

func TestUsersTextStaysText(t *testing.T) {
	harmless := func(t *testing.T, p *browsertest.Page) {
		t.Helper()
		if browsertest.Eval[bool](p, `"hacked" in window || !!document.querySelector("img")`) {
			t.Error("the text was taken for markup")
		}
	}
	t.Run("check", func(t *testing.T) {
		p := open(t, doubleHold(16, 3, func(client int) string { return fmt.Sprint(hostile, client) }).Page)
		for _, selector := range []string{"h1", "#origin", "#story", "#steps", "#queue"} {
			contains(t, p.Text(selector), hostile)
		}
		contains(t, browsertest.Eval[string](p, `{
			const view = $("porcupine").contentDocument, target = view.querySelector(".target-rect");
			for (const type of ["mouseover", "mousemove"]) target.dispatchEvent(new MouseEvent(type));
			view.querySelector(".tooltip").textContent;
		}`), "held by "+hostile)
		harmless(t, p)
	})

	result := failure(t, "tutorial", history.Exclusion)
	result.Scenario.Recipes, result.Run.Summary, result.Run.Details = []string{hostile}, hostile, []string{hostile}
	result.Run.Steps = append(result.Run.Steps, scenario.Step{Kind: scenario.Note, Client: 1, Text: hostile, Time: time.Hour})
	t.Run("run", func(t *testing.T) {
		p := openResult(t, result)
		for _, selector := range []string{"h1", "#origin", "#story", "#steps", "#details"} {
			contains(t, p.Text(selector), hostile)
		}
		harmless(t, p)
	})
	t.Run("matrix", func(t *testing.T) {
		cells := []reports.MatrixCell{{Result: result, Files: map[scenario.FailureID]reports.Files{result.Run.ID: {Page: "out/javascript:a#b.html", Counterexample: "out/a.json"}}}, {}}
		m := reports.Matrix{Columns: []faults.Kind{faults.None, faults.Drop}, Rows: []reports.MatrixRow{{Target: hostile, Cells: cells}}}
		p := open(t, m.Page)
		contains(t, p.Text("tbody"), hostile, "exclusion*")
		if strings.Contains(p.Text("body"), "holds the lock") {
			t.Error("the story is open before its cell is clicked")
		}
		p.Click("td.fail button")
		contains(t, p.Text("body"), "holds the lock")
		contains(t, browsertest.Eval[string](p, `[...document.querySelectorAll(".cell a")].map(a => a.protocol + a.pathname.split("/").pop()).join()`),
			"file:javascript:a%23b.html", "file:a.json")
		harmless(t, p)
	})
}

func TestLargeHistoryOpensOnItsFailure(t *testing.T) {
	p := open(t, doubleHold(100_000, 200, numbered).Page)
	contains(t, p.Text("#queue"), "c198 holds", "c199 holds")
	if !browsertest.Eval[bool](p, `xOf(cursor) > GUTTER && xOf(cursor) < width && lanes[0].name + lanes[1].name === "c198c199"`) {
		t.Error("the failure is out of sight")
	}
	if n := browsertest.Eval[int](p, `document.querySelectorAll("*").length`); n > 500 {
		t.Errorf("the page has %d elements", n)
	}
	t.Log(browsertest.Eval[string](p, `{
		const time = action => {
			const start = performance.now();
			for (let i = 0; i < 20; i++) { action(); canvas.getContext("2d").getImageData(0, 0, 1, 1); }
			return ((performance.now() - start) / 20).toFixed(1);
		};
		"milliseconds to load " + performance.getEntriesByType("navigation")[0].loadEventEnd.toFixed() +
			", to step " + time(actions.back) + ", to draw it all " + time(actions.whole);
	}`))
}
