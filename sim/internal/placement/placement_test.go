package placement_test

import (
	"slices"
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/placement"
)

type planned struct {
	*placement.Planner
	t      *testing.T
	config *runconfig.Config
	run    *engine.Run
}

func plan(t *testing.T, s searchtest.Search) planned {
	t.Helper()
	s.LeaveOpen(func(string) bool { return false })
	config, err := runconfig.New(s.Scenario, s.Catalog())
	if err != nil {
		t.Fatal(err)
	}
	run := &engine.Run{}
	t.Cleanup(run.Harness.Close)
	planner, err := placement.New(t.Context(), run.Simulate, config, false)
	if err != nil {
		t.Fatal(err)
	}
	return planned{planner, t, config, run}
}

func (p planned) play(c engine.Case) engine.Report {
	p.t.Helper()
	report, err := p.run.Simulate(p.t.Context(), c, engine.VerdictOnly)
	if err != nil {
		p.t.Fatal(err)
	}
	return report
}

func (p planned) try(first, seeds int64) scenario.Placements {
	tried := p.Placements()
	for seed := first; seed < first+seeds; seed++ {
		p.Count(&tried, seed, new(p.play(p.Case(seed))))
	}
	return tried
}

func TestTheStatedNumberOfSeedsTriesEverySingleFaultFromAnyFirstSeed(t *testing.T) {
	for recipe, first := range map[string]int64{"fenced": 1, "curator-rwlock": 1_000_003} {
		p := plan(t, searchtest.Of(recipe, "expire,drop,overtaken-write", ""))
		all := p.Placements()
		if all.Steps < 30 || all.Singles <= 2*all.Steps || all.Singles >= 3*all.Steps { // only writes can be overtaken
			t.Fatalf("%s has %d single faults at %d steps", recipe, all.Singles, all.Steps)
		}
		if singles, _ := new(p.try(first, all.Seeds)).Count(); singles != all.Singles {
			t.Errorf("%s: %d seeds try %d of %d", recipe, all.Seeds, singles, all.Singles)
		}
		if singles, _ := new(p.try(first, all.Seeds-14)).Count(); singles >= all.Singles {
			t.Errorf("%s: fewer seeds are said to try them all too", recipe)
		}
	}
}

func TestTwoFaultsTryEveryPair(t *testing.T) {
	short.Skip(t)
	s := searchtest.Of("single-node", "drop", "")
	s.MaxFaults, s.Clients = 2, 2
	p := plan(t, s)
	all := p.Placements()
	if all.Pairs < 5*all.Singles {
		t.Fatalf("there are %d pairs for %d singles", all.Pairs, all.Singles)
	}
	if singles, pairs := new(p.try(77, all.Seeds)).Count(); singles != all.Singles || pairs != all.Pairs {
		t.Errorf("tried %d of %d singles, and %d of %d pairs", singles, all.Singles, pairs, all.Pairs)
	}
}

// The shrinker and every saved counterexample rest on this.
func TestScriptingTheFaultsThatARunChoseGivesTheSameRun(t *testing.T) {
	for _, recipe := range []string{"fenced", "curator-semaphore", "kazoo"} {
		p := plan(t, searchtest.Of(recipe, "all,delete-node,foreign-node", ""))
		for seed := range int64(150) {
			c := p.Case(seed)
			chosen := p.play(c)
			scripted := c.Config.For(c.Seed).Scenario
			scripted.Faults, scripted.Plan = faults.Set{faults.None}, chosen.Record().Faults
			config, err := p.config.Resized(scripted)
			if err != nil {
				t.Fatalf("%s, seed %d: %v", recipe, seed, err)
			}
			if again := p.play(engine.Case{Config: config, Seed: c.Seed, Changes: c.Changes}); again.Coverage.Digest != chosen.Coverage.Digest {
				t.Fatalf("%s, seed %d: the scripted run differs: %+v", recipe, seed, scripted.Plan)
			}
		}
	}
}

func TestOnlyTheKindsThatAreAllowedStrike(t *testing.T) {
	for _, kind := range faults.Kinds() {
		p, struck := plan(t, searchtest.Of("fenced", string(kind), "")), 0
		for seed := range int64(30) {
			report := p.play(p.Case(seed))
			if i := slices.IndexFunc(report.Faults, func(f *engine.ArmedFault) bool { return f.Kind != kind }); i >= 0 {
				t.Fatalf("a search of %s has a %s", kind, report.Faults[i].Kind)
			}
			struck += len(report.Struck())
		}
		if struck < 10 {
			t.Errorf("%s struck %d times", kind, struck)
		}
	}
}
