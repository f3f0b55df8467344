package reports

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/recipes/scenario"
)

//go:embed assets
var assets embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style": func() (template.CSS, error) {
			text, err := assets.ReadFile("assets/page.css")
			return template.CSS(text), err
		},
		"script": func() (template.JS, error) {
			text, err := assets.ReadFile("assets/failure.js")
			return template.JS(text), err
		},
	}).ParseFS(assets, "assets/*.html"))
})

func render(name string, data any) ([]byte, error) {
	var html bytes.Buffer
	err := templates().ExecuteTemplate(&html, name, data)
	return html.Bytes(), err
}

// failurePage is what failure.html shows.
type failurePage struct {
	Property        history.Property
	Summary, Origin string
	Story           []storyLine
	Details         []string
	Timeline        *timeline
	// Cut says what part of a long history is shown.
	Cut string
	// Porcupine is a whole page, or empty.
	Porcupine string
}

type storyLine struct {
	When, Who, Text string
	Moment          int
}

// Page is a result that failed, as one self-contained HTML file.
func Page(result *scenario.Result) ([]byte, error) {
	run := result.Run
	violation := &history.Violation{Property: run.Property, Events: []int{-1}}
	phrases, outline := story.Narrate(run.Steps), history.NewOutline(run.History)
	if _, v, _ := outline.Check().Verdict(run.Property); v != nil {
		violation = v
	}
	c := newChart(run, phrases)
	p := failurePage{
		Property: run.Property, Summary: story.Shorten(run.Summary), Timeline: c.timeline(outline, violation),
		Origin: strings.Join(result.Scenario.Recipes, ",") + ", " + origin(result),
	}
	for _, s := range story.Tell(phrases) {
		line := s.Line()
		p.Story = append(p.Story, storyLine{fmt.Sprintf("%.3fs", line.Time.Seconds()), line.Who, line.Text, p.Timeline.place(c.ofStep[s.Step])})
	}
	for _, detail := range run.Details {
		p.Details = append(p.Details, story.Shorten(detail))
	}
	p.Details = append(p.Details, size(&run.Scenario))
	return p.render(outline, violation)
}

// Page is a judgement that failed, as one self-contained HTML file.
func (c *Check) Page() ([]byte, error) {
	_, v, _ := c.Judgement.Verdict(c.Property)
	t, outline := newTimeline(len(c.Events), v.Events[len(v.Events)-1]), c.Outline
	t.Recorded = true
	if outline == nil {
		outline = history.NewOutline(c.Events)
	}
	for i := t.first; i < t.end; i++ {
		e := &c.Events[i]
		t.addMoment(e.Time, e.Process, plainEvent(e))
		t.Lines = append(t.Lines, e.Line)
		if e.Type == history.Info && e.Process != "" && e.F != history.Acquire && e.F != history.Release { // a crash, say, or a nemesis
			t.addBar(bar{lane: e.Process, kind: faultBar, from: i, to: i, about: string(e.F)})
		}
	}
	if slices.Contains(t.Lines, 0) {
		t.Lines = nil // the events are from no file
	}
	t.addSpans(outline.Spans(t.first, t.end), v, func(event int) int { return event }, func(process string) string { return process })
	seen := map[string]bool{}
	var lanes []string
	for _, b := range t.bars {
		if !seen[b.lane] {
			seen[b.lane], lanes = true, append(lanes, b.lane)
		}
	}
	// Shorter first puts c2 before c10.
	slices.SortFunc(lanes, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	t.arrange(lanes)

	p := failurePage{
		Property: v.Property, Summary: v.Summary, Origin: c.Name, Timeline: t,
		Details: []string{prose.Count(c.Judgement.Holds, "hold") + " in " + prose.Count(len(c.Events), "event")},
	}
	for _, i := range c.storyOf(v) {
		e := &c.Events[i]
		p.Story = append(p.Story, storyLine{c.place(i), e.Process, plainEvent(e), t.place(i)})
	}
	return p.render(outline, v)
}

// storyOf adds to a violation's events the next few of each process in it. A release that failed is often the cause.
func (c *Check) storyOf(v *history.Violation) []int {
	const few, reach = 4, 1000
	events := slices.Clone(v.Events)
	for _, first := range v.Events[:min(len(v.Events), story.MostLines/few)] {
		for i, taken := first+1, 0; i < min(first+reach, len(c.Events)) && taken < few; i++ {
			if c.Events[i].Process == c.Events[first].Process {
				events, taken = append(events, i), taken+1
			}
		}
	}
	slices.Sort(events)
	return slices.Compact(events)
}

func plainEvent(e *history.Event) string {
	text := plainDeed(e.F, e.Type.String(), e.Lock)
	if e.HasToken {
		text += fmt.Sprint(", token ", e.Token)
	}
	if e.Error != "" {
		text += ": " + e.Error
	}
	return text
}

func (p *failurePage) render(outline *history.Outline, v *history.Violation) ([]byte, error) {
	if t := p.Timeline; t.end-t.first < t.all {
		p.Cut = prose.English.Sprintf("Only steps %d to %d of %d are shown.", t.first+1, t.end, t.all)
	}
	var view strings.Builder
	if err := outline.Visualize(&view, v); err != nil {
		return nil, err
	}
	p.Porcupine = view.String()
	return render("failure.html", p)
}

// PageLine tells the terminal where a page is. It is empty if path is.
func PageLine(path string) string {
	var p page
	if path != "" {
		p.line("  page:   %s", path)
	}
	return p.String()
}
