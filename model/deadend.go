package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/judge"
)

// endState summarizes a terminal member for the deadlock check.
type endState struct {
	unfinished, orphans, crashed bool
	// awaitsLostSignal is set if the workload still waits for the lock's lost signal while the lock loops for ever.
	awaitsLostSignal bool
	registryView     string
}

// deadEnd looks for one terminal member per client such that together they violate progress, orphan or loss-notice.
func (s *search) deadEnd(st *state) *suspicion {
	if st.maySweep() || slices.ContainsFunc(st.closures, func(v *closure) bool { return len(v.terminal) == 0 }) {
		return nil
	}
	members, ends := map[int]member{}, make([]endState, len(st.closures))
	var pick func(i, spareFaults int) history.Property
	pick = func(i, spareFaults int) history.Property {
		if i == len(st.closures) {
			return s.deadEndViolation(ends)
		}
		v := st.closures[i]
		var tried []endState
		for _, m := range v.terminal { // the cheapest come first
			ends[i], members[i] = s.endStateOf(st, i, m), m
			if v.extraFaults(m) > spareFaults || slices.Contains(tried, ends[i]) {
				continue
			}
			tried = append(tried, ends[i])
			if property := pick(i+1, spareFaults-v.extraFaults(m)); property != "" {
				return property
			}
		}
		return ""
	}
	if property := pick(0, s.spareFaults(st)); property != "" {
		return &suspicion{property: property, members: members}
	}
	return nil
}

func (s *search) endStateOf(st *state, i int, m member) endState {
	l := s.tables[i].at(m)
	r := endState{crashed: l.conn == crashed, registryView: l.node.registryView, unfinished: l.node != noProcess && l.node.roundsDone < s.config.Threads}
	r.awaitsLostSignal = l.node.timerOf(client.Grace) >= 0
	r.orphans = slices.ContainsFunc(st.ownedNodes, func(c ownedNode) bool {
		return c.client == i && c.acquire != 0 && (l.node == noProcess || l.node.trace == noTrace || l.node.acquires.Abandoned(c.acquire)) &&
			s.mayMatter(st, c)
	})
	return r
}

// mayMatter reports whether other clients could look at a node, or whether it could be one of a pile.
func (s *search) mayMatter(st *state, node ownedNode) bool {
	pile := 0
	for _, other := range st.ownedNodes {
		if other.client == node.client && other.acquire != 0 {
			pile++
		}
	}
	for i, t := range s.tables {
		for _, c := range t.calls.values {
			if (i != node.client || len(s.tables) == 1) && judge.Notices(&c.request, node.path) {
				return true
			}
		}
	}
	return pile >= judge.ManyLeftovers
}

func (s *search) deadEndViolation(ends []endState) history.Property {
	var running []string
	for i, r := range ends {
		if r.awaitsLostSignal && s.property.Covers(history.LossNotice) {
			return history.LossNotice
		} else if r.orphans && s.property.Covers(history.Orphan) {
			return history.Orphan
		} else if !r.crashed {
			running = append(running, s.config.Name(i+1))
		}
	}
	stuck := func(r endState) bool {
		return r.unfinished || s.config.Spec().KeepsWatching && !r.crashed && r.registryView != judge.ViewOf(running)
	}
	if slices.ContainsFunc(ends, stuck) && s.property.Covers(history.Progress) {
		return history.Progress
	}
	return ""
}
