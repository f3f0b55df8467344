package sweep

import (
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/zksim/zksim/internal/xslices"
)

// yAxisWidth is about what the y axis and the gap beside it take of a panel's width.
const yAxisWidth = 65

// plot makes the panel into a plot of about the given width.
func (p panel) plot(x xAxis, width vg.Length) *plot.Plot {
	pl := plot.New()
	pl.BackgroundColor = nil
	pl.Title.Text, pl.Title.Padding, pl.Title.TextStyle.Font = p.title, 6, sans(11, true)
	for _, axis := range []*plot.Axis{&pl.X, &pl.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(10, false), sans(9, false)
		axis.Color, axis.Tick.Color = quiet, quiet
		axis.Padding, axis.Label.Padding, axis.Tick.Length = 0, 4, 4
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal = nil, draw.LineStyle{Color: faint, Width: 0.6}
	pl.Add(grid, marks{p, x})
	x.apply(&pl.X, width-yAxisWidth)
	p.y.apply(&pl.Y, p.label)
	return pl
}

// marks is the plotter of a panel's series.
type marks struct {
	panel
	x xAxis
}

// position is where a sample is drawn, with the ends of its interval.
type position struct {
	vg.Point
	low, high   vg.Length
	hasInterval bool
	ringed      bool
}

// Plot draws all the bands first, so that none tints another's line.
func (m marks) Plot(c draw.Canvas, pl *plot.Plot) {
	toX, toY := pl.Transforms(&c)
	place := func(s sample, shift vg.Length) position {
		p := position{Point: vg.Point{X: toX(s.x) + shift, Y: toY(m.y.at(s.Value))}, hasInterval: hasInterval(s.Estimate), ringed: s.ringed}
		if p.hasInterval {
			p.low, p.high = toY(m.y.at(s.Low)), toY(m.y.at(s.High))
		}
		return p
	}
	stretches := make([][][]position, len(m.series))
	for i, line := range m.series {
		shift, _ := m.shifts(i, toX(1)-toX(0))
		var stretch []position
		for j, s := range line.simulated {
			if finite(s.Value) {
				stretch = append(stretch, place(s, shift))
			}
			if len(stretch) > 0 && (m.x.named || !finite(s.Value) || j == len(line.simulated)-1) {
				drawBand(c, line.style, stretch)
				stretches[i], stretch = append(stretches[i], stretch), nil
			}
		}
	}
	// The first series, which may be the median, goes on top.
	for i, line := range slices.Backward(m.series) {
		for _, stretch := range stretches[i] {
			drawLine(c, line.style, stretch)
		}
	}
	for i, line := range slices.Backward(m.series) {
		_, shift := m.shifts(i, toX(1)-toX(0))
		for _, s := range line.real {
			p := place(s, shift)
			if p.hasInterval {
				line.style.errorBar(c, p.X, p.low, p.high)
			}
			line.style.mark(c, p.Point, true)
		}
	}
}

// shifts moves the markers of a series sideways, so that they hide no others.
// Names have a slot each, of the given width, in which the series stand in a row.
func (m marks) shifts(series int, slot vg.Length) (simulated, real vg.Length) {
	const apart = 8
	if !m.x.named {
		return 0, apart
	}
	each := vg.Length(1)
	if m.hasReal() {
		each = 2
	}
	count := each * vg.Length(len(m.series))
	step := min(0.7*slot/count, 1.5*apart)
	simulated = (each*vg.Length(series) - (count-1)/2) * step
	return simulated, simulated + step
}

// drawBand shades the intervals of neighbours. A point with no such neighbour gets a bar.
func drawBand(c draw.Canvas, look style, stretch []position) {
	for len(stretch) > 0 {
		n := slices.IndexFunc(stretch, func(p position) bool { return !p.hasInterval })
		if n < 0 {
			n = len(stretch)
		}
		if n == 1 {
			look.errorBar(c, stretch[0].X, stretch[0].low, stretch[0].high)
		} else if n > 1 {
			outline := make([]vg.Point, 2*n)
			for i, p := range stretch[:n] {
				outline[i], outline[2*n-1-i] = vg.Point{X: p.X, Y: p.low}, vg.Point{X: p.X, Y: p.high}
			}
			c.FillPolygon(look.band(), c.ClipPolygonY(outline))
		}
		stretch = stretch[max(n, 1):]
	}
}

func drawLine(c draw.Canvas, look style, stretch []position) {
	points := xslices.Map(stretch, func(p position) vg.Point { return p.Point })
	if len(points) > 1 {
		c.StrokeLines(look.line(), c.ClipLinesY(points)...)
	}
	for _, p := range stretch {
		if p.Y >= c.Min.Y-1 && p.Y <= c.Max.Y+1 {
			look.mark(c, p.Point, false)
		}
		if p.ringed {
			ring(c, p.Point)
		}
	}
}
