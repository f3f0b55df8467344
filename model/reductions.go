package model

import "slices"

// Reduction names one of the ways in which the search is made smaller.
type Reduction string

// The reductions. docs/reductions.md has the argument for each.
const (
	Sets           Reduction = "sets of client states"
	MergedStates   Reduction = "merged states"
	Symmetry       Reduction = "symmetry"
	Checkpoints    Reduction = "checkpoints"
	PartialReplies Reduction = "partial replies"
	PromptReplies  Reduction = "prompt replies"
	IdleTimers     Reduction = "idle timers"
	InertClients   Reduction = "inert clients"
	FoldedLoops    Reduction = "folded loops"
	RandomWaits    Reduction = "random waits"
)

// Reductions lists them all.
func Reductions() []Reduction {
	return []Reduction{Sets, MergedStates, Symmetry, Checkpoints, PartialReplies, PromptReplies, IdleTimers, InertClients, FoldedLoops, RandomWaits}
}

// uses reports whether a reduction is allowed. It may still turn itself off.
func (e *Exploration) uses(r Reduction) bool { return !e.Unreduced && !slices.Contains(e.Without, r) }

// skips has the reductions that each move asks about, when they are off.
type skips struct{ sets, promptReplies, idleTimers, inertClients bool }

func (e *Exploration) skips() skips {
	return skips{!e.uses(Sets), !e.uses(PromptReplies), !e.uses(IdleTimers), !e.uses(InertClients)}
}

// isSymmetric reports whether the symmetry reduction is on. It turns off at the first read of anything that
// tells clients apart, and for the registry.
func (c *checker) isSymmetric() bool {
	return !c.assumed.Identity && c.uses(Symmetry) && !c.config.Spec().KeepsWatching
}

// assume discards the automata, to learn them again under new assumptions. With symmetry, clients of one recipe share an automaton.
func (c *checker) assume(a assumptions) {
	a.add(assumptions{
		falseCheckpoints: !c.uses(Checkpoints), falseLoops: !c.uses(FoldedLoops), falseWaits: !c.uses(RandomWaits), wholeListings: !c.uses(PartialReplies),
	})
	if a.wholeListings {
		a.Stats, a.ParentStats = ^uint32(0), true
	}
	c.assumed, c.automata = a, nil
	for id := 1; id <= c.config.Clients; id++ {
		if kinds := len(c.config.Recipes); c.isSymmetric() && id > kinds {
			c.automata = append(c.automata, c.automata[(id-1)%kinds])
		} else {
			c.automata = append(c.automata, c.newAutomaton(id))
		}
	}
}
