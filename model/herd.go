package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

// mayHerd reports whether the step to st is a release that could wake two waiters.
func (s *search) mayHerd(st *state) bool {
	if st.deed == nil || !st.deed.releases || !s.config.Recipe(st.actor+1).NoHerd || !s.property.Covers(history.Herd) ||
		len(st.claims) > len(st.parent.claims) {
		return false
	}
	waiters := 0
	for i, v := range st.parent.views {
		if i != st.actor || s.config.Threads > 1 {
			waiters += v.mostAwaiting
		}
	}
	return waiters > 1
}

func (s *search) herd(st *state) *suspicion {
	if !s.mayHerd(st) {
		return nil
	}
	var offers []offer
	for i, v := range st.views {
		if s.config.Recipe(i+1) != s.config.Recipe(st.actor+1) {
			continue
		}
		var woken offer
		for _, w := range s.tables[i].woken(v.set, st.change) {
			if !w.madeNode || slices.ContainsFunc(st.claims, func(c claim) bool { return c.client == i && c.task == w.task }) {
				if w.member != woken.member {
					woken.count = 0
				}
				woken = offer{i, w.member, woken.count + 1}
				offers = withOffer(offers, woken)
			}
		}
	}
	if found := gather(st, offers, 2, s.slack(st)); found != nil {
		return &suspicion{property: history.Herd, members: found}
	}
	return nil
}

// waiter is an exclusive acquire that a change has woken, in one member of a set.
type waiter struct {
	member   member
	task     int
	madeNode bool
}

// woken lists the waiters on a watch that the change has just fired, member by member.
func (t *table) woken(s *set, c *change) []waiter {
	return t.waiters.get(source{s, c}, func(int) (waiters []waiter) {
		for _, m := range s.members {
			l := t.at(m)
			for _, a := range l.node.awaited {
				task := l.node.tasks.At(a.task)
				w := waiter{m, a.task, task.MadeNode}
				// A watch on a missing node was used up when that was made.
				fires := func(e znode.Event) bool {
					return a.watch.FiredBy(e) && (a.watch.Kind != znode.ExistWatch || e.Type == znode.NodeCreated)
				}
				if task.State == workload.Waiting && task.Mode == history.Exclusive && l.uses(l.session) &&
					!l.armed.has(a.watch) && slices.ContainsFunc(c.list(), fires) && !slices.Contains(waiters, w) {
					waiters = append(waiters, w)
				}
			}
		}
		return waiters
	})
}
