package model

import (
	"math/bits"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/workload"
)

// memberSummary is a hold summary, and the cheapest member of a set that has it.
type memberSummary struct {
	*holdSummary
	member member
}

// holdSummary is what the property checks need to know of a local state. Many members share one, so the checks have few to combine.
type holdSummary struct {
	violated history.Property
	// exclusive and shared count the valid holds, and stale counts those whose session has ended.
	exclusive, shared, stale int
	// token is the fencing token of the valid exclusive hold, and pastToken the highest of the earlier holds.
	token, pastToken tokenRank
	// holding, waiting and reading have a bit for each task that holds, waits, or is a read acquire.
	holding, waiting, reading uint64
	// session is the session that the holding tasks rely on.
	session ordinal
	// instantHold is set if one of the holds takes no time, and so cannot overlap another such hold.
	instantHold bool
}

func (l *local) holdSummary() holdSummary {
	p := holdSummary{violated: l.violated.property(), pastToken: l.pastToken, instantHold: l.instantHold != nil}
	writer := -1
	show := func(id int, task workload.Task) {
		bit := uint64(1) << id
		if task.Mode == history.Shared {
			p.reading |= bit
		}
		if task.State == workload.Waiting {
			p.waiting |= bit
		}
		if task.State != workload.Holding || task.Reentry || task.Lost {
			return
		}
		if l.node.downgrades&bit == 0 {
			p.holding, p.session = p.holding|bit, ordinalOf(task.Session)
		}
		switch {
		case l.hasEnded(ordinalOf(task.Session)):
			p.stale++
		case task.Mode == history.Exclusive:
			p.exclusive, writer = p.exclusive+1, task.Thread
			if task.HasToken {
				p.token = rankOf(task.Token)
			}
		case task.Thread != writer:
			p.shared++
		}
	}
	for i, task := range l.node.tasks {
		show(i+1, task)
	}
	if m := l.instantHold; m != nil {
		show(m.Task, workload.Task{Thread: m.Thread, Mode: m.Mode, State: workload.Holding, Session: m.Session, Token: m.Token, HasToken: m.HasToken})
	}
	return p
}

// summarize computes the distinct hold summaries of a set, once.
func (t *table) summarize(s *set) {
	if s.summaries != nil {
		return
	}
	for _, m := range s.members {
		l := t.at(m)
		if l.summary == nil {
			p := l.holdSummary()
			l.summary = t.holdSummaries.get(p, func(int) *holdSummary { return &p })
		}
		if len(l.node.awaited) > 0 {
			s.mostAwaiting = max(s.mostAwaiting, bits.OnesCount64(l.summary.waiting))
		}
		if i := slices.IndexFunc(s.summaries, func(known memberSummary) bool { return known.holdSummary == l.summary }); i < 0 {
			s.summaries = append(s.summaries, memberSummary{l.summary, m})
		} else if m.cost() < s.summaries[i].member.cost() {
			s.summaries[i].member = m
		}
	}
}
