package reports

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
)

// barEdge is the start or the end of the bars of a fault or a leader. There may be no step at its time.
type barEdge struct {
	trace.Line
	bars   []int
	starts bool
}

func (c *chart) addFaultAndLeaderBars() {
	add := func(b bar) int {
		b.from, b.to = unending, unending
		c.bars = append(c.bars, b)
		return len(c.bars) - 1
	}
	for _, fault := range c.run.Timeline.Faults {
		b := bar{kind: faultBar, about: string(fault.Kind)}
		if fault.For > 0 {
			b.about += " for " + fault.For.Round(time.Millisecond).String()
		}
		var bars []int
		for _, server := range fault.Servers {
			b.lane = serverName(server)
			bars = append(bars, add(b))
		}
		if fault.Client != 0 {
			b.lane = clientName(fault.Client)
			bars = append(bars, add(b))
		}
		ending := trace.Line{Time: fault.Time + fault.For}
		if slices.Contains([]faults.Kind{faults.Delay, faults.SlowDisk, faults.ClockSkew}, fault.Kind) { // the others have a step
			ending.Who, ending.Text = trace.Fault, "the "+string(fault.Kind)+" fault ends"
		}
		c.edges = append(c.edges, barEdge{trace.Line{Time: fault.Time}, bars, true}, barEdge{ending, bars, false})
	}
	terms := map[int][]int{}
	for _, change := range c.run.Timeline.Leaders {
		line := trace.Line{Time: change.Time, Who: serverName(change.Server), Text: "stops leading"}
		if change.Leads {
			terms[change.Server], line.Text = []int{add(bar{lane: line.Who, kind: leaderBar})}, "leads"
			if step := c.electionStep(change); step >= 0 {
				c.elected[step] = terms[change.Server][0]
				continue
			}
		} else if slices.ContainsFunc(c.run.Timeline.Faults, func(b scenario.AppliedFault) bool { return b.Time == change.Time }) {
			line.Text = "" // the fault's own step will do
		}
		c.edges = append(c.edges, barEdge{line, terms[change.Server], change.Leads})
	}
	// Among edges with the same time, those that have a step of their own come first, so that they are drawn at that step.
	slices.SortStableFunc(c.edges, func(a, b barEdge) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(min(len(a.Text), 1), min(len(b.Text), 1)))
	})
}

// catchUp applies the edges that come before the given time, and those from before the clients started.
func (c *chart) catchUp(to time.Duration) {
	for ; len(c.edges) > 0 && (c.edges[0].Time < to || c.edges[0].Time == 0 && c.edges[0].Text != ""); c.edges = c.edges[1:] {
		next := c.edges[0]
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

// electionStep finds the step that tells of a server's election, or returns -1.
func (c *chart) electionStep(change scenario.LeaderChange) int {
	return slices.IndexFunc(c.run.Steps, func(s scenario.Step) bool {
		return s.Time == change.Time && s.Kind == scenario.Note && s.Client == 0 && strings.HasPrefix(s.Text, serverName(change.Server)+" ")
	})
}

// depose splits the term of a leader that goes on after its successor's has begun.
func (c *chart) depose() {
	previous := -1
	for i := range len(c.bars) {
		if c.bars[i].kind != leaderBar {
			continue
		}
		if from := c.bars[i].from; previous >= 0 && from < c.bars[previous].to {
			deposed := c.bars[previous]
			deposed.kind, deposed.from, c.bars[previous].to = deposedBar, from, from
			c.bars = append(c.bars, deposed)
		}
		previous = i
	}
}
