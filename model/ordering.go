package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/zk/znode"
)

// fencing looks for a valid exclusive hold whose token is no higher than that of a finished hold.
func (s *search) fencing(st *state) *suspicion {
	for i, v := range st.closures {
		for _, holder := range v.summaries {
			if holder.token == 0 || s.permits(i) > 1 || !s.property.Covers(history.Fencing) {
				continue
			}
			if holder.token <= max(st.pastToken, holder.pastToken) {
				return &suspicion{property: history.Fencing, members: map[int]member{i: holder.member}, last: i}
			}
			spareFaults := s.spareFaults(st) - v.extraFaults(holder.member)
			for j, w := range st.closures {
				for _, past := range w.summaries {
					if j != i && holder.token <= past.pastToken && w.extraFaults(past.member) <= spareFaults {
						return &suspicion{property: history.Fencing, members: map[int]member{i: holder.member, j: past.member}, last: i}
					}
				}
			}
		}
	}
	return nil
}

// fairness looks for a holder that has left too few permits for the waiters that came earlier.
// A waiter was earlier if it has settled down to wait, and made its last node before the holder made its first,
// or if each has done no more than take a number in the same directory.
func (s *search) fairness(st *state) *suspicion {
	s.result.waitsWithoutNode = s.result.waitsWithoutNode || s.waitsWithoutNode(st)
	for k, later := range st.ownedNodes {
		recipe := s.config.Recipe(later.client + 1)
		first := slices.IndexFunc(st.ownedNodes, later.sameAcquire)
		if !recipe.Fair || first != k || later.acquire == 0 || !s.property.Covers(history.Fairness) {
			continue
		}
		if slices.ContainsFunc(st.ownedNodes[:k], func(earlier ownedNode) bool { return st.hasQueuedBefore(earlier, k) }) {
			s.result.evidence |= judge.SawQueue
		}
		v := st.closures[later.client]
		for _, holder := range v.summaries {
			if holder.holding>>later.acquire&1 == 0 || holder.session != later.session {
				continue
			}
			// A semaphore may let in several at once, in any order.
			wanted := s.permits(later.client) - overtaken(st, k, holder.holdSummary, later.client, holder.holdSummary)
			var candidates []candidate
			for i, w := range st.closures {
				for n := 0; n < len(w.summaries) && i != later.client && s.config.Recipe(i+1) == recipe; n++ {
					other := w.summaries[n]
					needs := overtaken(st, k, holder.holdSummary, i, other.holdSummary)
					if recipe.Permits > 1 {
						needs += other.exclusive
					}
					candidates = withCandidate(candidates, candidate{i, other.member, needs})
				}
			}
			if found := pickCandidates(st, candidates, wanted, s.spareFaults(st)-v.extraFaults(holder.member)); found != nil {
				found[later.client] = holder.member
				return &suspicion{property: history.Fairness, members: found, last: later.client, unlikely: !s.settledInTime(st, later, found)}
			}
		}
	}
	return nil
}

// settledInTime reports whether, on the path that reached st, each overtaken client could have been waiting before the holder made its first node.
func (s *search) settledInTime(st *state, first ownedNode, members map[int]member) bool {
	before := st
	for slices.Contains(before.ownedNodes, first) {
		before = before.parent
	}
	for i, m := range members {
		waiting := s.tables[i].traitsOf(m.id()).summary.settled
		couldWait := func(earlier memberSummary) bool { return earlier.settled&waiting != 0 }
		if i != first.client && waiting != 0 && !slices.ContainsFunc(before.closures[i].summaries, couldWait) {
			return st.isTicket(first)
		}
	}
	return true
}

// overtaken counts a client's waiters that the holder of node k has overtaken.
func overtaken(st *state, k int, holder *holdSummary, client int, waiter *holdSummary) (count int) {
	later := st.ownedNodes[k]
	for _, earlier := range st.ownedNodes[:k] {
		waiters := waiter.settled
		if st.isTicket(earlier) && st.isTicket(later) && znode.AreSiblings(earlier.path, later.path) {
			waiters = waiter.undisturbed
		} else if st.isOnItsWayIn(earlier, later) {
			waiters = waiter.untimed
		}
		if earlier.client == client && waiters>>earlier.acquire&1 != 0 && st.hasQueuedBefore(earlier, k) &&
			judge.MustWaitFor(holder.mode(later.acquire), waiter.mode(earlier.acquire)) {
			count++
		}
	}
	return count
}

// isOnItsWayIn reports whether the acquire of one node has only done what that of another did before it took a number elsewhere.
// If it sleeps on a timer there, it is not polling.
func (st *state) isOnItsWayIn(node, other ownedNode) bool {
	isNumber := func(n ownedNode) bool {
		return n.sameAcquire(other) && znode.SequenceDigits(n.path) != "" && !znode.AreSiblings(n.path, node.path)
	}
	// The other's own node there may have gone with its first session.
	return (znode.AreSiblings(node.path, other.path) || other.session > 1) && slices.ContainsFunc(st.ownedNodes, isNumber)
}

// waitsWithoutNode reports whether a fair lock has a waiter that polls or sleeps on a watch, and has no node by which to tell when it came.
func (s *search) waitsWithoutNode(st *state) bool {
	for i, v := range st.closures {
		if !s.config.Recipe(i+1).Fair || !s.property.Covers(history.Fairness) {
			continue
		}
		var placed uint64
		for _, node := range st.ownedNodes {
			if node.client == i {
				placed |= 1 << node.acquire
			}
		}
		if v.polling&^placed != 0 || slices.ContainsFunc(v.summaries, func(waiter memberSummary) bool { return waiter.untimed&^placed != 0 }) {
			return true
		}
	}
	return false
}

// hasQueuedBefore reports whether a node that is older than node k is the last that its acquire has made.
func (st *state) hasQueuedBefore(earlier ownedNode, k int) bool {
	newer := st.ownedNodes[slices.Index(st.ownedNodes, earlier)+1:]
	return earlier.acquire != 0 && !earlier.sameAcquire(st.ownedNodes[k]) && !slices.ContainsFunc(newer, earlier.sameAcquire)
}

// isTicket reports whether a node has a sequence number, and is the only one of its acquire.
func (st *state) isTicket(node ownedNode) bool {
	return znode.SequenceDigits(node.path) != "" &&
		!slices.ContainsFunc(st.ownedNodes, func(other ownedNode) bool { return other != node && other.sameAcquire(node) })
}
