package reports

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// Matrix is the verdicts of some targets under each kind of fault.
type Matrix struct {
	Columns     []faults.Kind
	Rows        []MatrixRow
	Interrupted bool
}

// MatrixRow has a cell for each column.
type MatrixRow struct {
	Target string
	Cells  []MatrixCell
}

// MatrixCell is one search. Its Result is nil if it never ran.
type MatrixCell struct {
	Result *scenario.Result
	// Files are those of its failures, in the folder of the matrix's own page.
	Files map[scenario.FailureID]Files
}

// cellView is a cell as the JSON and the page show it.
type cellView struct {
	Target   string           `json:"target"`
	Fault    faults.Kind      `json:"fault"`
	Verdict  history.Verdict  `json:"verdict"`
	Runs     int64            `json:"runs"`
	Reason   string           `json:"reason,omitempty"`
	Property history.Property `json:"property,omitempty"`
	Summary  string           `json:"summary,omitempty"`
	Seed     *int64           `json:"seed,omitempty"`
	// NeedsNoFault is set if the cell failed for a reason that has nothing to do with its column.
	NeedsNoFault   bool          `json:"needs_no_fault,omitempty"`
	Counterexample string        `json:"counterexample,omitempty"`
	Page           string        `json:"page,omitempty"`
	Failures       []failureJSON `json:"failures,omitempty"`

	// Words are the properties that it breaks, or else its verdict. Only is the one property that was checked, unless all were.
	Words   []string         `json:"-"`
	Only    history.Property `json:"-"`
	Stories []cellStory      `json:"-"`
}

// Faultless reports whether none of the cell's failures needs a fault.
func (c cellView) Faultless() bool {
	return !slices.ContainsFunc(c.Words, func(word string) bool { return !strings.HasSuffix(word, "*") })
}

func (c cellView) text() string { return strings.Join(c.Words, ",") }

// cellStory is one failure on the matrix's page.
type cellStory struct {
	Files
	Text string
}

func needsNoFault(run *scenario.Run) bool { return run.Size().Faults == 0 }

// brokenIn names each property that has a new failure, the gravest first. One is starred if none of its failures needs a fault.
func brokenIn(result *scenario.Result) (words []string) {
	for _, property := range history.Properties() {
		failures := slices.DeleteFunc(slices.Clone(result.Failures), func(f scenario.Finding) bool { return f.Accepted || f.Run.Property != property })
		switch {
		case slices.ContainsFunc(failures, func(f scenario.Finding) bool { return !needsNoFault(f.Run) }):
			words = append(words, string(property))
		case len(failures) > 0:
			words = append(words, string(property)+"*")
		}
	}
	return words
}

func (m *Matrix) view(row MatrixRow) (cells []cellView) {
	for i, c := range row.Cells {
		v, r := cellView{Target: row.Target, Fault: m.Columns[i], Words: []string{"-"}}, c.Result
		if r != nil {
			v.Verdict, v.Runs, v.Reason, v.Words, v.Only = r.Verdict, r.Runs, r.Reason, []string{string(r.Verdict)}, r.Scenario.Property
			report := &Report{Result: r, Files: c.Files}
			for _, f := range r.Failures {
				v.Failures = append(v.Failures, report.failureJSON(f))
				v.Stories = append(v.Stories, cellStory{c.Files[f.ID], (&Report{Result: r}).Failure(f)})
			}
		}
		if v.Verdict == history.Fail {
			v.Property, v.Summary, v.Seed, v.NeedsNoFault = r.Run.Property, r.Run.Summary, &r.FailedSeed, needsNoFault(r.Run)
			v.Counterexample, v.Page, v.Words = c.Files[r.Run.ID].Counterexample, c.Files[r.Run.ID].Page, brokenIn(r)
		} else if v.Verdict == history.Pass && len(v.Failures) > 0 {
			v.Words = []string{"accepted"}
		}
		cells = append(cells, v)
	}
	return cells
}

// ran lists the cells that did.
func (m *Matrix) ran() []cellView {
	return slices.DeleteFunc(slices.Concat(xslices.Map(m.Rows, m.view)...), func(c cellView) bool { return c.Verdict == "" })
}

