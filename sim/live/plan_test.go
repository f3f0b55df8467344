package live

import (
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/realzk"
)

func TestAFaultThatCannotStrikeHoldsUpNoOtherAndIsNoPass(t *testing.T) {
	config, err := runconfig.New(scenario.Default("fenced"), locks.All())
	if err == nil {
		_, err = restrict(config, false)
	}
	if err != nil {
		t.Fatal(err)
	}
	var p planner
	struck := map[faults.Kind]int64{}
	for seed := range int64(DefaultRuns) {
		trial := &trial{cluster: &realzk.Cluster{}}
		trial.run.Prepare(engine.Case{Config: config, Seed: seed}, engine.VerdictOnly)
		for _, f := range p.next(trial, struck) {
			if f.Kind != faults.Drop {
				struck[f.Kind]++
			}
		}
	}
	if len(struck) != len(config.FaultKinds)-1 || p.doubt(struck) != "the fault drop never struck" {
		t.Errorf("%v struck, and the doubt is %q", struck, p.doubt(struck))
	}
}
