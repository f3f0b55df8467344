package sweep

import (
	"bytes"
	"encoding/csv"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// tidyCSV has a row for each point and metric. The quantity of one site's clients is such as write@london.
func tidyCSV(s *scenario.Sweep) ([]byte, error) {
	rows := [][]string{append(xslices.Map(axisNames(s), escapeFormula), "source", "runs", "failed", "quantity", "percentile", "unit", "value", "low", "high")}
	metrics := measured(s, scenario.Quantities()...)
	add := func(p scenario.Point, suffix string) {
		for _, m := range metrics {
			if e, ok := estimate(p, m); ok {
				rows = append(rows, append(xslices.Map(values(s, p), escapeFormula), source(p), strconv.Itoa(p.Runs), strconv.Itoa(p.Failed),
					escapeFormula(m.Quantity.Name+suffix), strings.TrimPrefix(percentile(m), "p"), m.Quantity.Unit, exact(e.Value), exact(e.Low), exact(e.High)))
			}
		}
	}
	for _, p := range ordered(s) {
		add(p, "")
		for _, site := range p.Sites {
			add(seenFrom(p, site), "@"+site.Name)
		}
	}
	var text bytes.Buffer
	err := csv.NewWriter(&text).WriteAll(rows)
	return text.Bytes(), err
}

// escapeFormula keeps a spreadsheet from taking text for a formula, even one that splits cells at semicolons.
func escapeFormula(text string) string {
	parts := strings.Split(prose.Printable(text), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

func exact(x float64) string {
	if !finite(x) {
		return ""
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}
