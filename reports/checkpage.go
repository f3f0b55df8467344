package reports

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	isBlamed := func(s history.Span) bool {
		failure := v.Events[len(v.Events)-1]
		return isEvidence(s, v) || v.Property == history.Progress && !s.Held && s.Begin <= failure && s.End > failure
	}
	t.addSpans(c.Outline.Spans(t.first, t.end), v.Property, isBlamed, func(event int) int { return event }, func(process string) string { return process })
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
		p.Story = append(p.Story, storyLine{c.Outline.Locate(i), e.Process, plainEvent(e), t.place(i), t.place(i)})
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
	return text + becauseOf(e)
}

// becauseOf gives an event's error after a colon. One that is no string, such as a vector of Jepsen's, is among its extra keys.
func becauseOf(e *history.Event) string {
	if e.Error != "" {
		return ": " + e.Error
	}
	var extra struct{ Error json.RawMessage }
	if !strings.Contains(e.Extra, `"error":`) || json.Unmarshal([]byte(e.Extra), &extra) != nil || extra.Error == nil {
		return ""
	}
	return ": " + string(extra.Error)
}

// failedReleases tells of each hold in a failure of exclusion that its process had tried to release.
func failedReleases(o *history.Outline, v *history.Violation) (notes []string) {
	events, failure := o.Events(), v.Events[len(v.Events)-1]
	for _, begin := range v.Events[:min(len(v.Events), story.MostLines)] {
		hold, tried := &events[begin], false
		for i := begin + 1; i < len(events) && (tried || i < failure); i++ {
			e := &events[i]
			if e.Process != hold.Process || e.F != history.Release || e.Lock != "" && hold.Lock != "" && e.Lock != hold.Lock {
				continue
			}
			if tried = e.Type == history.Invoke; e.Type == history.Failed {
				notes = append(notes, fmt.Sprintf(`the release by process %s fails (%s%s), which leaves its hold standing; one that may have taken effect should be logged as "info"`,
					e.Process, o.Locate(i), becauseOf(e)))
				break
			}
		}
	}
	return notes
}
