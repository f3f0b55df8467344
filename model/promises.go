package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/znode"
)

func (s *search) fencing(st *state) *suspicion {
	for i, v := range st.views {
		fenced := slices.ContainsFunc(v.stances, func(shown stance) bool { return shown.token != 0 })
		for j := 0; fenced && j < len(st.views) && s.cast.Recipe(i+1).Permits <= 1 && s.property.Covers(history.Fencing); j++ {
			if found := s.pair(st, i, j, history.Fencing, func(a, b *posture) bool {
				return a.token != 0 && a.token <= max(st.pastToken, b.pastToken)
			}); found != nil {
				return found
			}
		}
	}
	return nil
}

func (s *search) fairness(st *state) *suspicion {
	for k, later := range st.claims {
		recipe := s.cast.Recipe(later.client + 1)
		first := slices.IndexFunc(st.claims, func(c claim) bool { return c.sameTask(later) })
		if !recipe.Fair || first != k || later.task == 0 || !s.property.Covers(history.Fairness) {
			continue
		}
		for _, earlier := range st.claims[:k] {
			if !znode.AreSiblings(earlier.path, later.path) {
				continue
			}
			s.result.evidence |= stage.SawQueue
			if recipe.Permits > 1 {
				break
			}
			found := s.pair(st, later.client, earlier.client, history.Fairness, func(a, b *posture) bool {
				return a.holding>>later.task&1 != 0 && a.session == later.session &&
					b.waiting>>earlier.task&1 != 0 && a.reading>>later.task&(b.reading>>earlier.task)&1 == 0
			})
			if found != nil && s.cast.Recipe(earlier.client+1) == recipe {
				return found
			}
		}
	}
	return nil
}

// mayHerd reports whether the step to st is a release that could wake two waiters.
func (s *search) mayHerd(st *state) bool {
	if st.deed == nil || !st.deed.releases || !s.cast.Recipe(st.actor+1).NoHerd || !s.property.Covers(history.Herd) ||
		len(st.claims) >= len(st.parent.claims) {
		return false
	}
	waiters := 0
	for i, v := range st.parent.views {
		if i != st.actor || s.cast.Threads > 1 {
			waiters += v.mostAwaiting
		}
	}
	return waiters > 1
}

func (s *search) herd(st *state) *suspicion {
	if !s.mayHerd(st) {
		return nil
	}
	found, woken, slack := map[int]member{}, 0, s.slack(st)
	for i, v := range st.views {
		if s.cast.Recipe(i+1) != s.cast.Recipe(st.actor+1) {
			continue
		}
		for _, w := range s.tables[i].woken(v.set, st.change) {
			inQueue := !w.madeNode || slices.ContainsFunc(st.claims, func(c claim) bool { return c.client == i && c.task == w.task })
			if chosen, has := found[i]; inQueue && (has && chosen == w.member || !has && v.extra(w.member) <= slack) {
				if !has {
					found[i], slack = w.member, slack-v.extra(w.member)
				}
				woken++
			}
		}
	}
	if woken < 2 {
		return nil
	}
	return &suspicion{property: history.Herd, members: found}
}

// waiter is an exclusive acquire that a change has woken, in one member of a set.
type waiter struct {
	member   member
	task     int
	madeNode bool
}

// woken lists the waiters on a watch that the change has just fired, those with the fewest faults first.
func (t *table) woken(s *set, c *change) []waiter {
	return t.waiters.get(endingKey{from: s, change: c}, func(int) (waiters []waiter) {
		for _, m := range s.members {
			l := t.at(m)
			for _, a := range l.node.awaited {
				task := l.node.tasks.At(a.task)
				w := waiter{m, a.task, task.MadeNode}
				if task.State == workload.Waiting && task.Mode == history.Exclusive && l.uses(l.session) && a.watch.Kind != znode.ExistWatch &&
					!l.armed.has(a.watch) && slices.ContainsFunc(c.list(), a.watch.FiredBy) && !slices.Contains(waiters, w) {
					waiters = append(waiters, w)
				}
			}
		}
		slices.SortStableFunc(waiters, func(a, b waiter) int { return a.member.cost() - b.member.cost() })
		return waiters
	})
}
