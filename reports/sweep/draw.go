package sweep

import (
	"bytes"
	"image/color"
	"image/png"
	"strings"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Lengths are in points.
const (
	border     vg.Length = 14
	lineHeight vg.Length = 15
	titleSize  vg.Length = 15
)

// entry is an item of a legend.
type entry struct {
	text  string
	key   legendKey
	style style
}

type legendKey uint8

const (
	noKey legendKey = iota
	lineKey
	pointKey
	realKey
	ringKey
)

func (k legendKey) width() vg.Length {
	return [...]vg.Length{noKey: 0, lineKey: 28, pointKey: 10, realKey: 10, ringKey: 13}[k]
}

func sans(size vg.Length, bold bool) font.Font {
	f := font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
	if bold {
		f.Weight = xfont.WeightBold
	}
	return f
}

func lettering(size vg.Length, bold bool, colour color.Color) text.Style {
	return text.Style{Color: colour, Font: sans(size, bold), YAlign: text.YCenter, Handler: plot.DefaultTextHandler}
}

func (f figure) svg() ([]byte, error) {
	canvas := vgsvg.New(f.size())
	f.draw(draw.New(canvas))
	var image bytes.Buffer
	_, err := canvas.WriteTo(&image)
	// Few machines have Liberation Sans, and the others have letters of the same widths.
	const family = `style="font-family:Liberation Sans`
	return bytes.ReplaceAll(image.Bytes(), []byte(family), []byte(family+",Arial,Helvetica,sans-serif")), err
}

func (f figure) png() ([]byte, error) {
	canvas := vgimg.NewWith(vgimg.UseWH(f.size()), vgimg.UseDPI(144))
	f.draw(draw.New(missingGlyphs{canvas}))
	var image bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&image, canvas.Image())
	return image.Bytes(), err
}

// missingGlyphs draws a box for each letter that the font lacks, which would otherwise vanish.
type missingGlyphs struct{ *vgimg.Canvas }

func (b missingGlyphs) FillString(face font.Face, at vg.Point, words string) {
	b.Canvas.FillString(face, at, strings.Map(func(r rune) rune {
		if glyph, err := face.Face.GlyphIndex(nil, r); err != nil || glyph == 0 {
			return '□'
		}
		return r
	}, words))
}

func (f figure) columns() (n int) {
	for _, row := range f.rows {
		n = max(n, len(row))
	}
	return n
}

func (f figure) size() (width, height vg.Length) {
	width, row := vg.Length(720), vg.Length(215)
	if f.columns() == 1 {
		width = 520
	}
	if f.narrow {
		width = 330
	}
	if len(f.rows) == 1 {
		row = 270
	}
	if columns := vg.Length(f.columns()); f.x.named {
		width = max(width, columns*(yAxisWidth+leastSlot*vg.Length(len(f.x.labels))))
		x := f.rows[0][0].plot(f.x, width/columns).X
		var tallest vg.Length
		for _, tick := range x.Tick.Marker.Ticks(x.Min, x.Max) {
			tallest = max(tallest, x.Tick.Label.Rectangle(tick.Label).Size().Y)
		}
		row += tallest
	}
	lines := 1 + len(f.heading(width-2*border)) + len(f.legendLines(width-2*border))
	return width, 2*border + vg.Length(lines)*lineHeight + vg.Length(len(f.rows))*row
}

// draw sets the words and the legend above the panels, where they can cover no data.
func (f figure) draw(c draw.Canvas) {
	c.SetColor(color.White)
	c.Fill(c.Path())
	c = draw.Crop(c, border, -border, border, -border)
	width := c.Size().X
	nextLine := func() vg.Point {
		c.Max.Y -= lineHeight
		return vg.Point{X: c.Min.X, Y: c.Max.Y + lineHeight/2}
	}
	heading := f.heading(width)
	for i, line := range heading {
		if i > 0 && line.style.Font.Size < heading[i-1].style.Font.Size {
			c.Max.Y -= lineHeight / 3
		}
		c.FillText(line.style, nextLine(), line.words)
	}
	c.Max.Y -= lineHeight / 3
	for _, line := range f.legendLines(width) {
		at := nextLine()
		for _, e := range line {
			e.draw(c, at)
			at.X += e.width()
		}
	}
	c.Max.Y -= lineHeight / 3
	f.drawPanels(c)
}

type textLine struct {
	style text.Style
	words string
}

// heading is the title, the captions and the warning, in lines of at most the given width.
func (f figure) heading(width vg.Length) []textLine {
	lines := wrap(lettering(titleSize, true, ink), f.title, width)
	for _, caption := range f.captions {
		lines = append(lines, wrap(lettering(10, false, quiet), caption, width)...)
	}
	return append(lines, wrap(lettering(10, true, alarm), f.warning, width)...)
}

func wrap(style text.Style, words string, width vg.Length) (lines []textLine) {
	width /= 1.2 // a browser may fall back on a wider font
	for word := range strings.FieldsSeq(abridge(words, 300)) {
		if last := len(lines) - 1; last >= 0 && style.Width(lines[last].words+" "+word) <= width {
			lines[last].words += " " + word
			continue
		}
		for n := len(word); style.Width(word) > width; n -= 4 {
			word = abridge(word, n)
		}
		lines = append(lines, textLine{style, word})
	}
	return lines
}

func (f figure) drawPanels(c draw.Canvas) {
	tiles := draw.Tiles{Rows: len(f.rows), Cols: f.columns(), PadX: 16, PadY: 14, PadTop: 4}
	plots := make([][]*plot.Plot, tiles.Rows)
	for i, row := range f.rows {
		plots[i] = make([]*plot.Plot, tiles.Cols)
		for j, p := range row {
			plots[i][j] = p.plot(f.x, (c.Size().X+2*border)/vg.Length(tiles.Cols))
		}
	}
	for i, row := range plot.Align(plots, tiles, c) {
		for j := range f.rows[i] {
			plots[i][j].Draw(row[j])
		}
	}
}

// legendLines breaks the legend into lines of at most the given width.
func (f figure) legendLines(width vg.Length) (lines [][]entry) {
	var taken vg.Length
	for _, e := range f.legend {
		if len(lines) == 0 || taken+e.width() > width {
			lines, taken = append(lines, nil), 0
		}
		lines[len(lines)-1] = append(lines[len(lines)-1], e)
		taken += e.width()
	}
	return lines
}

// width has room to spare for a browser that falls back on a wider font.
func (e entry) width() vg.Length {
	return e.key.width() + 1.15*lettering(10, false, ink).Width(e.text) + 14
}

func (e entry) draw(c draw.Canvas, at vg.Point) {
	width, middle := e.key.width(), at.Y-1 // of the small letters
	if e.key == lineKey {
		c.StrokeLine2(e.style.line(), at.X, middle, at.X+width, middle)
	}
	if centre := (vg.Point{X: at.X + width/2, Y: middle}); e.key == ringKey {
		ring(c, centre)
	} else if e.key != noKey {
		e.style.mark(c, centre, e.key == realKey)
	}
	if e.key != noKey {
		at.X += width + 4
	}
	c.FillText(lettering(10, false, ink), at, e.text)
}
