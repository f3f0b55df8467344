package reports

import (
	"cmp"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
)

// cue is the start or the end of some bars, at a time when there may be no step.
type cue struct {
	trace.Line
	bars   []int
	starts bool
}

func (c *chart) cueBackdrop() {
	add := func(b bar) int {
		b.from, b.to = unending, unending
		c.bars = append(c.bars, b)
		return len(c.bars) - 1
	}
	for _, blow := range c.run.Timeline.Faults {
		b := bar{kind: faultBar, about: string(blow.Kind)}
		if blow.For > 0 {
			b.about += " for " + blow.For.Round(time.Millisecond).String()
		}
		var bars []int
		for _, server := range blow.Servers {
			b.lane = serverName(server)
			bars = append(bars, add(b))
		}
		if blow.Client != 0 {
			b.lane = clientName(blow.Client)
			bars = append(bars, add(b))
		}
		ending := trace.Line{Time: blow.Time + blow.For}
		if slices.Contains([]faults.Kind{faults.Delay, faults.SlowDisk, faults.ClockSkew}, blow.Kind) { // the others have a step
			ending.Who, ending.Text = trace.Fault, "the "+string(blow.Kind)+" fault ends"
		}
		c.cues = append(c.cues, cue{trace.Line{Time: blow.Time}, bars, true}, cue{ending, bars, false})
	}
	terms := map[int][]int{}
	for _, lead := range c.run.Timeline.Leaders {
		line := trace.Line{Time: lead.Time, Who: serverName(lead.Server), Text: "stops leading"}
		if lead.Leads {
			terms[lead.Server], line.Text = []int{add(bar{lane: line.Who, kind: leaderBar})}, "leads"
		} else if slices.ContainsFunc(c.run.Timeline.Faults, func(b scenario.AppliedFault) bool { return b.Time == lead.Time }) {
			line.Text = "" // the fault's own step will do
		}
		c.cues = append(c.cues, cue{line, terms[lead.Server], lead.Leads})
	}
	// At one time, the cues that have a step of their own come first, to fall on that step.
	slices.SortStableFunc(c.cues, func(a, b cue) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(min(len(a.Text), 1), min(len(b.Text), 1)))
	})
}

// catchUp plays the cues from before a time, and those from before the clients started.
func (c *chart) catchUp(to time.Duration) {
	for ; len(c.cues) > 0 && (c.cues[0].Time < to || c.cues[0].Time == 0 && c.cues[0].Text != ""); c.cues = c.cues[1:] {
		next := c.cues[0]
		at := c.now()
		for i := at; next.Text == "" && i >= 0 && i < len(c.moments) && c.moments[i].Time >= next.Time; i-- {
			if c.moments[i].Who == trace.Fault {
				at = i
			}
		}
		if next.Text != "" {
			at, c.moments = len(c.moments), append(c.moments, next.Line)
		}
		for _, i := range next.bars {
			if b := &c.bars[i]; next.starts {
				b.from = at
			} else {
				b.to = max(at, b.from)
			}
		}
	}
}
