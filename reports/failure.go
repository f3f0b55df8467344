package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// failurePage is what failure.html shows.
type failurePage struct {
	Property        history.Property
	Summary, Origin string
	// Cycle tells of a deadlock.
	Cycle          string
	Story          []storyLine
	Notes, Details []string
	Timeline       *timeline
	// Cut says what part of a long history is shown.
	Cut string
	// Porcupine is a whole page, or empty.
	Porcupine string
}

type storyLine struct {
	When, Who, Text string
	// First and Moment are the first and the last moment that it tells of.
	First, Moment int
}

// Page is a result that failed, as one self-contained HTML file.
func Page(result *scenario.Result) ([]byte, error) {
	run := result.Run
	violation := &history.Violation{Property: run.Property, Events: []int{-1}}
	phrases, outline := story.Narrate(run.Steps), history.NewOutline(run.History)
	if _, v, _ := outline.Check().Verdict(run.Property); v != nil {
		violation = v
	}
	// The history may have an earlier failure of the same property, with another cause.
	if i := slices.IndexFunc(run.History, func(e history.Event) bool { return e.F == history.Violated && e.Error == run.Summary }); i >= 0 {
		violation.Events = []int{i}
	}
	c := newChart(run, phrases)
	p := failurePage{
		Property: run.Property, Summary: story.Shorten(run.Summary), Timeline: c.timeline(outline, violation),
		Origin: strings.Join(result.Scenario.Recipes, ",") + ", " + origin(result), Cycle: c.cycle(),
	}
	for _, s := range story.Tell(phrases) {
		p.Story = append(p.Story, storyLine{fmt.Sprintf("%.3fs", s.Time.Seconds()), s.Who, s.Text, p.Timeline.place(c.ofStep[s.First]), p.Timeline.place(c.ofStep[s.Step])})
	}
	p.Details = append(xslices.Map(run.Details, story.Shorten), size(&run.Scenario))
	if run.ID != "" {
		p.Details = append(p.Details, "id: "+string(run.ID))
	}
	return p.render(outline, violation)
}

func (p *failurePage) render(outline *history.Outline, v *history.Violation) ([]byte, error) {
	if t := p.Timeline; t.end-t.first < t.all {
		p.Cut = fmt.Sprintf("Only steps %s to %s of %s are shown.", prose.Number(t.first+1), prose.Number(t.end), prose.Number(t.all))
	}
	var view strings.Builder
	if err := outline.Visualize(&view, v); err != nil {
		return nil, err
	}
	p.Porcupine = view.String()
	return render("failure.html", p)
}
