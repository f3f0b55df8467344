package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/judge"
)

// sleeper is a member in which nothing is on its way, and the lock has no timer of its own: only a rival or the workload can move it.
type sleeper struct {
	member    member
	occupancy judge.Occupancy
	// ignored is the index of a timer that is the limit of a waiting acquire, and for which no thread waits. It is -1 if there is none.
	ignored int
}

// sleepers lists the cheapest of each kind in a set, once.
func (t *table) sleepers(s *set) []sleeper {
	return t.asleep.get(s, func(int) (found []sleeper) {
		for m := range s.members() {
			if !t.traitsOf(m.id()).asleep {
				continue
			}
			l := t.at(m)
			z, _ := l.asSleeper()
			z.member = m
			i := slices.IndexFunc(found, func(known sleeper) bool { return known.occupancy == z.occupancy && known.ignored == z.ignored })
			if i < 0 {
				found = append(found, z)
			} else if m.cost() < found[i].member.cost() {
				found[i] = z
			}
		}
		return found
	})
}

func (l *local) asSleeper() (z sleeper, isAsleep bool) {
	n := l.node
	isOwn := func(t timer) bool { return !t.kind.IsPace() && t.wakes }
	running := l.conn == connected && len(n.calls) == 0 && l.inbox == nil && !l.isMidStep() && !slices.ContainsFunc(n.timers, isOwn)
	if l.inDoubt != nil || l.violated != 0 || !running && n != noProcess {
		return z, false
	}
	z.occupancy, isAsleep = n.acquires.Occupancy()
	z.ignored = slices.IndexFunc(n.timers, func(t timer) bool { return t.kind == client.Patience && !t.wakes && len(n.awaited) > 0 })
	return z, isAsleep
}

// ignoredLimit looks for an acquire that sleeps on a watch, and that its limit would not wake.
func (s *search) ignoredLimit(st *state) *suspicion {
	if s.options == plain || !s.property.Covers(history.Deadline) {
		return nil
	}
	for i, v := range st.closures {
		for _, z := range s.tables[i].sleepers(v.set) {
			if z.ignored >= 0 && v.extraFaults(z.member) <= s.spareFaults(st) {
				return &suspicion{property: history.Deadline, members: map[int]member{i: z.member}, last: i, stands: true, limit: z.ignored}
			}
		}
	}
	return nil
}

// needlessWait looks for a waiter that sleeps beside holders who leave room for it. With no holder that is a dead end, which has its own check.
func (s *search) needlessWait(st *state) *suspicion {
	mayShare := s.permits(0) > 1 || slices.ContainsFunc(s.distinct, func(t *table) bool { return t.evidence&judge.SawReader != 0 })
	if !mayShare || len(s.config.Recipes) > 1 || !s.property.Covers(history.Progress) || st.maySweep() {
		return nil
	}
	members := map[int]member{}
	var pick func(i, spareFaults int, sum judge.Occupancy) bool
	pick = func(i, spareFaults int, sum judge.Occupancy) bool {
		if i == len(st.closures) {
			return sum.Holders != [2]int{} && sum.LeavesRoom(s.permits(0))
		}
		v := st.closures[i]
		return slices.ContainsFunc(s.tables[i].sleepers(v.set), func(z sleeper) bool {
			l := s.tables[i].at(z.member)
			awaitsExpiry := slices.ContainsFunc(st.ownedNodes, func(c ownedNode) bool { return c.client == i && !l.uses(c.session) })
			members[i] = z.member
			return !awaitsExpiry && v.extraFaults(z.member) <= spareFaults && pick(i+1, spareFaults-v.extraFaults(z.member), sum.With(z.occupancy))
		})
	}
	if !pick(0, s.spareFaults(st), judge.Occupancy{}) {
		return nil
	}
	return &suspicion{property: history.Progress, members: members, stands: true, limit: -1}
}
