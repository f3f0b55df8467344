package shrink

import (
	"context"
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
func only(wanted pass) (kept stages) {
	other := func(p pass) bool { return reflect.ValueOf(p).Pointer() != reflect.ValueOf(wanted).Pointer() }
	kept.edits = slices.DeleteFunc(slices.Concat(allStages.edits, allStages.last), other)
	if len(kept.edits) == 0 {
		kept.redraws = slices.DeleteFunc(slices.Clone(allStages.redraws), func(r redraw) bool { return other(r.of) })
	}
	return kept
}

func newPlay(t *testing.T) engine.Play {
	r := &engine.Run{}
	t.Cleanup(r.Harness.Close)
	return r.Simulate
}

func record(t *testing.T, play engine.Play, c engine.Case) *scenario.Run {
	report, err := play(t.Context(), c, engine.WithSteps)
	if err != nil {
		t.Fatal(err)
	}
	return report.Record()
}

// failures lists the first few failing cases of a scenario that suit a test.
func failures(t *testing.T, s scenario.Scenario, count int, suits func(*scenario.Run) bool) (found []engine.Case) {
	config, err := runconfig.New(s, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	play := newPlay(t)
	for seed := int64(1); seed < 5000; seed++ {
		c := engine.Case{Config: config, Seed: seed}
		if run := record(t, play, c); run.Property != "" && (suits == nil || suits(run)) {
			found = append(found, c)
		}
		if len(found) == count {
			return found
		}
	}
	t.Fatal("too few seeds give a failure to start from")
	return nil
}

func lostCreate(nth int) faults.Fault {
	return faults.Fault{Kind: faults.Drop, Client: 1, Step: &faults.Step{Client: 1, Call: faults.Create, Nth: nth, When: faults.Committed}}
}

func stalls(run *scenario.Run) int { return sizeOf(run).stalls }

// Each pass, all alone, must improve most failures in the way that it is there for.
func TestEachPass(t *testing.T) {
	harmless := faults.Fault{Kind: faults.SlowDisk, Servers: faults.Servers{faults.Leader}, By: time.Millisecond, For: time.Second}
	crash := faults.Fault{Kind: faults.CrashServer, Servers: faults.Servers{faults.Own}, Step: lostCreate(3).Step, For: time.Minute}
	race := faults.Fault{Kind: faults.OvertakenWrite, Client: 1, Step: &faults.Step{Call: faults.Create, Nth: 3, When: faults.Before}, For: 3 * time.Second}
	oneDrop := func(_, after *scenario.Run) bool {
		return len(after.Faults) == 1 && after.Faults[0].Kind == faults.Drop
	}
	twoStalls := func(run *scenario.Run) bool { return stalls(run) >= 2 }
	noStalls := func(before, after *scenario.Run) bool { return stalls(after) == 0 && *after.Seed == *before.Seed }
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
		"dropThread": {pass: dropThread, setUp: func(s *scenario.Scenario) { s.Threads = 6 },
			improved: func(_, after *scenario.Run) bool { return after.Scenario.Threads < 6 }},
		"dropLaterRounds": {pass: dropLaterRounds, setUp: func(s *scenario.Scenario) { s.Rounds = 6 },
			improved: func(_, after *scenario.Run) bool { return after.Scenario.Rounds < 6 }},
		"dropEarlierRounds": {pass: dropEarlierRounds, setUp: orphan(lostCreate(6)),
			improved: func(_, after *scenario.Run) bool { return after.Faults[0].Step.Nth <= 3 }},
		"dropFault":     {pass: dropFault, setUp: orphan(harmless, lostCreate(3)), improved: oneDrop},
		"simplifyFault": {pass: simplifyFault, setUp: orphan(crash), improved: oneDrop},
		"placeFault":    {pass: placeFault, setUp: orphan(crash), improved: oneDrop},
		"avoidRace": {pass: avoidRace, setUp: orphan(race),
			improved: func(_, after *scenario.Run) bool { return !slices.ContainsFunc(after.Faults, isRace) }},
		"shortenFaults": {pass: shortenFaults, setUp: orphan(crash),
			improved: func(_, after *scenario.Run) bool { return after.Faults[0].For < time.Minute }},
		"strikeEarlier": {pass: strikeEarlier, setUp: orphan(lostCreate(6)),
			improved: func(_, after *scenario.Run) bool { return after.Faults[0].Step.Nth <= 3 }},
		"compact": {pass: compact, setUp: func(s *scenario.Scenario) { s.Rounds = 4 },
			suits:    func(run *scenario.Run) bool { return run.Size().Steps > 90 },
			improved: func(before, after *scenario.Run) bool { return after.Size().Steps < before.Size().Steps*4/5 }},
		"undoChances": {pass: undoChances, setUp: orphan(lostCreate(6)), suits: twoStalls, improved: noStalls},
		"undoEachChance": {pass: undoEachChance, setUp: orphan(lostCreate(6)), suits: twoStalls,
			improved: func(before, after *scenario.Run) bool { return stalls(after) < stalls(before) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Default("tutorial")
			s.Property, s.Faults = history.Exclusion, faults.Set{faults.None}
			c.setUp(&s)
			const tries = 6
			play, improved := newPlay(t), 0
			for _, found := range failures(t, s, tries, c.suits) {
				allowing := *found.Config // the passes may use any fault, though the seed has drawn none
				allowing.Faults, found.Config = faults.Set{faults.All}, &allowing
				small, _ := shrinkBy(t.Context(), only(c.pass), found, 400, play)
				before, after := record(t, play, found), record(t, play, small)
				if after.Property != before.Property {
					t.Errorf("seed %d went from %s to %q", found.Seed, before.Property, after.Property)
				} else if c.improved(before, after) {
					improved++
				}
			}
			if improved < tries/2 {
				t.Errorf("it improves %d of %d failures", improved, tries)
			}
		})
	}
}

// A client that is left makes the choices that it made before, whatever its new number. The GUID in its node's name shows that.
func TestDroppingAClientKeepsTheOthersChoices(t *testing.T) {
	s := scenario.Default("go-zookeeper")
	s.Faults = faults.Set{faults.None}
	config, err := runconfig.New(s, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	play := newPlay(t)
	firstNode := func(c engine.Case, client int) string {
		steps := record(t, play, c).Steps
		return steps[slices.IndexFunc(steps, func(s scenario.Step) bool {
			return s.Client == client && s.Kind == scenario.Reply && s.Call.Ephemeral()
		})].Call.Path
	}
	whole := engine.Case{Config: config, Seed: 1}
	less, _ := (&shrinker{best: &failure{Case: whole}}).keeping([]int{1, 3}).asCase(config)
	for now, before := range map[int]int{1: 1, 2: 3, 3: 4} {
		if got, want := firstNode(less, now), firstNode(whole, before); got != want {
			t.Errorf("c%d creates %s, and as c%d it created %s", now, got, before, want)
		}
	}
}

func TestShrinkingStaysWithinItsBudget(t *testing.T) {
	const budget = 100
	for _, found := range failures(t, scenario.Default("go-zookeeper"), 5, nil) {
		play, runs := newPlay(t), 0
		Shrink(t.Context(), found, budget, func(ctx context.Context, c engine.Case, detail engine.Detail) (engine.Report, error) {
			runs++
			return play(ctx, c, detail)
		})
		if runs > budget+2 { // the last candidate may be played again without the faults that did not strike
			t.Errorf("seed %d takes %d runs", found.Seed, runs)
		}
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
	if batch := startLower(&shrinker{best: &failure{Case: engine.Case{Config: config}}}); len(batch) != 10 {
		t.Errorf("it gives %d candidates", len(batch))
	}
}
