package engine_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// With its stall undone, a run is the same up to that stall, and the clients still draw the same names for their nodes after it.
func TestARunCanBeChangedAtOneChoice(t *testing.T) {
	s := scenario.Default("fenced")
	s.Faults = faults.Set{faults.None}
	config, err := runconfig.New(s, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	r := &engine.Run{}
	defer r.Harness.Close()
	play := func(seed int64, changes ...scenario.Choice) ([]scenario.Step, []scenario.Choice) {
		report, err := r.Simulate(t.Context(), engine.Case{Config: config, Seed: seed, Changes: changes}, engine.WithSteps)
		if err != nil {
			t.Fatal(err)
		}
		return report.Record().Steps, report.Chances()
	}
	isStall := func(s scenario.Step) bool { return s.Stall }
	firstWideDraw := func(steps []scenario.Step) int64 {
		for _, s := range steps {
			for _, draw := range s.Draws {
				if s.Client == config.Fresh() && draw > 1<<20 {
					return draw
				}
			}
		}
		return 0
	}
	checked := 0
	for seed := range int64(200) {
		before, chances := play(seed)
		stall := slices.IndexFunc(before, isStall)
		if stall < 0 || len(chances) != 1 {
			continue
		}
		checked++
		after, _ := play(seed, scenario.Choice{Stream: chances[0].Stream, Index: chances[0].Index})
		ownSteps := func(steps []scenario.Step) []scenario.Step { // a stale read may be put before steps that came earlier
			return slices.DeleteFunc(slices.Clone(steps), func(s scenario.Step) bool { return s.Time >= before[stall].Time })
		}
		if slices.ContainsFunc(after, isStall) || !reflect.DeepEqual(ownSteps(before), ownSteps(after)) {
			t.Errorf("seed %d does not run as before up to step %d, and then without its stall", seed, stall)
		}
		if draw := firstWideDraw(after); draw == 0 || draw != firstWideDraw(before) {
			t.Errorf("seed %d: the last client draws %d, not %d", seed, draw, firstWideDraw(before))
		}
	}
	if checked == 0 {
		t.Error("no seed has a stall as its only chance")
	}
}
