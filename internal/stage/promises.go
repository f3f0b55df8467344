package stage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

// checkFairness checks, as a hold begins, that no earlier claim is still waiting.
func (m *member) checkFairness(id int) {
	s, recipe, won := m.stage, m.part.Recipe, m.tasks.At(id)
	own := slices.IndexFunc(s.claims, func(c claim) bool { return c.member == m && c.task == id && c.session == won.Session })
	if !recipe.Fair || own <= 0 || m.tasks.Downgrades(id) {
		return
	}
	passed := 0
	for i := range s.claims[:own] {
		c := &s.claims[i]
		waiter := c.state()
		if waiter.State != workload.Waiting || c.member.part.Recipe != recipe ||
			waiter.Mode == history.Shared && won.Mode == history.Shared {
			continue
		}
		// A semaphore may let in several at once, in any order.
		if znode.AreSiblings(c.path, s.claims[own].path) {
			passed++
			if passed >= recipe.Permits {
				s.report(history.Fairness, fmt.Sprintf("%s overtakes %s, whose claim %s is older",
					m.name(won.Thread), c.member.name(waiter.Thread), c.path), nil)
				return
			}
		}
	}
}

// checkHerd checks whom a change wakes, if the acquire that it is for has come to its release.
func (m *member) checkHerd(task int, change znode.Event) {
	s, recipe, own := m.stage, m.part.Recipe, m.tasks.At(task)
	if !recipe.NoHerd || own.Mode != history.Exclusive || own.State != workload.Leaving && own.State != workload.Left {
		return
	}
	var woken []string
	for i := range s.members {
		other := &s.members[i]
		if len(other.waiters) == 0 || other.part.Recipe != recipe || other.crashed {
			continue
		}
		tasks := other.process.Handle().AppendWoken(make([]int, 0, 4), change)
		for _, id := range other.waiters {
			if slices.Contains(tasks, id) && other.tasks.At(id).Mode == history.Exclusive && other.inQueue(id) {
				woken = append(woken, other.name(other.tasks.At(id).Thread))
			}
		}
	}
	if len(woken) > 1 {
		const shown = 4
		s.report(history.Herd, fmt.Sprintf("one release by %s wakes %d waiters (%s)",
			m.name(own.Thread), len(woken), strings.Join(woken[:min(len(woken), shown)], ", ")), nil)
	}
}

// inQueue is false for a waiter that has lost its session or its node, and does
// not know yet. The one behind it rightly watches the same node as it does.
func (m *member) inQueue(id int) bool {
	if s := m.session(m.process.Handle().Session()); s == nil || s.ended {
		return false
	}
	return !m.tasks.At(id).MadeNode ||
		slices.ContainsFunc(m.stage.claims, func(c claim) bool { return c.member == m && c.task == id })
}
