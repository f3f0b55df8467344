package sweep

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// column is a column of a table. Its text is printable.
type column struct {
	Header string
	Cells  []cell
	// Numeric columns are set flush right.
	Numeric bool
}

type cell struct{ Value, Interval string }

// textColumn has a cell for each of the rows.
func textColumn[Row any](rows []Row, header string, numeric bool, text func(Row) string) column {
	cells := xslices.Map(rows, func(row Row) cell { return cell{Value: prose.Printable(text(row))} })
	return column{Header: prose.Printable(header), Cells: cells, Numeric: numeric}
}

func countColumn[Row any](rows []Row, header string, count func(Row) int) column {
	return textColumn(rows, header, true, func(row Row) string { return strconv.Itoa(count(row)) })
}

// placeColumns say which point each row is.
func placeColumns(s *scenario.Sweep, points []scenario.Point) (columns []column) {
	for i, axis := range s.Axes {
		columns = append(columns, textColumn(points, axis.Name, axis.Numbers != nil, func(p scenario.Point) string { return axis.Values[p.At[i]] }))
	}
	if hasReal(s) {
		columns = append(columns, textColumn(points, "source", false, source))
	}
	return columns
}

// keyColumns begin each table that has a row for each point.
func keyColumns(s *scenario.Sweep) []column {
	points := ordered(s)
	return append(placeColumns(s, points), countColumn(points, "runs", func(p scenario.Point) int { return p.Runs }))
}

func metricColumns(points []scenario.Point, metrics []scenario.Metric) (columns []column) {
	for _, m := range metrics {
		name, unit := strings.TrimSpace(m.Quantity.Name+" "+percentile(m)), m.Quantity.Unit
		if m.Quantity == scenario.Messages || m.Quantity == scenario.WakeUps {
			unit = "per hand-over"
		}
		cells := xslices.Map(points, func(p scenario.Point) cell { return newCell(estimate(p, m)) })
		columns = append(columns, column{Header: fmt.Sprintf("%s (%s)", name, unit), Cells: cells, Numeric: true})
	}
	return columns
}

func newCell(e scenario.Estimate, measured bool) cell {
	if !measured {
		return cell{Value: "-"}
	}
	c := cell{Value: rounded(e.Value)}
	if hasInterval(e) {
		c.Interval = interval(rounded(e.Low), rounded(e.High))
	}
	return c
}

func interval(low, high string) string { return "[" + low + ", " + high + "]" }

// rounded keeps three significant digits, and all of a whole part. What is short
// of 100 stays so, since an availability of 99.96% is not one of 100%.
func rounded(x float64) string {
	if x == 0 {
		return "0"
	} else if math.Abs(x) < 1e-4 {
		return strconv.FormatFloat(x, 'e', 1, 64)
	}
	decimals := 2 - math.Floor(math.Log10(math.Abs(x)))
	if x > 99.9 && x < 100 {
		decimals = -math.Floor(math.Log10(100 - x))
	}
	return strconv.FormatFloat(x, 'f', int(min(max(decimals, 0), 6)), 64)
}
