package simtest

import (
	"context"
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

// seedsPerPlan is how many timings a drawn plan is tried under.
const seedsPerPlan = 4

// trial is one of rapid's cases.
type trial struct {
	scenario scenario.Scenario
	plan     faults.Plan
}

func trials(all []setup) *rapid.Generator[trial] {
	sized := scenarios(all)
	return rapid.Custom(func(t *rapid.T) trial {
		s := sized.Draw(t, "scenario")
		return trial{s, Plans(s).Draw(t, "plan")}
	})
}

// GoString keeps rapid's log of the draw to one line.
func (c trial) GoString() string {
	s := c.scenario
	kinds := xslices.Map(c.plan, func(f faults.Fault) faults.Kind { return f.Kind })
	return fmt.Sprintf("servers %d, clients %d, rounds %d, seed %d, plan %v", s.Servers, s.Clients, s.Rounds, s.Seed, kinds)
}

// run tries the drawn plan, and then the scenario's seeds with faults of their own.
// A drawn fault need not strike, so only the seeds can make the result inconclusive.
func (c trial) run(ctx context.Context, catalog []recipes.Recipe) (*scenario.Result, error) {
	if len(c.plan) > 0 {
		scripted := c.scenario
		scripted.Faults, scripted.Plan = faults.Set{faults.None}, slices.Concat(scripted.Plan, c.plan)
		scripted.Seeds = seedsPerPlan
		if result, err := search(ctx, scripted, catalog); err != nil || result.Verdict == history.Fail {
			return result, err
		}
	}
	return search(ctx, c.scenario, catalog)
}

func search(ctx context.Context, s scenario.Scenario, catalog []recipes.Recipe) (*scenario.Result, error) {
	simulation, err := sim.New(s, catalog)
	if err != nil {
		return nil, err
	}
	simulation.Thorough = true // a case is short, and one that passes speaks for them all
	return simulation.Search(ctx)
}
