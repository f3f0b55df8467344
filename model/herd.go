package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/zk/znode"
)

// mayHerd reports whether the write that led to st is a release that could wake two waiters.
func (s *search) mayHerd(st *state) bool {
	if st.write == nil || !st.write.releases || !s.config.Recipe(st.mover+1).NoHerd || !s.property.Covers(history.Herd) ||
		len(st.ownedNodes) > len(st.parent.ownedNodes) {
		return false
	}
	waiters := 0
	for i, v := range st.parent.closures {
		if i != st.mover || s.config.Threads > 1 {
			waiters += v.mostAwaiting
		}
	}
	return waiters >= judge.HerdSize
}

// herd looks for members in which one release has woken two exclusive waiters.
func (s *search) herd(st *state) *suspicion {
	if !s.mayHerd(st) {
		return nil
	}
	var candidates []candidate
	for i, v := range st.closures {
		if s.config.Recipe(i+1) != s.config.Recipe(st.mover+1) {
			continue
		}
		var woken candidate
		for _, w := range s.tables[i].woken(v.set, st.change) {
			if !w.madeNode || slices.ContainsFunc(st.ownedNodes, func(c ownedNode) bool { return c.client == i && c.acquire == w.acquire }) {
				if w.member != woken.member {
					woken.count = 0
				}
				woken = candidate{i, w.member, woken.count + 1}
				candidates = withCandidate(candidates, woken)
			}
		}
	}
	if found := pickCandidates(st, candidates, judge.HerdSize, s.spareFaults(st)); found != nil {
		return &suspicion{property: history.Herd, members: found}
	}
	return nil
}

// waiter is an exclusive acquire that a change has woken, in one member of a set.
type waiter struct {
	member   member
	acquire  int
	madeNode bool
}

// woken lists, member by member, the waiters whose watch the change has just fired.
func (t *table) woken(s *set, c *change) []waiter {
	return t.waiters.get(closureInput{s, c}, func(int) (waiters []waiter) {
		for m := range s.members() {
			if !t.traitsOf(m.id()).awaits {
				continue
			}
			l := t.at(m)
			for _, a := range l.node.awaited {
				acquire := l.node.acquires.At(a.acquire)
				w := waiter{m, a.acquire, acquire.MadeNode || int(l.unseenNode) == a.acquire}
				// A watch on a missing node fires only when that node is created.
				fires := func(e znode.Event) bool {
					return a.watch.FiredBy(e) && (a.watch.Kind != znode.ExistWatch || e.Type == znode.NodeCreated)
				}
				if acquire.WaitsExclusively() && l.uses(l.session) &&
					!l.armed.has(a.watch) && slices.ContainsFunc(c.list(), fires) && !slices.Contains(waiters, w) {
					waiters = append(waiters, w)
				}
			}
		}
		return waiters
	})
}

// noteCommit records that an acquire's create has committed, since the process never learns of it if the reply is lost.
// The herd check needs to know: a waiter whose node has since been deleted does not count towards a herd.
func (t *table) noteCommit(s *link, c *call) {
	if t.property.Covers(history.Herd) && t.config.Recipe(t.id).NoHerd && c.acquire != 0 && makesEphemeral(&c.request) {
		s.unseenNode = uint8(c.acquire)
	}
}

func (p *progress) waitsWithoutKnownNode(acquire int) bool {
	return slices.ContainsFunc(p.acquires, func(a judge.Acquire) bool { return a.ID == acquire && a.State == judge.Waiting && !a.MadeNode })
}
