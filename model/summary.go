package model

import (
	"math/bits"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/judge"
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
	// holding, waiting and reading have a bit for each acquire that holds, waits, or is a read acquire.
	holding, waiting, reading uint64
	// undisturbed has those that wait in a client which no fault has struck, and settled those of them that wait for a watch or a timer.
	undisturbed, settled uint64
	// untimed has those of the settled that wait for a watch alone.
	untimed uint64
	// session is the session that the holding acquires rely on.
	session ordinal
	// instantHold is set if one of the holds takes no time, and so cannot overlap another such hold.
	instantHold bool
}

func (p *holdSummary) mode(acquire int) history.Mode {
	if p.reading>>acquire&1 != 0 {
		return history.Shared
	}
	return history.Exclusive
}

func (l *local) holdSummary() holdSummary {
	p := holdSummary{violated: l.violated.property(), pastToken: l.pastToken, instantHold: l.instantHold != nil}
	writer := -1
	show := func(id int, acquire judge.Acquire) {
		bit := uint64(1) << id
		if acquire.Mode == history.Shared {
			p.reading |= bit
		}
		if acquire.State == judge.Waiting {
			if p.waiting |= bit; !l.faulted {
				p.undisturbed |= bit
			}
			if !l.faulted && l.node.waitsIn(id) {
				if p.settled |= bit; l.node.timerOf(client.Exact) < 0 {
					p.untimed |= bit
				}
			}
		}
		if acquire.State != judge.Holding || acquire.Reentry || acquire.Lost {
			return
		}
		if l.node.downgrades&bit == 0 {
			p.holding, p.session = p.holding|bit, ordinalOf(acquire.Session)
		}
		switch {
		case l.hasEnded(ordinalOf(acquire.Session)):
			p.stale++
		case acquire.Mode == history.Exclusive:
			p.exclusive, writer = p.exclusive+1, acquire.Thread
			if acquire.HasToken {
				p.token = rankOf(acquire.Token)
			}
		case acquire.Thread != writer:
			p.shared++
		}
	}
	for i, acquire := range l.node.acquires {
		show(i+1, acquire)
	}
	if m := l.instantHold; m != nil {
		show(m.Acquire.ID, judge.Acquire{Acquire: m.Acquire, Thread: m.Thread, State: judge.Holding, Session: m.Session})
	}
	return p
}

// waitsIn reports whether an acquire has stopped making calls, and waits for a watch or for a timer of the lock's.
func (n *shape) waitsIn(acquire int) bool {
	return !slices.ContainsFunc(n.calls, func(c *call) bool { return c.acquire == acquire }) &&
		(slices.ContainsFunc(n.awaited, func(a awaited) bool { return a.acquire == acquire }) || n.timerOf(client.Exact) >= 0)
}

// summarize computes the distinct hold summaries of a set, once.
func (t *table) summarize(s *set) {
	if s.summaries != nil {
		return
	}
	for m := range s.members() {
		r := t.traitsOf(m.id())
		if r.awaits {
			s.mostAwaiting = max(s.mostAwaiting, bits.OnesCount64(r.summary.waiting))
		}
		if i := slices.IndexFunc(s.summaries, func(known memberSummary) bool { return known.holdSummary == r.summary }); i < 0 {
			s.summaries = append(s.summaries, memberSummary{r.summary, m})
		} else if m.cost() < s.summaries[i].member.cost() {
			s.summaries[i].member = m
		}
	}
}
