package shrink

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// only is the shrinker's own stages with all other passes left out, so a pass that no stage has cannot pass its test.
func only(wanted pass) (kept []stage) {
	for _, s := range stages {
		if slices.ContainsFunc(s.passes, func(p pass) bool { return reflect.ValueOf(p).Pointer() == reflect.ValueOf(wanted).Pointer() }) {
			kept = append(kept, stage{s.seeds, []pass{wanted}})
		}
	}
	return kept
}

func lostCreate(nth int) faults.Fault {
	return faults.Fault{Kind: faults.Drop, Client: 1, Step: &faults.Step{Client: 1, Call: faults.Create, Nth: nth, When: faults.Committed}}
}

func stalls(run *scenario.Run) int { return sizeOf(run).stalls }

// Each pass, all alone, must improve a failure in the way that it is there for.
func TestEachPass(t *testing.T) {
	harmless := faults.Fault{Kind: faults.SlowDisk, Servers: faults.Servers{faults.Leader}, By: time.Millisecond, For: time.Second}
	orphan := func(plan ...faults.Fault) func(*scenario.Scenario) {
		return func(s *scenario.Scenario) {
			s.Recipes, s.Property, s.Clients, s.Rounds, s.Plan = scenario.Names{"textbook"}, history.Orphan, 1, 6, plan
		}
	}
	for name, c := range map[string]struct {
		pass  pass
		setUp func(*scenario.Scenario)
		// suits picks the failure to start from, if not any will do.
		suits    func(*scenario.Run) bool
		improved func(before, after *scenario.Run) bool
	}{
		"halve": {pass: halve, setUp: func(s *scenario.Scenario) { s.Clients = 40 },
			improved: func(_, after *scenario.Run) bool { return after.Scenario.Clients <= 5 }},
		"startLower": {pass: startLower, setUp: func(s *scenario.Scenario) { s.FirstSequence, s.FirstZxid = 998, 1<<33 },
			improved: func(_, after *scenario.Run) bool {
				return after.Scenario.FirstSequence == 0 && after.Scenario.FirstZxid == 0
			}},
		"dropClient": {pass: dropClient, setUp: func(s *scenario.Scenario) { s.Clients = 4 },
			improved: func(_, after *scenario.Run) bool { return after.Scenario.Clients == 2 }},
		"spareLastClient": {pass: spareLastClient, setUp: func(s *scenario.Scenario) { s.Clients, s.Rounds = 2, 1 },
			suits:    func(run *scenario.Run) bool { return run.Size().Clients == 3 },
			improved: func(_, after *scenario.Run) bool { return after.Size().Clients == 2 }},
		"dropRound": {pass: dropRound, setUp: func(s *scenario.Scenario) { s.Rounds = 6 },
			improved: func(_, after *scenario.Run) bool { return after.Scenario.Rounds <= 2 }},
		"dropFault": {pass: dropFault, setUp: orphan(harmless, lostCreate(3)),
			improved: func(_, after *scenario.Run) bool {
				return len(after.Faults) == 1 && after.Faults[0].Kind == faults.Drop
			}},
		"redrawFaults": {pass: redrawFaults, setUp: func(s *scenario.Scenario) { orphan(harmless, lostCreate(3))(s); s.Faults = faults.Set{faults.Drop} },
			improved: func(_, after *scenario.Run) bool { return len(after.Faults) == 1 }},
		"strikeEarlier": {pass: strikeEarlier, setUp: orphan(lostCreate(6)),
			improved: func(_, after *scenario.Run) bool { return after.Faults[0].Step.Nth <= 3 }},
		"retime": {pass: retime, setUp: func(s *scenario.Scenario) { s.Rounds = 4 },
			suits:    func(run *scenario.Run) bool { return run.Size().Steps > 90 },
			improved: func(before, after *scenario.Run) bool { return after.Size().Steps < before.Size().Steps*4/5 }},
		"undoChance": {pass: undoChance, setUp: orphan(lostCreate(6)),
			suits: func(run *scenario.Run) bool { return stalls(run) >= 2 },
			improved: func(before, after *scenario.Run) bool {
				return stalls(after) == 0 && *after.Seed == *before.Seed && len(after.Changes) >= 2
			}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Default("tutorial")
			s.Property, s.Faults = history.Exclusion, faults.Set{faults.None}
			c.setUp(&s)
			config, err := runconfig.New(s, locks.All())
			if err != nil {
				t.Fatal(err)
			}
			r := &engine.Run{}
			defer r.Harness.Close()
			record := func(c engine.Case) *scenario.Run {
				report, err := r.Simulate(t.Context(), c, engine.WithSteps)
				if err != nil {
					t.Fatal(err)
				}
				return report.Record()
			}
			for seed := range int64(1000) {
				failure := engine.Case{Config: config, Seed: seed}
				if before := record(failure); before.Property != "" && (c.suits == nil || c.suits(before)) {
					small, _ := shrinkIn(t.Context(), only(c.pass), r.Simulate, failure, 200_000)
					if after := record(small); after.Property != before.Property || !c.improved(before, after) {
						t.Errorf("seed %d went from %+v to %+v: %+v", seed, sizeOf(before), sizeOf(after), after.Faults)
					}
					return
				}
			}
			t.Error("no seed gives a failure to start from")
		})
	}
}

// The powers of ten below the highest first sequence number go beyond an int32.
func TestStartLowerEndsFromTheHighestNumber(t *testing.T) {
	s := scenario.Default("tutorial")
	s.FirstSequence = 2_000_000_000
	config, err := runconfig.New(s, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	if startLower(&shrinker{best: engine.Case{Config: config}}, 1) {
		t.Error("it reports a smaller failure without having played a run")
	}
}
