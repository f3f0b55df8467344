package live

import (
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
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
		trial := &trial{cluster: &Cluster{}}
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

func TestASessionThatEndsAfterTheRunTakesNoOrphanWithIt(t *testing.T) {
	s := newScribe()
	a := s.open(1)
	s.do(a, makeDir)
	s.do(a, enqueue)
	end, endZxid := s.tick(), s.zxid
	s.expire(a)
	order, err := s.explain(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if steps := merge(nil, order, end, endZxid); steps[len(steps)-1].Call.Op != znode.Create {
		t.Errorf("the last step is %v", steps[len(steps)-1].Call)
	}
}
