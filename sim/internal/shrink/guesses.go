package shrink

import (
	"cmp"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// Guesses is for runs that take so long that there is time for only one round of them. It lists the cases
// that are likeliest to give a run's failure with less, the smallest first. The last is that run itself, scripted.
func Guesses(base *runconfig.Config, run *scenario.Run) (cases []engine.Case) {
	whole := candidate{run.Scenario, *run.Seed, run.Changes}
	whole.Faults, whole.Plan, whole.Property = faults.Set{faults.None}, run.Faults, run.Property
	whole.Seeds = 1 // a saved run leaves out what only a search needs
	only := func(keep func(faults.Fault) bool) candidate {
		return whole.with(func(c *candidate) { c.Plan = slices.DeleteFunc(c.Plan, func(f faults.Fault) bool { return !keep(f) }) })
	}
	stepOf := func(f faults.Fault) faults.Step { return *cmp.Or(f.Step, &faults.Step{}) }

	all := []candidate{only(func(faults.Fault) bool { return false })}
	for _, one := range slices.Backward(whole.Plan) {
		all = append(all,
			only(func(f faults.Fault) bool { return stepOf(f) == stepOf(one) }),
			only(func(f faults.Fault) bool { return stepOf(f).Client == stepOf(one).Client }))
	}
	all = distinct(all)
	const mostPlans = 6
	all = all[:min(len(all), mostPlans)]
	for _, c := range all {
		ids := (&failure{Case: engine.Case{Config: &runconfig.Config{Scenario: c.Scenario}}, steps: run.Steps}).clientsByPart()
		for kept := 2; kept < min(len(ids), 4); kept++ {
			all = append(all, c.with(func(c *candidate) { c.keepClients(slices.Sorted(slices.Values(ids[:kept]))) }))
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Or(len(a.Plan)-len(b.Plan), a.Clients-b.Clients) })
	for _, c := range distinct(append(all, whole)) {
		if next, valid := c.asCase(base); valid {
			cases = append(cases, next)
		}
	}
	return cases
}

func distinct(all []candidate) (kept []candidate) {
	for _, c := range all {
		if !slices.ContainsFunc(kept, func(earlier candidate) bool { return earlier.key() == c.key() }) {
			kept = append(kept, c)
		}
	}
	return kept
}
