package simtest_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/simtest"
)

func TestScenariosVary(t *testing.T) {
	const draws = 1000
	generator := simtest.Scenarios(locks.Fenced())
	sizes, servers, seeds := map[[3]int]bool{}, map[int]int{}, map[int64]bool{}
	for i := range draws {
		s := generator.Example(i)
		sizes[[3]int{s.Servers, s.Clients, s.Rounds}], seeds[s.Seed] = true, true
		servers[s.Servers]++
	}
	if len(sizes) != 27 || servers[3] < draws*2/3 || len(seeds) < draws*9/10 {
		t.Errorf("%d draws give %d sizes, servers %v, and %d seeds", draws, len(sizes), servers, len(seeds))
	}
}

func TestOptionsFixScenarios(t *testing.T) {
	generator := simtest.Scenarios(locks.Fenced(),
		simtest.Servers(7), simtest.Rounds(5), simtest.Threads(2), simtest.Workload("counter"),
		simtest.Plan(faults.Fault{Kind: faults.Expire, Client: 4}),
		simtest.Edit(func(s *scenario.Scenario) { s.Timing.Hold = time.Second }),
	)
	rapid.Check(t, func(t *rapid.T) {
		s := generator.Draw(t, "scenario")
		if s.Servers != 7 || s.Rounds != 5 || s.Threads != 2 || s.Workload != "counter" || s.Timing.Hold != time.Second {
			t.Fatal("an option was lost")
		}
		if s.Clients != 4 || len(simtest.Plans(s).Draw(t, "plan")) > 0 {
			t.Fatal("a plan needs the client that it names, and no other faults")
		}
	})
}

func TestPlansSuitTheirScenario(t *testing.T) {
	allowed := []faults.Kind{faults.Partition, faults.CrashServer, faults.Outage}
	generator := simtest.Scenarios(locks.Fenced(), simtest.Faults(allowed[0], allowed[1:]...))
	rapid.Check(t, func(t *rapid.T) {
		s := generator.Draw(t, "scenario")
		plan := simtest.Plans(s).Draw(t, "plan")
		if err := plan.Normalize(s.Servers, s.Clients); err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(plan, func(f faults.Fault) bool { return !slices.Contains(allowed, f.Kind) }) {
			t.Fatal("a kind that is not allowed was drawn")
		}
	})
}
