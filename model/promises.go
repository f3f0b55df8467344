package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/internal/zk/znode"
)

func (s *search) fencing(st *state) *suspicion {
	for i, v := range st.views {
		for _, holder := range v.stances {
			if holder.token == 0 || s.permits(i) > 1 || !s.property.Covers(history.Fencing) {
				continue
			}
			if holder.token <= max(st.pastToken, holder.pastToken) {
				return &suspicion{property: history.Fencing, members: map[int]member{i: holder.member}, last: i}
			}
			slack := s.slack(st) - v.extra(holder.member)
			for j, w := range st.views {
				for _, past := range w.stances {
					if j != i && holder.token <= past.pastToken && w.extra(past.member) <= slack {
						return &suspicion{property: history.Fencing, members: map[int]member{i: holder.member, j: past.member}, last: i}
					}
				}
			}
		}
	}
	return nil
}

func (s *search) fairness(st *state) *suspicion {
	for k, later := range st.claims {
		recipe := s.config.Recipe(later.client + 1)
		first := slices.IndexFunc(st.claims, func(c claim) bool { return c.sameTask(later) })
		if !recipe.Fair || first != k || later.task == 0 || !s.property.Covers(history.Fairness) {
			continue
		}
		if slices.ContainsFunc(st.claims[:k], later.queuesBehind) {
			s.result.evidence |= stage.SawQueue
		}
		v := st.views[later.client]
		for _, holder := range v.stances {
			if holder.holding>>later.task&1 == 0 || holder.session != later.session {
				continue
			}
			// A semaphore may let in several at once, in any order.
			wanted := s.permits(later.client) - passed(st, k, holder.posture, later.client, holder.posture)
			var offers []offer
			for i, w := range st.views {
				for n := 0; n < len(w.stances) && i != later.client && s.config.Recipe(i+1) == recipe; n++ {
					offers = withOffer(offers, offer{i, w.stances[n].member, passed(st, k, holder.posture, i, w.stances[n].posture)})
				}
			}
			if found := gather(st, offers, wanted, s.slack(st)-v.extra(holder.member)); found != nil {
				found[later.client] = holder.member
				return &suspicion{property: history.Fairness, members: found}
			}
		}
	}
	return nil
}

// passed counts a client's waiting claims that the holder of claim k has overtaken. A reader may pass a reader.
func passed(st *state, k int, holder *posture, client int, waiter *posture) (count int) {
	later := st.claims[k]
	waiting := waiter.waiting
	if holder.reading>>later.task&1 != 0 {
		waiting &^= waiter.reading
	}
	for _, earlier := range st.claims[:k] {
		if earlier.client == client && waiting>>earlier.task&1 != 0 && later.queuesBehind(earlier) {
			count++
		}
	}
	return count
}

// queuesBehind reports whether an older claim is another acquire's, in the same directory.
func (c claim) queuesBehind(earlier claim) bool {
	return earlier.task != 0 && (earlier.client != c.client || earlier.task != c.task) && znode.AreSiblings(earlier.path, c.path)
}
