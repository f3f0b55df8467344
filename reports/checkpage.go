package reports

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/story"
)

// Page is a judgement that failed, as one self-contained HTML file.
func (c *Check) Page() ([]byte, error) {
	_, v, _ := c.Judgement.Verdict(c.Property)
	events := c.Outline.Events()
	t := newTimeline(len(events), v.Events[len(v.Events)-1])
	t.Recorded = true
	for i := t.first; i < t.end; i++ {
		e := &events[i]
		t.addMoment(e.Time, e.Process, plainEvent(e))
		t.Lines = append(t.Lines, e.Line)
		if files := c.Outline.Source().Files; len(files) > 1 {
			t.Files = append(t.Files, t.text(files[e.File]))
		}
		if e.Type == history.Info && e.Process != "" && e.F != history.Acquire && e.F != history.Release { // a crash, say, or a nemesis
			t.addBar(bar{lane: e.Process, kind: faultBar, from: i, to: i, about: string(e.F)})
		}
	}
	if slices.Contains(t.Lines, 0) {
		t.Lines = nil // the events are from no file
	}
	t.addSpans(c.Outline.Spans(t.first, t.end), v, func(event int) int { return event }, func(process string) string { return process })
	lanes := map[string]bool{}
	for _, b := range t.bars {
		lanes[b.lane] = true
	}
	t.arrange(slices.SortedFunc(maps.Keys(lanes), names.CompareNumbered))

	p := failurePage{
		Property: v.Property, Summary: v.Summary, Origin: c.Name, Timeline: t, Notes: c.notes(),
		Details: []string{prose.Count(c.Judgement.Holds, "hold") + " in " + prose.Count(c.eventCount(), "event")},
	}
	for _, i := range storyOf(events, v) {
		e := &events[i]
		p.Story = append(p.Story, storyLine{c.Outline.Locate(i), e.Process, plainEvent(e), t.place(i)})
	}
	return p.render(c.Outline, v)
}

// storyOf adds to a violation's events the next few of each process in it. A release that failed is often the cause.
func storyOf(events []history.Event, v *history.Violation) []int {
	const few, reach = 4, 1000
	shown := slices.Clone(v.Events)
	for _, first := range v.Events[:min(len(v.Events), story.MostLines/few)] {
		for i, taken := first+1, 0; i < min(first+reach, len(events)) && taken < few; i++ {
			if events[i].Process == events[first].Process {
				shown, taken = append(shown, i), taken+1
			}
		}
	}
	slices.Sort(shown)
	return slices.Compact(shown)
}

func plainEvent(e *history.Event) string {
	text := plainCall(e.F, e.Type.String(), e.Lock)
	if e.HasToken {
		text += fmt.Sprint(", token ", e.Token)
	}
	if e.Error != "" {
		text += ": " + e.Error
	}
	return text
}
