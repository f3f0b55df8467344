package sweep

import (
	"image/color"
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// style is the number of a series. Its colour, marker and dashes repeat at different
// rates, so that series stay apart in grey, and when the colours run out.
type style int

// neutral is for a legend's entry that is about every series.
const neutral style = -1

var (
	ink   = color.NRGBA{0x1c, 0x1c, 0x1c, 0xff}
	quiet = color.NRGBA{0x5c, 0x5c, 0x5c, 0xff}
	faint = color.NRGBA{0xe4, 0xe4, 0xe4, 0xff}
	alarm = color.NRGBA{0xb0, 0x30, 0x00, 0xff}
	// palette is Okabe and Ito's for colour-blind readers, less the yellow, which is lost on white.
	palette = []color.NRGBA{
		{0x00, 0x72, 0xb2, 0xff},
		{0xe6, 0x9f, 0x00, 0xff},
		{0x00, 0x9e, 0x73, 0xff},
		{0xcc, 0x79, 0xa7, 0xff},
		{0xd5, 0x5e, 0x00, 0xff},
		{0x56, 0xb4, 0xe9, 0xff},
		{0x00, 0x00, 0x00, 0xff},
	}
	dashes = [][]vg.Length{nil, {6, 3}, {1.5, 2.5}, {7, 2.5, 1.5, 2.5}}
	// markers are regular polygons: a circle, a square, a triangle, a diamond and a triangle on its point.
	markers = []struct{ corners, turn, size float64 }{{20, 0, 1}, {4, 0.125, 1.25}, {3, 0.25, 1.35}, {4, 0, 1.25}, {3, 0.75, 1.35}}
)

func (s style) colour() color.NRGBA {
	if s == neutral {
		return quiet
	}
	return palette[int(s)%len(palette)]
}

func (s style) line() draw.LineStyle {
	return draw.LineStyle{Color: s.colour(), Width: 1.5, Dashes: dashes[max(int(s), 0)%len(dashes)]}
}

func (s style) band() color.Color {
	colour := s.colour()
	colour.A = 0x30
	return colour
}

// mark draws the marker, which for a real measurement is larger and hollow.
func (s style) mark(c draw.Canvas, at vg.Point, real bool) {
	marker, radius, fill := markers[max(int(s), 0)%len(markers)], 2.4, color.Color(s.colour())
	if real {
		radius, fill = 3.6, color.White
	}
	var outline vg.Path
	for i := range int(marker.corners) {
		sin, cos := math.Sincos(2 * math.Pi * (marker.turn + float64(i)/marker.corners))
		corner := at.Add(vg.Point{X: vg.Length(cos), Y: vg.Length(sin)}.Scale(vg.Length(radius * marker.size)))
		if i == 0 {
			outline.Move(corner)
		} else {
			outline.Line(corner)
		}
	}
	outline.Close()
	c.SetColor(fill)
	c.Fill(outline)
	c.SetLineStyle(draw.LineStyle{Color: s.colour(), Width: 1.1})
	c.Stroke(outline)
}

func ring(c draw.Canvas, at vg.Point) {
	c.DrawGlyphNoClip(draw.GlyphStyle{Color: ink, Radius: 6.5, Shape: draw.RingGlyph{}}, at)
}

func (s style) errorBar(c draw.Canvas, x, low, high vg.Length) {
	const serif = 2.5
	line := draw.LineStyle{Color: s.colour(), Width: 1}
	c.StrokeLines(line, c.ClipLinesY(
		[]vg.Point{{X: x, Y: low}, {X: x, Y: high}},
		[]vg.Point{{X: x - serif, Y: low}, {X: x + serif, Y: low}},
		[]vg.Point{{X: x - serif, Y: high}, {X: x + serif, Y: high}},
	)...)
}
