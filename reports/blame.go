package reports

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
)

// blameNodes marks the latest node with each path that the failure is about or, for a leak, the watch that stays on it.
func (c *chart) blameNodes() {
	for _, path := range c.run.Blamed.Nodes {
		if c.run.Property == history.Leak {
			c.blameWatch(path)
			continue
		}
		for i, b := range slices.Backward(c.bars) {
			if b.kind == nodeBar && b.about == path {
				c.bars[i].blamed = true
				break
			}
		}
	}
}

func (c *chart) blameWatch(path string) {
	for _, w := range slices.Backward(c.watches) {
		if w.about == path && slices.ContainsFunc(c.run.Blamed.Threads, func(thread string) bool { return c.laneOf[thread] == w.lane }) {
			w.to, w.blamed = unending, true
			c.bars = append(c.bars, w.bar)
			return
		}
	}
}

// cause is the moment on which the page opens, with a word for it. An orphan and a hang are certain only long after they have come about.
func (c *chart) cause() (moment int, flag string) {
	switch c.run.Property {
	case history.Orphan:
		if i := slices.IndexFunc(c.bars, func(b bar) bool { return b.blamed }); i >= 0 {
			return c.abandonment(c.bars[i]), "left behind"
		}
	case history.Progress:
		return c.lastNews(), "stuck"
	default:
	}
	return c.now(), "failure"
}

// abandonment is when the acquire that made a node failed or was released. A node that is made after that is abandoned at once.
func (c *chart) abandonment(node bar) int {
	inside := false
	for i, s := range c.run.Steps {
		if s.Kind != scenario.Did || !s.Did.F.IsCall() || s.Did.Reentry || s.Did.Process != node.who && clientName(s.Client) != node.who {
			continue
		}
		over := s.Did.Type != history.Invoke.String() && (s.Did.F == history.Release || s.Did.Type != history.OK.String())
		switch {
		case c.ofStep[i] <= node.from:
			inside = !over
		case !inside:
			return node.from
		case over:
			return c.ofStep[i]
		}
	}
	if inside { // it has queued again, with no new acquire
		return c.now()
	}
	return node.from
}

// varying matches what differs from one try to the next: a number, or a word with one in it.
var varying = regexp.MustCompile(`\w*\d\w*`)

// lastNews is the last moment at which a stuck client does something that it has not yet done since its last hold. After that it only sleeps or tries again.
func (c *chart) lastNews() int {
	stuck := map[string]bool{}
	for _, thread := range c.run.Blamed.Threads {
		stuck[thread], stuck[c.laneOf[thread]] = true, true
	}
	delete(stuck, "")
	last, done := c.now(), map[string]map[string]bool{}
	for i, m := range c.moments {
		if !stuck[m.Who] {
			continue
		}
		if done[m.Who] == nil || strings.HasPrefix(m.Text, "holds ") || strings.HasPrefix(m.Text, "leads") {
			done[m.Who] = map[string]bool{}
		}
		if deed := varying.ReplaceAllString(m.Text, ""); !done[m.Who][deed] {
			last, done[m.Who][deed] = i, true
		}
	}
	return last
}

// blameSpans says which waits and holds are a part of the failure: those that the history shows to be, and the latest of each blamed thread.
func (c *chart) blameSpans(spans []history.Span, v *history.Violation, cause int) func(history.Span) bool {
	latest := map[string]history.Span{}
	for _, s := range spans {
		fits := c.momentOf(s.Begin) <= cause && v.Property != history.Leak && (!s.Held || v.Property != history.Deadline)
		if before, known := latest[s.Process]; fits && slices.Contains(c.run.Blamed.Threads, s.Process) && (!known || before.Begin < s.Begin) {
			latest[s.Process] = s
		}
	}
	return func(s history.Span) bool {
		for _, own := range latest {
			// The data goes wrong through whoever has held the lock meanwhile.
			if s == own || v.Property == history.Resource && s.Held && own.Held && s.End > own.Begin {
				return true
			}
		}
		return isEvidence(s, v)
	}
}

func isEvidence(s history.Span, v *history.Violation) bool {
	return s.Held && slices.Contains(v.Events, s.Begin)
}

// markThreads points out the blamed threads at the failure itself, for when no wait or hold shows what went wrong.
func (c *chart) markThreads(t *timeline) {
	for _, thread := range c.run.Blamed.Threads {
		lane, at := c.laneOf[thread], t.first+t.Failure
		if lane == "" { // it has yet to ask for the lock
			lane, _, _ = strings.Cut(thread, ".")
		}
		t.addBar(bar{lane: lane, kind: faultBar, from: at, to: at, about: string(c.run.Property), blamed: true})
	}
}
