package sweep

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// longestName is how many characters of a name a figure has room for.
const longestName = 28

// leastSlot is the width that a name needs when it stands upright.
const leastSlot vg.Length = 12

// xAxis has a tick at each of the swept values.
type xAxis struct {
	label string
	// at is where each value is, which on a log scale is its logarithm.
	at     []float64
	labels []string
	named  bool
	// stacked has the names again, with a line for each of the parts that a + joins.
	stacked []string
}

func newXAxis(axis scenario.Axis) xAxis {
	x := xAxis{label: prose.Printable(axis.Label), named: axis.Numbers == nil}
	if x.named {
		x.labels = abridgeAll(xslices.Map(axis.Values, prose.Printable), longestName)
		for i, name := range axis.Values {
			x.at, x.stacked = append(x.at, float64(i)), append(x.stacked, strings.ReplaceAll(prose.Printable(name), "+", "\n+"))
		}
		return x
	}
	logs := xslices.Map(axis.Numbers, math.Log)
	x.at, x.labels = axis.Numbers, xslices.Map(axis.Numbers, tickLabel)
	if len(x.at) > 2 && slices.Min(x.at) > 0 && leastGap(logs) > 2*leastGap(x.at) {
		x.at, x.label = logs, x.label+", log scale"
	}
	return x
}

// leastGap is the distance between the closest two values, as a share of their whole range.
func leastGap(values []float64) float64 {
	sorted, least := slices.Compact(slices.Sorted(slices.Values(values))), 1.0
	for i := 1; i < len(sorted); i++ {
		least = min(least, (sorted[i]-sorted[i-1])/(sorted[len(sorted)-1]-sorted[0]))
	}
	return least
}

func tickLabel(n float64) string {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 6, 64), 64) // rounds away floating-point error
	return strconv.FormatFloat(short, 'f', -1, 64)
}

// apply sets up an axis of about the given length. Of numbers that would run into each other, some are left out.
func (x xAxis) apply(axis *plot.Axis, length vg.Length) {
	low, high := slices.Min(x.at), slices.Max(x.at)
	margin := (high - low) * 0.06
	if x.named || margin == 0 {
		margin = 0.5
	}
	setTitle(axis, x.label, length)
	axis.Min, axis.Max = low-margin, high+margin
	style, scale, labels := &axis.Tick.Label, length/vg.Length(axis.Max-axis.Min), x.labels
	if x.named {
		labels = x.fitNames(style, scale)
	}

	var ticks plot.ConstantTicks
	for i, at := range x.at {
		ticks = append(ticks, plot.Tick{Value: at, Label: labels[i]})
	}
	slices.SortStableFunc(ticks, func(a, b plot.Tick) int { return cmp.Compare(a.Value, b.Value) })
	taken := vg.Length(math.Inf(-1))
	for i, tick := range ticks {
		if centre, half := vg.Length(tick.Value)*scale, style.Width(tick.Label)/2+2; !x.named && centre-half < taken {
			ticks[i].Label = ""
		} else {
			taken = centre + half
		}
	}
	axis.Tick.Marker = ticks
}

// fitNames sets the names level if each fits its slot, or else slanted if none then reaches out of the panel, or else upright.
func (x xAxis) fitNames(style *text.Style, slot vg.Length) []string {
	level, slanted := true, slot > leastSlot*math.Sqrt2
	for i, label := range x.labels {
		level = level && style.Width(x.stacked[i])+6 <= slot
		slanted = slanted && style.Width(label)/math.Sqrt2 <= slot*(vg.Length(i)+0.5)+yAxisWidth/2
	}
	switch {
	case level:
		return x.stacked
	case slanted:
		style.Rotation, style.XAlign, style.YAlign = math.Pi/4, text.XRight, text.YTop
	default:
		style.Rotation, style.XAlign, style.YAlign = math.Pi/2, text.XRight, text.YCenter
	}
	return x.labels
}

// setTitle breaks an axis's title into lines that are no longer than the axis.
func setTitle(axis *plot.Axis, title string, length vg.Length) {
	lines := wrap(axis.Label.TextStyle, title, length)
	axis.Label.Text = strings.Join(xslices.Map(lines, func(line textLine) string { return line.words }), "\n")
}

// yAxis starts from zero, unless its values lie so far apart that the small ones would be lost.
type yAxis struct {
	low, high float64
	log       bool
	ticks     plot.ConstantTicks
}

func newYAxis(samples []sample, percentage bool) yAxis {
	least, most, top := math.Inf(1), 0.0, 0.0
	for _, s := range samples {
		if !finite(s.Value) {
			continue
		}
		least, most = min(least, s.Value), max(most, s.Value)
		if hasInterval(s.Estimate) {
			top = max(top, s.High)
		}
	}
	// The interval of a few runs can be far wider than all the values, and must not flatten them.
	top = min(max(top, most), 2*most)
	switch {
	case percentage:
		return linear(100)
	case least > 0 && most > 50*least:
		return logarithmic(max(least, most/1e9), top)
	default:
		return linear(cmp.Or(top, 1))
	}
}

// linear ends at a round number, after at most six steps.
func linear(top float64) yAxis {
	step := math.Pow(10, math.Floor(math.Log10(top/6)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if 6*step*factor >= top {
			step *= factor
			break
		}
	}
	var y yAxis
	for i := range int(math.Ceil(top/step)) + 1 {
		y.high = float64(i) * step
		y.ticks = append(y.ticks, plot.Tick{Value: y.high, Label: tickLabel(y.high)})
	}
	return y
}

// logarithmic runs between round numbers, with ticks at 1, 2 and 5 of each decade if there is room.
func logarithmic(low, high float64) yAxis {
	factors := []float64{1, 2, 5}
	if high > 1000*low {
		factors = factors[:1]
	}
	y := yAxis{log: true}
	for decade := math.Floor(math.Log10(low)); y.high < high; decade++ {
		for _, factor := range factors {
			if y.high >= high {
				break
			}
			y.high = factor * math.Pow(10, decade)
			if y.high <= low || y.ticks == nil {
				y.low, y.ticks = y.high, nil
			}
			y.ticks = append(y.ticks, plot.Tick{Value: y.at(y.high), Label: tickLabel(y.high)})
		}
	}
	return y
}

func (y yAxis) apply(axis *plot.Axis, label string) {
	axis.Label.Text, axis.Min, axis.Max, axis.Tick.Marker = label, y.at(y.low), y.at(y.high), y.ticks
	if y.log {
		axis.Label.Text += ", log scale"
	}
}

// at is where a value is, or somewhere off the panel if it has no place on it.
// The library's own log scale would leave a wide gap above the panel.
func (y yAxis) at(value float64) float64 {
	if value = min(value, 2*y.high); y.log {
		return math.Log10(max(value, y.low/1e6))
	}
	return max(value, 0)
}
