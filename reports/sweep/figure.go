package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// overview is the name of the figure with all the latencies.
const overview = "latency"

// figure is a grid of panels that share an x axis and a legend.
type figure struct {
	name, title string
	// captions and warning go under the title.
	captions []string
	warning  string
	x        xAxis
	rows     [][]panel
	legend   []entry
	// narrow is set for a figure that has to fit a telephone.
	narrow bool
}

type panel struct {
	title, label string
	y            yAxis
	series       []series
}

// series is one line of a panel, and the real measurements that go with it.
type series struct {
	style           style
	simulated, real []sample
}

type sample struct {
	x float64
	scenario.Estimate
	// ringed marks the point at which more servers stop helping.
	ringed bool
}

// figuresOf gives the overview, and a figure for each quantity that was measured.
func figuresOf(s *scenario.Sweep) (figures []figure) {
	if len(s.Axes) == 0 {
		return nil
	}
	x := newXAxis(s.Axes[0])
	var latencies []panel
	var latencyRows [][]panel
	for _, q := range scenario.Quantities() {
		metrics := measured(s, q)
		if len(metrics) == 0 {
			continue
		}
		if q == scenario.Downtime {
			figures = append(figures, downtimeFigure(s, x))
			continue
		}
		panels := panelsOf(s, x, metrics)
		figures = append(figures, newFigure(s, x, q.Name, q.Title, metrics, [][]panel{panels}))
		if q.Latency {
			titled := slices.Clone(panels)
			for i := range titled {
				titled[i].title, titled[i].label = strings.TrimSpace(q.Title+" "+titled[i].title), "Latency ("+q.Unit+")"
			}
			latencies, latencyRows = append(latencies, titled...), append(latencyRows, titled)
		}
	}
	if len(latencies) == 0 {
		return figures
	}
	if len(s.Axes) == 1 {
		latencyRows = slices.Collect(slices.Chunk(latencies, 2))
	}
	metrics := slices.DeleteFunc(measured(s, scenario.Quantities()...), func(m scenario.Metric) bool { return !m.Quantity.Latency })
	return slices.Insert(figures, 0, newFigure(s, x, overview, "Latency", metrics, latencyRows))
}

// narrowed has the panels one below another.
func (f figure) narrowed() figure {
	f.rows, f.narrow = slices.Collect(slices.Chunk(slices.Concat(f.rows...), 1)), true
	return f
}

// panelsOf draws metrics that have one unit. With one axis they are the series of one panel.
// With two, the second axis makes the series, and each metric has a panel, all on one scale.
func panelsOf(s *scenario.Sweep, x xAxis, metrics []scenario.Metric) (panels []panel) {
	if len(s.Axes) == 1 {
		panels = make([]panel, 1)
		for _, m := range metrics {
			panels[0].series = append(panels[0].series, newSeries(s.Points, x, m, styleOf(m)))
		}
	} else {
		for _, m := range metrics {
			p := panel{title: percentile(m)}
			for i := range s.Axes[1].Values {
				points := slices.DeleteFunc(slices.Clone(s.Points), func(p scenario.Point) bool { return p.At[1] != i })
				p.series = append(p.series, newSeries(points, x, m, style(i)))
			}
			panels = append(panels, p)
		}
	}
	var samples []sample
	for _, p := range panels {
		for i, line := range p.series {
			if len(s.Axes) > 1 || metrics[i].Quantity == metrics[0].Quantity { // the scale is the whole's, and not that of its parts
				samples = append(append(samples, line.simulated...), line.real...)
			}
		}
	}
	q := metrics[0].Quantity
	y := newYAxis(samples, q.Unit == "%")
	if y.log && q == scenario.Downtime {
		y = logarithmic(y.low/10, y.high) // room to see the lesser part fall away
	}
	for i := range panels {
		panels[i].y, panels[i].label = y, fmt.Sprintf("%s (%s)", q.Title, q.Unit)
	}
	return panels
}

func styleOf(m scenario.Metric) style {
	return style(max(slices.Index(scenario.Percentiles(), m.Percentile), 0))
}

// newSeries keeps a simulated point that lacks the metric, as a gap in the line.
func newSeries(points []scenario.Point, x xAxis, m scenario.Metric, look style) series {
	line := series{style: look}
	for _, p := range points {
		e, ok := estimate(p, m)
		switch {
		case !p.Real && !ok:
			line.simulated = append(line.simulated, sample{x: x.at[p.At[0]], Estimate: scenario.Estimate{Value: math.NaN()}})
		case !p.Real:
			line.simulated = append(line.simulated, sample{x.at[p.At[0]], e, p.Enough && m.Quantity == scenario.Downtime})
		case ok:
			line.real = append(line.real, sample{x: x.at[p.At[0]], Estimate: e})
		}
	}
	slices.SortStableFunc(line.simulated, func(a, b sample) int { return cmp.Compare(a.x, b.x) })
	return line
}

func newFigure(s *scenario.Sweep, x xAxis, name, title string, metrics []scenario.Metric, rows [][]panel) figure {
	f := figure{name: name, title: prose.Printable(title + " by " + over(s)), x: x, rows: rows}
	f.captions = []string{prose.Printable(common(s)), method(s)}
	if failed := len(failures(s)); failed > 0 {
		f.warning = fmt.Sprintf("Warning: a property failed at %d of %s.", failed, prose.Count(len(s.Points), "point"))
	}
	simulatedKey := f.simulatedKey()
	if len(s.Axes) > 1 {
		f.legend = []entry{{text: prose.Printable(s.Axes[1].Label) + ":"}}
		for i, value := range abridgeAll(xslices.Map(s.Axes[1].Values, prose.Printable), longestName) {
			f.legend = append(f.legend, entry{text: value, key: simulatedKey, style: style(i)})
		}
	} else {
		for _, m := range metrics {
			if e := (entry{text: percentile(m), key: simulatedKey, style: styleOf(m)}); e.text != "" && !slices.Contains(f.legend, e) {
				f.legend = append(f.legend, e)
			}
		}
	}
	if slices.ContainsFunc(slices.Concat(rows...), panel.hasReal) {
		f.legend = append(f.legend, entry{"simulated (filled)", simulatedKey, neutral}, entry{"real ZooKeeper (hollow)", realKey, neutral})
	}
	return f
}

func (f figure) simulatedKey() legendKey {
	if f.x.named {
		return pointKey
	}
	return lineKey
}

func (p panel) hasReal() bool {
	return slices.ContainsFunc(p.series, func(line series) bool { return len(line.real) > 0 })
}

// method says where the values come from, and what is drawn around them.
func method(s *scenario.Sweep) string {
	var text string
	for _, real := range []bool{false, true} {
		var runs []int
		for _, p := range s.Points {
			if p.Real == real {
				runs = append(runs, p.Runs)
			}
		}
		if len(runs) == 0 {
			continue
		}
		if text != "" {
			text += " and "
		}
		if least := slices.Min(runs); least < slices.Max(runs) {
			text += fmt.Sprintf("%d to ", least)
		}
		text += prose.Count(slices.Max(runs), source(scenario.Point{Real: real})+" run")
	}
	if !hasIntervals(s) {
		return text + " per point"
	}
	return text + " per point; bands and bars are 95% confidence intervals"
}
