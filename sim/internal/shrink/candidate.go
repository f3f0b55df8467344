package shrink

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// candidate is a case that is being edited. The Seed of its scenario is not used.
type candidate struct {
	scenario.Scenario
	seed    int64
	changes []scenario.Choice
}

// edit returns a changed copy of the best case.
func (s *shrinker) edit(change func(*candidate)) candidate {
	return candidate{s.best.Config.Scenario, s.best.Seed, s.best.Changes}.with(change)
}

func (c candidate) with(change func(*candidate)) candidate {
	// Checking a scenario writes to its lists, so each candidate has its own.
	c.Recipes, c.Faults, c.Plan, c.changes = slices.Clone(c.Recipes), slices.Clone(c.Faults), c.Plan.Clone(), slices.Clone(c.changes)
	change(&c)
	return c
}

// set makes changes, in place of any that the same choices had.
func (c *candidate) set(changes ...scenario.Choice) {
	for _, change := range changes {
		c.changes = slices.DeleteFunc(c.changes, func(old scenario.Choice) bool { return old.Stream == change.Stream && old.Index == change.Index })
		c.changes = append(c.changes, change)
	}
}

// asCase is false if the edits have left no valid scenario.
func (c candidate) asCase(base *runconfig.Config) (engine.Case, bool) {
	config, err := base.Resized(c.Scenario)
	if err != nil {
		return engine.Case{}, false
	}
	all := engine.Case{Config: config, Seed: c.seed, Changes: c.changes}
	changes := slices.DeleteFunc(slices.Clone(c.changes), func(change scenario.Choice) bool { return !all.Matters(change) })
	return engine.Case{Config: config, Seed: c.seed, Changes: changes}, true
}

// key is the same for two candidates only if they are.
func (c candidate) key() string {
	key := fmt.Append(nil, c.seed, c.changes, c.Clients, c.Threads, c.Rounds, c.FirstSequence, c.FirstZxid)
	for _, f := range c.Plan {
		if f.Step != nil {
			key = fmt.Append(key, *f.Step)
		}
		f.Step = nil
		key = fmt.Append(key, f)
	}
	return string(key)
}

// keepClients leaves only some clients, with the choices that they had. A fault that is about another one goes to the first.
func (c *candidate) keepClients(kept []int) {
	before := engine.Case{Changes: slices.Clone(c.changes)}
	for i, id := range append(slices.Clip(kept), c.Clients+1) { // the client of the quiet phase comes last
		c.set(engine.Cast(i+1, before.Role(id)))
	}
	c.Clients = len(kept)
	renumber := func(id *int) {
		if *id != 0 {
			*id = max(slices.Index(kept, *id), 0) + 1
		}
	}
	for i := range c.Plan {
		f := &c.Plan[i]
		if renumber(&f.Client); f.Step != nil {
			renumber(&f.Step.Client)
		}
	}
}
