package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
)

// findCycles adds the members that can loop for ever to a closure that has just been computed, and sees how those loops wait.
// Cycles exist only where checkpoints or folded loops have joined nodes.
func (t *table) findCycles(v *closure) {
	if t.merges == 0 && !t.loops.folded {
		return
	}
	looping := t.onCycles(v, inevitable)
	for _, m := range looping {
		v.polling |= t.traitsOf(m.id()).summary.undisturbed
		if l := t.at(m); !l.awaitsExpiry(v.environment) {
			v.terminal = append(v.terminal, m)
		}
	}
	t.polls = t.polls || len(looping) > 0
	if len(looping) > 0 && t.options > plain && t.property.Covers(history.Deadline) && !t.pollsPastLimit {
		t.pollsPastLimit = len(t.onCycles(v, inevitable|ignoresLimit)) > 0
	}
}

// ignoresLimit reports whether a move goes on although an acquire's limit has passed, or would do so if it had.
func (m *move) ignoresLimit(l *local) bool {
	for i, timer := range l.node.timers {
		if timer.kind == client.Patience && !timer.wakes && (m.outcome == nil || !slices.Contains(m.outcome.polled, i)) {
			return true
		}
	}
	return l.node.overdue
}

// The colours of a depth-first search.
const (
	unseen = iota
	onPath
	done
)

// onCycles finds members that lie on a fair cycle of hops that have all the wanted bits.
func (t *table) onCycles(v *closure, wanted hop) (found []member) {
	var walk func(id localID)
	walk = func(id localID) {
		t.slot(id).colour = onPath
		t.eachGroup(id, v.environment, false, func(g group, a *answer) {
			for _, h := range t.hops(id, g, a) {
				switch to := t.slot(h.to()); {
				case h&wanted != wanted || to.visit != t.visits || to.colour == done:
				case to.colour == unseen:
					walk(h.to())
				default:
					found = append(found, memberOf(h.to(), int(to.cost)))
				}
			}
		})
		t.slot(id).colour = done
	}
	for m := range v.members() {
		if t.slot(m.id()).colour = unseen; t.traitsOf(m.id()).mustLeaveCycle {
			t.slot(m.id()).colour = done
		}
	}
	for m := range v.members() {
		if t.slot(m.id()).colour == unseen {
			walk(m.id())
		}
	}
	return found
}

// mustLeaveCycle reports whether l has a connection change, a watch event or a workload step pending. Fair scheduling must deliver
// that eventually and no cycle can undo it, so a cycle through l is not a livelock.
func (l *local) mustLeaveCycle() bool {
	mustFire := func(t timer) bool {
		return t.kind == client.Think || t.kind == client.Work || t.kind == client.Backoff || t.kind == client.Access || t.kind == client.Dispatch
	}
	return l.conn != connected && l.conn != closed || slices.ContainsFunc(l.node.timers, mustFire) ||
		l.inbox.contains(func(in *input) bool { return in.kind == client.Notified })
}
