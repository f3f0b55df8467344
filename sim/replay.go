package sim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// Replay is a counterexample that is ready to run again.
type Replay struct {
	// Trace asks for every message.
	Trace bool

	script *replay.Script
}

// NewReplay finds a counterexample's recipes in the catalog.
func NewReplay(saved *scenario.Counterexample, catalog []recipes.Recipe) (*Replay, error) {
	script, err := replay.NewScript(saved, catalog)
	return &Replay{script: script}, cmp.Or(err, field.In("scenario", checkLength(&saved.Scenario)))
}

// Run repeats the saved run from its seed if that gives the saved steps, and
// otherwise makes the clients follow the steps. The verdict is inconclusive
// when they diverge, or when the saved failure does not come again. An error is
// an [*EscapeError], or else a fault of the simulator.
func (p *Replay) Run() (*scenario.Result, error) {
	guard, err := newGuard(context.Background(), p.script.Config, 0, repeatFirst)
	if err != nil {
		return nil, err
	}
	var result *scenario.Result
	err = guard.Run(guard.guarded(func(r *engine.Run) (err error) {
		if p.script.Saved.Seed != nil {
			result, err = p.fromSeed(r, *p.script.Saved.Seed)
		}
		if result == nil && err == nil {
			result, err = p.fromSteps(&r.Harness)
		}
		return err
	}))
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (p *Replay) fromSeed(r *engine.Run, seed int64) (*scenario.Result, error) {
	again, err := r.Simulate(context.Background(), engine.Case{Config: p.script.Config, Seed: seed, Changes: p.script.Saved.Changes}, engine.DetailFor(p.Trace))
	if err != nil {
		return nil, err
	}
	again.Prefer(p.script.Saved.ID)
	record := again.Record()
	if same, err := sameSteps(p.script.Saved.Steps, record.Steps); err != nil || !same {
		return nil, err
	}
	engine.CountStruck(&again.Coverage, again.Faults)
	result := p.script.Result(scenario.FromSeed, again.Coverage, record)
	if again.Unreachable && result.Verdict == history.Pass {
		result.Verdict, result.Reason = history.Inconclusive, engine.CannotConnect
	}
	return result, nil
}

func sameSteps(saved, again []scenario.Step) (bool, error) {
	unsent := func(step scenario.Step) bool { return step.Unsent } // older files lack these
	saved, again = slices.DeleteFunc(slices.Clone(saved), unsent), slices.DeleteFunc(slices.Clone(again), unsent)
	for i := range min(len(saved), len(again)) {
		saved[i].Fault = cmp.Or(saved[i].Fault, again[i].Fault) // older files lack it
	}
	first, err1 := (&scenario.Counterexample{Steps: saved}).Encode()
	second, err2 := (&scenario.Counterexample{Steps: again}).Encode()
	return bytes.Equal(first, second), errors.Join(err1, err2)
}

func (p *Replay) fromSteps(h *harness.Harness) (*scenario.Result, error) {
	cluster := engine.NewScripted(p.script.Config.Servers, p.script.Config.Observers, p.Trace)
	result := p.script.Follow(h, cluster)
	if err := cluster.Breach(); err != nil {
		return nil, err
	}
	result.Run.Trace = cluster.Trace
	cluster.Count(&result.Coverage)
	return result, nil
}
