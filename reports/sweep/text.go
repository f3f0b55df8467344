package sweep

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

const (
	terminalWidth = 120
	gutter        = "   "
)

// groups are the metrics of the terminal's tables: the median latencies, their 99th percentiles and
// the other quantities. A sweep that finds the downtime shows only that, and the medians.
func groups(s *scenario.Sweep) [][]scenario.Metric {
	at := func(percentile int) []scenario.Metric {
		return slices.DeleteFunc(measured(s, scenario.Quantities()...), func(m scenario.Metric) bool { return m.Percentile != percentile })
	}
	if hasDowntime(s) {
		return [][]scenario.Metric{measured(s, scenario.Yearly()...), at(50)}
	}
	return [][]scenario.Metric{at(50), at(99), at(0)}
}

// Text is the sweep as the terminal shows it: tables, then warnings and notes.
func Text(s *scenario.Sweep) string {
	lines := []string{"SWEEP  " + headline(s)}
	keys := keyColumns(s)
	siteKeys, layout, siteMedians := siteTable(s)
	lines = append(lines, tables(siteKeys, layout)...)
	var shown []column
	var zeros []string
	for _, metrics := range groups(s) {
		columns, blank := withoutNoise(metricColumns(ordered(s), metrics))
		lines = append(lines, tables(keys, columns)...)
		shown, zeros = append(shown, columns...), append(zeros, blank...)
	}
	for _, c := range siteMedians {
		for i := range c.Cells {
			c.Cells[i].Interval = "" // so that the four fit side by side
		}
	}
	lines = append(lines, tables(siteKeys, siteMedians)...)
	if len(shown)+len(zeros) == 0 {
		lines = append(lines, "", "  Nothing was measured.")
	}
	lines = append(lines, "")
	if advice := enough(s); advice != "" {
		lines = append(lines, labelled("enough:", advice)...)
	}
	for _, warning := range warnings(s) {
		lines = append(lines, labelled("warning:", warning)...)
	}
	if len(zeros) > 0 {
		lines = append(lines, labelled("zero:", names.JoinWithAnd(zeros)+", at every point.")...)
	}
	if slices.ContainsFunc(shown, column.hasIntervals) {
		lines = append(lines, labelled("note:", "In brackets are 95% confidence intervals across runs.")...)
	}
	for _, note := range s.Notes {
		lines = append(lines, labelled("note:", note)...)
	}
	for i, line := range lines {
		lines[i] = prose.Printable(strings.TrimRight(line, " "))
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n") + "\n"
}

// withoutNoise drops each interval that only repeats its value, and gives
// the headers of the columns that are zero throughout in place of those columns.
func withoutNoise(columns []column) (kept []column, zeros []string) {
	for _, c := range columns {
		for i, cell := range c.Cells {
			if cell.Interval == interval(cell.Value, cell.Value) {
				c.Cells[i].Interval = ""
			}
		}
		if slices.ContainsFunc(c.Cells, func(each cell) bool { return each != cell{Value: "0"} }) {
			kept = append(kept, c)
		} else {
			zeros = append(zeros, c.Header)
		}
	}
	return kept, zeros
}

func (c column) hasIntervals() bool {
	return slices.ContainsFunc(c.Cells, func(each cell) bool { return each.Interval != "" })
}

// tables sets the columns beside the keys, and begins another table when the terminal is full.
func tables(keys, columns []column) (lines []string) {
	for len(columns) > 0 {
		table := make([]string, 1+len(columns[0].Cells))
		for _, key := range keys {
			table = beside(table, key)
		}
		table, columns = beside(table, columns[0]), columns[1:]
		for len(columns) > 0 {
			wider := beside(table, columns[0])
			if uniseg.StringWidth(wider[0]) > terminalWidth {
				break
			}
			table, columns = wider, columns[1:]
		}
		lines = append(append(lines, ""), table...)
	}
	return lines
}

// beside adds a column to the right of a table's lines.
func beside(table []string, c column) []string {
	const longest = 32
	intervalWidth := 0
	for _, cell := range c.Cells {
		intervalWidth = max(intervalWidth, len(cell.Interval))
	}
	texts := []string{c.Header}
	for i, text := range abridgeAll(xslices.Map(c.Cells, func(each cell) string { return each.Value }), longest) {
		if intervalWidth > 0 {
			text += " " + pad(c.Cells[i].Interval, intervalWidth, false)
		}
		texts = append(texts, text)
	}
	width := slices.Max(xslices.Map(texts, uniseg.StringWidth))
	for i, text := range texts {
		left := table[i] + gutter
		if table[i] == "" {
			left = "  "
		}
		texts[i] = left + pad(text, width, c.Numeric)
	}
	return texts
}

func pad(text string, width int, flushRight bool) string {
	spaces := strings.Repeat(" ", width-uniseg.StringWidth(text))
	if flushRight {
		return spaces + text
	}
	return text + spaces
}

// abridge cuts the middle from a long name, since like names tend to differ at one end.
func abridge(name string, longest int) string {
	runes := []rune(name)
	if len(runes) <= longest {
		return name
	}
	head := longest / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(longest-head-1):])
}

// abridgeAll leaves the names whole if some would otherwise become the same.
func abridgeAll(names []string, longest int) []string {
	distinct := func(names []string) int { return len(slices.Compact(slices.Sorted(slices.Values(names)))) }
	if short := xslices.Map(names, func(name string) string { return abridge(name, longest) }); distinct(short) == distinct(names) {
		return short
	}
	return names
}

// labelled wraps text to the terminal, with a label in the margin.
func labelled(label, text string) (lines []string) {
	const margin = 10
	line := pad("  "+label, margin, false)
	for i, word := range strings.Split(prose.Printable(text), " ") {
		if i > 0 && uniseg.StringWidth(line+" "+word) > terminalWidth {
			lines, line = append(lines, line), pad("", margin, false)
		}
		line += " " + word
	}
	return append(lines, line)
}
