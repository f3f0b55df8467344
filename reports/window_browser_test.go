//go:build live

package reports_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/browsertest"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

// atEachWidth checks that a page does not scroll sideways, and that the elements are in view after a script has run.
func atEachWidth(t *testing.T, p *browsertest.Page, script string, selectors ...string) {
	t.Helper()
	for _, width := range []int64{1280, 683, 480} {
		p.Resize(width, 720)
		if browsertest.Eval[bool](p, script+"; document.documentElement.scrollWidth > innerWidth") {
			t.Errorf("the page is wider than %d px", width)
		}
		for _, selector := range selectors {
			if !p.InView(selector) {
				t.Errorf("%s is out of view at %d px, after %s", selector, width, script)
			}
		}
	}
}

func TestStateStaysInViewWhileStepping(t *testing.T) {
	p := openResult(t, failureUnder(t, "curator-mutex", history.Exclusion, faults.Partition))
	state := []string{"#back", "#forward", "#steps [aria-current]", "#queue .blamed", "#queue > :last-child"}
	atEachWidth(t, p, "showFailure()", append(state, "#lanes")...)
	if !browsertest.Eval[bool](p, `{ const flag = flagBox(canvas.getContext("2d")); flag.x >= GUTTER && flag.x + flag.w <= width }`) {
		t.Error("the flag is clipped")
	}
	atEachWidth(t, p, "scrollTo(0, 1e6)", state...)
}

func TestKeysAndZoomOutlastOtherControls(t *testing.T) {
	p := openResult(t, failure(t, "tutorial", history.Exclusion))
	atFailure := p.Text("#position")
	p.Click("#porcupine")
	if p.Press(kb.ArrowLeft); p.Text("#position") == atFailure {
		t.Error("the keys do nothing after a click in porcupine's view")
	}
	if p.Press("F"); p.Text("#position") != atFailure {
		t.Error("F does not return to the failure")
	}
	if browsertest.Eval[bool](p, `[...$("porcupine").contentDocument.querySelectorAll("#canvas text")].some(label =>
		/^\d+$/.test(label.textContent) && label.getBoundingClientRect().width > 0)`) {
		t.Error("porcupine's view numbers its rows")
	}

	p.Press("++")
	const first = "momentFrom(GUTTER)"
	before := browsertest.Eval[int](p, first)
	if after := browsertest.Eval[int](p, `$("scale").value = "even"; $("scale").onchange();`+first); before == 0 || after != before {
		t.Errorf("the view starts at step %d, and on another axis at %d", before, after)
	}
}

func TestMatrixKeepsItsBearings(t *testing.T) {
	failed := failure(t, "tutorial", history.Exclusion)
	passed := &scenario.Result{Scenario: failed.Scenario, Verdict: history.Pass}
	m := reports.Matrix{Columns: faults.Kinds(), Rows: []reports.MatrixRow{{Target: "curator-multilock-reversed"}, {Target: "textbook"}}}
	for range m.Columns {
		m.Rows[0].Cells = append(m.Rows[0].Cells, reports.MatrixCell{Result: failed})
		m.Rows[1].Cells = append(m.Rows[1].Cells, reports.MatrixCell{Result: passed})
	}
	p := open(t, m.Page)
	contains(t, p.Text("#notes"), "Only exclusion was checked")
	contains(t, p.Text("td.pass"), "exclusion only")
	if meanings := p.Text("#meanings"); !strings.Contains(meanings, "More clients hold") || strings.Contains(meanings, "orphan") {
		t.Errorf("it explains:\n%s", meanings)
	}
	p.Click("td.fail button")
	atEachWidth(t, p, `document.querySelector(".matrix").scrollLeft = 1e6`, "tbody th", "tbody td:last-child", ":popover-open header button")
	if p.Click(":popover-open header button"); strings.Contains(p.Text("body"), "holds the lock") {
		t.Error("the story cannot be closed")
	}
}
