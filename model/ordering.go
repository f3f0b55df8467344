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

// fairness looks for a holder that has overtaken as many earlier waiters as the lock has permits.
func (s *search) fairness(st *state) *suspicion {
	for k, later := range st.ownedNodes {
		recipe := s.config.Recipe(later.client + 1)
		first := slices.IndexFunc(st.ownedNodes, func(c ownedNode) bool { return c.sameAcquire(later) })
		if !recipe.Fair || first != k || later.acquire == 0 || !s.property.Covers(history.Fairness) {
			continue
		}
		if slices.ContainsFunc(st.ownedNodes[:k], later.queuesBehind) {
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
					candidates = withCandidate(candidates, candidate{i, w.summaries[n].member, overtaken(st, k, holder.holdSummary, i, w.summaries[n].holdSummary)})
				}
			}
			if found := pickCandidates(st, candidates, wanted, s.spareFaults(st)-v.extraFaults(holder.member)); found != nil {
				found[later.client] = holder.member
				return &suspicion{property: history.Fairness, members: found}
			}
		}
	}
	return nil
}

// overtaken counts a client's waiting nodes that the holder of node k has overtaken.
func overtaken(st *state, k int, holder *holdSummary, client int, waiter *holdSummary) (count int) {
	later := st.ownedNodes[k]
	for _, earlier := range st.ownedNodes[:k] {
		if earlier.client == client && waiter.waiting>>earlier.acquire&1 != 0 && later.queuesBehind(earlier) &&
			judge.MustWaitFor(holder.mode(later.acquire), waiter.mode(earlier.acquire), later.path, earlier.path) {
			count++
		}
	}
	return count
}

// queuesBehind reports whether an older node belongs to another acquire and is in the same directory.
func (c ownedNode) queuesBehind(earlier ownedNode) bool {
	return earlier.acquire != 0 && (earlier.client != c.client || earlier.acquire != c.acquire) && znode.AreSiblings(earlier.path, c.path)
}
