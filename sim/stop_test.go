package sim

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim/internal/engine"
)

// One worker is in a run that would never end when the other finds a failure, and the search is then stopped.
func TestStopLeavesARunAndKeepsALaterFailure(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var built atomic.Int32
	lock := locks.Fenced()
	lock.New = func(c recipes.Client, _ string) (recipes.Lock, error) {
		if built.Add(1) > 1 {
			stop()
			panic("found")
		}
		for <-ctx.Done(); ; {
			c.Sleep(time.Millisecond)
		}
	}
	s := scenario.Default(lock.Name)
	s.Servers, s.Clients, s.Workers, s.Faults = 1, 1, 2, faults.Set{faults.None}
	simulation, err := New(s, []recipes.Recipe{lock})
	if err != nil {
		t.Fatal(err)
	}
	// The guard of a built-in lock lets this one use channels.
	builtIn, _ := runconfig.New(s, locks.All())
	guard, _ := newGuard(ctx, builtIn, 0, 0)
	if total := simulation.runSeeds(ctx, guard, time.Now()); total.err != nil || int(total.Runs)+len(total.beyond) != 1 || total.Failed == (len(total.beyond) == 1) {
		t.Errorf("got %d runs, failures %v beyond them, and error %v", total.Runs, total.beyond, total.err)
	}
}

func TestAFailureBeyondAGapSurvivesAMerge(t *testing.T) {
	s := scenario.Default("go-zookeeper")
	s.Seed, s.Property = 2, history.Exclusion
	simulation, err := New(s, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	simulation.shard, simulation.KeepWhole = scenario.Shard{Index: 1, Count: 1}, true
	whole, err := simulation.Search(t.Context())
	if err != nil || whole.Runs < 3 {
		t.Fatalf("got %+v, %v", whole, err)
	}
	simulation.KeepWhole = false
	guard, _ := newGuard(t.Context(), simulation.config, 0, 0)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, before := range []int64{0, whole.Runs - 2} { // the widest gap, and the narrowest
		total := batch{Tally: engine.NewTally(simulation.config), beyond: []int64{whole.FailedSeed}}
		total.Runs = before
		result, err := simulation.conclude(stopped, guard, total)
		if err != nil {
			t.Fatal(err)
		}
		output, _ := reports.JSON(result, "", "")
		parts, err := scenariofile.ReadParts("output", strings.NewReader(output))
		if err != nil {
			t.Fatal(err)
		}
		merged, err := Merge(parts, locks.All())
		if err != nil || merged.Verdict != history.Fail || merged.FailedSeed != whole.FailedSeed || !strings.Contains(merged.Reason, "a lower seed may fail") {
			t.Errorf("after %d runs: %s at seed %d (%s), %v", before, merged.Verdict, merged.FailedSeed, merged.Reason, err)
		}
	}
}
