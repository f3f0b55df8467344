package stage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/znode"
)

// checkFairness checks, as a hold begins, that no earlier claim is still waiting.
func (m *member) checkFairness(id int) {
	s, recipe, won := m.stage, m.part.Recipe, &m.tasks[id-1]
	own := slices.IndexFunc(s.claims, func(c claim) bool { return c.member == m && c.task == id })
	if !recipe.Fair || own <= 0 || m.holdsBesides(won) {
		return
	}
	dir, _ := znode.Split(s.claims[own].path)
	passed := 0
	for i := range s.claims[:own] {
		c := &s.claims[i]
		waiter := c.state()
		if waiter.state != waiting || c.member.part.Recipe != recipe ||
			waiter.mode == history.Shared && won.mode == history.Shared {
			continue
		}
		// A semaphore may let in several at once, in any order.
		if parent, _ := znode.Split(c.path); parent == dir {
			if passed++; passed >= recipe.Permits {
				s.report(history.Fairness, fmt.Sprintf("%s overtakes %s, whose claim %s is older",
					m.name(won.thread), c.member.name(waiter.thread), c.path), nil)
				return
			}
		}
	}
}

// holdsBesides reports whether won's thread has another hold, as in a downgrade.
func (m *member) holdsBesides(won *task) bool {
	for i := len(m.tasks) - 1; i >= 0; i-- {
		if t := &m.tasks[i]; t != won && t.thread == won.thread && !t.reentry {
			return t.state == holding
		}
	}
	return false
}

// checkHerd checks, as a client deletes its own node, whom a release wakes.
func (s *Stage) checkHerd(leaving *claim, change znode.Event) {
	recipe, own := leaving.member.part.Recipe, leaving.state()
	if !recipe.NoHerd || own.mode != history.Exclusive || own.state != releasing && own.state != released {
		return
	}
	var woken []string
	for i := range s.members {
		m := &s.members[i]
		for _, id := range m.waiters {
			if m.part.Recipe == recipe && m.tasks[id-1].mode == history.Exclusive && !m.crashed &&
				m.awaits(id, change) && m.inQueue(id) {
				woken = append(woken, m.name(m.tasks[id-1].thread))
			}
		}
	}
	if len(woken) > 1 {
		const shown = 4
		s.report(history.Herd, fmt.Sprintf("one release by %s wakes %d waiters (%s)",
			leaving.member.name(own.thread), len(woken), strings.Join(woken[:min(len(woken), shown)], ", ")), nil)
	}
}

func (m *member) awaits(id int, change znode.Event) bool {
	for task, watch := range m.process.Handle().Awaited() {
		if task == id && watch.FiredBy(change) {
			return true
		}
	}
	return false
}

// inQueue is false for a waiter that has lost its session or its node, and does
// not know yet. The one behind it rightly watches the same node as it does.
func (m *member) inQueue(id int) bool {
	if s := m.session(m.process.Handle().Session()); s == nil || s.ended {
		return false
	}
	return !m.tasks[id-1].madeNode ||
		slices.ContainsFunc(m.stage.claims, func(c claim) bool { return c.member == m && c.task == id })
}
