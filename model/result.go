package model

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
)

// inconclusiveReason says why a search that found no failure is not a proof. It is empty if the search is one.
func (s *search) inconclusiveReason() string {
	switch {
	case s.result.pastStepBound || slices.ContainsFunc(s.distinct, func(t *table) bool { return t.pastStepBound }):
		return fmt.Sprintf("a client can run for more than the bound of %d steps, though no livelock was found under fair scheduling; "+
			"a loop that counts its laps, or changes the tree in each, has no end of states", s.maxSteps)
	case slices.ContainsFunc(s.distinct, func(t *table) bool { return t.pollsPastLimit }):
		return "an acquire can go round a loop that its limit would not end; try zksim run"
	case s.assumed.readsClock:
		return "the recipe reads the clock, and the search tried only two values for each reading; use After for timeouts"
	case s.property == history.Herd && s.config.Clients*s.config.Threads < 3:
		return "the herd property needs at least three clients, so that one release can wake two waiters"
	case s.result.waitsWithoutNode:
		return "the lock promises to be fair, but a client waits without a node, so the search cannot tell who came first; try zksim run"
	case s.result.unconfirmed > 0:
		return fmt.Sprintf("the model suspected a failure of %s that did not happen when the real code was replayed; try zksim run, or another --property", s.result.doubted)
	}
	// A waiter that polls never sleeps beside a free permit, so it has to be seen that all the permits can be had.
	seen, polls := s.result.evidence, false
	for _, t := range s.distinct {
		seen, polls = seen|t.evidence, polls || t.polls
	}
	if property := unchecked(&s.config.Setup); property != "" {
		return "the model checker has no check for " + string(property)
	}
	if reason := s.config.Setup.Untested(seen, polls); reason != "" {
		return reason
	}
	for f, kind := range faultNames {
		if s.budget == s.mostFaults() && s.budget > 0 && slices.Contains(s.config.Allowed().Named(), kind) && s.faultCount(fault(f)) == 0 {
			return fmt.Sprintf("the fault %s never struck", kind)
		}
	}
	return ""
}

func (s *search) faultCount(f fault) (moves int64) {
	for _, t := range s.distinct {
		moves += t.faultCount[f]
	}
	return moves
}

// describe puts what the search covered into the result.
func (s *search) describe(result *scenario.Result) {
	e := &scenario.Explored{
		States: int64(len(s.seen)), Depth: s.depth, Complete: result.Explored.Complete, StaleOverlaps: s.result.staleOverlaps,
	}
	merges, sampled, folded, randomWaits := 0, false, false, false
	for _, t := range s.distinct {
		e.ClientStates += int64(t.slots.len)
		merges += t.merges
		sampled, folded, randomWaits = sampled || t.sampled, folded || t.loops.folded, randomWaits || t.randomWaits
	}
	result.Struck = map[faults.Kind]int64{}
	for f, kind := range faultNames {
		if s.allowed[f] {
			e.Faults, result.Struck[kind] = append(e.Faults, kind), s.faultCount(fault(f))
		}
	}
	add := func(list *[]string, name string, applies bool) {
		if applies {
			*list = append(*list, name)
		}
	}
	add(&e.Reductions, string(Sets), !s.without.sets)
	add(&e.Reductions, string(MergedStates), s.merging)
	add(&e.Reductions, string(Symmetry), s.isSymmetric())
	add(&e.Reductions, string(Checkpoints), merges > 0)
	add(&e.Sampled, "Rand above 8 (lowest, middle, highest)", sampled)
	add(&e.Sampled, "Rand in a name (one value, which no other draw has)", s.assumed.names != 0)
	add(&e.Sampled, "Rand in the length of a timer (one value, and the others along random paths)", randomWaits)
	add(&e.Sampled, fmt.Sprintf("the laps of a loop that waits (in full until one repeats, then up to %s more)", prose.Number(manyLaps)), folded)
	add(&e.Sampled, "Now (no later, an hour later)", s.assumed.readsClock)
	result.Explored, result.Notes = e, s.uselessHints()
}
