package reports

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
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
	// Counterexample and Page are the paths of a failure's files, in the folder of the matrix's own page.
	Counterexample, Page string
}

func (c *MatrixCell) failed() bool { return c.Result != nil && c.Result.Verdict == history.Fail }

// faultless reports whether the cell failed for a reason that has nothing to do with its column.
func (c *MatrixCell) faultless() bool { return c.failed() && c.Result.Run.Size().Faults == 0 }

func (c *MatrixCell) word() string {
	switch {
	case c.Result == nil:
		return "-"
	case c.faultless():
		return string(c.Result.Run.Property) + "*"
	case c.failed():
		return string(c.Result.Run.Property)
	default:
		return string(c.Result.Verdict)
	}
}

// notes say what the matrix covered, and how to read it.
func (m *Matrix) notes() []string {
	var ran, faultless, failed int
	var runs, most int64
	var doubts []string
	for _, row := range m.Rows {
		for i, c := range row.Cells {
			if c.Result == nil {
				continue
			}
			ran, runs, most = ran+1, runs+c.Result.Runs, max(most, c.Result.Runs)
			if c.failed() {
				failed++
			}
			if c.faultless() {
				faultless++
			}
			if c.Result.Verdict == history.Inconclusive {
				doubts = append(doubts, fmt.Sprintf("%s, %s: %s", row.Target, m.Columns[i], c.Result.Reason))
			}
		}
	}
	notes := []string{
		fmt.Sprintf("%d of %s failed, in %s and at most %s a cell.", failed, prose.Count(ran, "cell"), prose.Count(runs, "run"), prose.Number(most)),
		"A longer search may fail where this one passed.",
	}
	if faultless > 0 {
		notes = append(notes, "* needs no fault. This failure is not caused by the column's fault, and may hide one that is.")
	}
	if m.Interrupted {
		notes = append(notes, fmt.Sprintf("Interrupted: %s marked - did not run.", prose.Count(len(m.Rows)*len(m.Columns)-ran, "cell")))
	}
	return append(notes, doubts...)
}

// Text is the table, in as many blocks of columns as a terminal of that width needs.
func (m *Matrix) Text(width int) string {
	targets := []string{""}
	for _, row := range m.Rows {
		targets = append(targets, row.Target)
	}
	var p terminalText
	var blocks [][]string
	for i, kind := range m.Columns {
		words := []string{string(kind)}
		for _, row := range m.Rows {
			words = append(words, row.Cells[i].word())
		}
		words = pad(words)
		if i == 0 || utf8.RuneCountInString(blocks[len(blocks)-1][0]+"  "+words[0]) > width {
			blocks = append(blocks, append(pad(targets), "")) // a blank line ends each block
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

// pad makes words equally long.
func pad(words []string) (padded []string) {
	width := 0
	for _, word := range words {
		width = max(width, utf8.RuneCountInString(word))
	}
	for _, word := range words {
		padded = append(padded, fmt.Sprintf("%-*s", width, word))
	}
	return padded
}

// JSON is the matrix as one object, with the cells that ran. page is the path of its page.
func (m *Matrix) JSON(page string) (string, error) {
	type cellJSON struct {
		Target         string           `json:"target"`
		Fault          faults.Kind      `json:"fault"`
		Verdict        history.Verdict  `json:"verdict"`
		Runs           int64            `json:"runs"`
		Reason         string           `json:"reason,omitempty"`
		Property       history.Property `json:"property,omitempty"`
		Summary        string           `json:"summary,omitempty"`
		Seed           *int64           `json:"seed,omitempty"`
		NeedsNoFault   bool             `json:"needs_no_fault,omitempty"`
		Counterexample string           `json:"counterexample,omitempty"`
		Page           string           `json:"page,omitempty"`
	}
	object := struct {
		Complete bool          `json:"complete"`
		Page     string        `json:"page,omitempty"`
		Faults   []faults.Kind `json:"faults"`
		Cells    []cellJSON    `json:"cells"`
	}{Complete: !m.Interrupted, Page: page, Faults: m.Columns}
	for _, row := range m.Rows {
		for i, c := range row.Cells {
			r := c.Result
			if r == nil {
				continue
			}
			cell := cellJSON{
				Target: row.Target, Fault: m.Columns[i], Verdict: r.Verdict, Runs: r.Runs, Reason: r.Reason,
				NeedsNoFault: c.faultless(), Counterexample: c.Counterexample, Page: c.Page,
			}
			if c.failed() {
				cell.Property, cell.Summary, cell.Seed = r.Run.Property, r.Run.Summary, &r.FailedSeed
			}
			object.Cells = append(object.Cells, cell)
		}
	}
	return prose.JSON(object)
}

// Page is the matrix as one HTML file, in which each failing cell opens its story.
func (m *Matrix) Page() ([]byte, error) {
	type cellView struct {
		Word                 string
		Verdict              history.Verdict
		Faultless            bool
		ID, Title, Story     string
		Counterexample, Page string
	}
	type rowView struct {
		Target string
		Cells  []cellView
	}
	link := func(path string) string {
		if path == "" {
			return ""
		}
		return "./" + url.PathEscape(filepath.Base(path))
	}
	var rows []rowView
	for i, row := range m.Rows {
		cells := make([]cellView, len(row.Cells))
		for j, c := range row.Cells {
			view := cellView{Word: c.word(), Faultless: c.faultless(), Counterexample: link(c.Counterexample), Page: link(c.Page)}
			if c.Result != nil {
				view.Verdict = c.Result.Verdict
			}
			if c.failed() {
				view.ID, view.Story = fmt.Sprintf("cell-%d-%d", i, j), Text(c.Result, "")
				view.Title = fmt.Sprintf("%s, with faults: %s", row.Target, m.Columns[j])
			}
			cells[j] = view
		}
		rows = append(rows, rowView{row.Target, cells})
	}
	return render("matrix.html", struct {
		Columns []faults.Kind
		Rows    []rowView
		Notes   []string
	}{m.Columns, rows, m.notes()})
}