// notes say what the matrix covered, and how to read it.
func (m *Matrix) notes() []string {
	ran, failed := m.ran(), 0
	var runs, most int64
	var doubts []string
	for _, c := range ran {
		runs, most = runs+c.Runs, max(most, c.Runs)
		switch c.Verdict {
		case history.Fail:
			failed++
		case history.Inconclusive:
			doubts = append(doubts, fmt.Sprintf("%s, %s: %s", c.Target, c.Fault, c.Reason))
		}
	}
	notes := []string{
		fmt.Sprintf("%d of %s failed, in %s and at most %s a cell.", failed, prose.Count(len(ran), "cell"), prose.Count(runs, "run"), prose.Number(most)),
		"A longer search may fail where this one passed.",
	}
	notes = append(notes, limitsOf(ran)...)
	if slices.ContainsFunc(ran, func(c cellView) bool { return strings.Contains(c.text(), "*") }) {
		notes = append(notes, "* needs no fault. This failure is not caused by the column's fault.")
	}
	if unmet := m.neverMet(); len(unmet) > 0 {
		notes = append(notes, "Accepted, but met in no cell: "+unmet.String())
	}
	if m.Interrupted {
		notes = append(notes, fmt.Sprintf("Interrupted: %s marked - did not run.", prose.Count(len(m.Rows)*len(m.Columns)-len(ran), "cell")))
	}
	return append(notes, doubts...)
}

// limitsOf says where only one property was checked.
func limitsOf(cells []cellView) (notes []string) {
	alike := !slices.ContainsFunc(cells, func(c cellView) bool { return c.Only != cells[0].Only })
	for _, c := range cells {
		where := " for " + c.Target
		if alike {
			where = ""
		}
		if c.Only != "" {
			notes = append(notes, fmt.Sprintf("Only %s was checked%s, so a pass says nothing of the other properties.", c.Only, where))
		}
	}
	return slices.Compact(notes)
}

// neverMet lists the failures that some row accepts, and that no cell has.
func (m *Matrix) neverMet() scenario.FailureIDs {
	var all scenario.Result
	for _, row := range m.Rows {
		for _, c := range row.Cells {
			if c.Result != nil {
				all.Failures, all.Scenario.Accept = append(all.Failures, c.Result.Failures...), append(all.Scenario.Accept, c.Result.Scenario.Accept...)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all.NeverMet())))
}

// Text is the table, in as many blocks of columns as a terminal of that width needs.
func (m *Matrix) Text(width int) string {
	rows, targets := xslices.Map(m.Rows, m.view), xslices.Map(m.Rows, func(row MatrixRow) string { return row.Target })
	var p terminalText
	var blocks [][]string
	for i, kind := range m.Columns {
		words := column(string(kind), xslices.Map(rows, func(cells []cellView) string { return cells[i].text() }))
		if i == 0 || utf8.RuneCountInString(blocks[len(blocks)-1][0]+"  "+words[0]) > width {
			blocks = append(blocks, append(column("", targets), "")) // a blank line ends each block
		}
		for j, word := range words {
			blocks[len(blocks)-1][j] += "  " + word
		}
	}
	for _, line := range slices.Concat(blocks...) {
		p.line("%s", line)
	}
	for _, note := range m.notes() {
		p.line("  %s", note)
	}
	return p.String()
}

// column puts a header above words, and makes them all equally long.
func column(header string, words []string) []string {
	words = append([]string{header}, words...)
	width := slices.Max(xslices.Map(words, utf8.RuneCountInString))
	return xslices.Map(words, func(word string) string { return fmt.Sprintf("%-*s", width, word) })
}

// JSON is the matrix as one object, with the cells that ran. page is the path of its page.
func (m *Matrix) JSON(page string) (string, error) {
	return prose.JSON(struct {
		Complete bool          `json:"complete"`
		Page     string        `json:"page,omitempty"`
		Faults   []faults.Kind `json:"faults"`
		Cells    []cellView    `json:"cells"`
	}{!m.Interrupted, page, m.Columns, m.ran()})
}

// Page is the matrix as one HTML file, in which each failing cell opens its story.
func (m *Matrix) Page() ([]byte, error) {
	ran := m.ran()
	checked := slices.DeleteFunc(history.Properties(), func(p history.Property) bool {
		return !slices.ContainsFunc(ran, func(c cellView) bool { return c.Only.Covers(p) })
	})
	return render("matrix.html", struct {
		Columns []faults.Kind
		Rows    [][]cellView
		Notes   []string
		Checked []history.Property
	}{m.Columns, xslices.Map(m.Rows, m.view), m.notes(), checked})
}
