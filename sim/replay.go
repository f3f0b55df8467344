package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/director"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// Replay is a counterexample that is ready to run again.
type Replay struct {
	// Trace asks for every message.
	Trace bool

	saved *scenario.Counterexample
	cast  *stage.Cast
}

// NewReplay finds a counterexample's recipes in the catalog.
func NewReplay(saved *scenario.Counterexample, catalog []recipes.Recipe) (*Replay, error) {
	s := saved.Scenario
	s.Property, s.Faults, s.Plan = saved.Property, faults.Set{faults.None}, saved.Faults
	if s.Property == "" {
		s.Property = saved.Scenario.Property
	}
	s.Seeds = 1
	cast, err := stage.NewCast(s, catalog)
	return &Replay{saved: saved, cast: cast}, field.In("scenario", err)
}

// Run repeats the saved run from its seed if that gives the saved steps, and
// otherwise makes the clients follow the steps. The verdict is inconclusive
// when they diverge, or when the saved failure does not come again. An error is
// an [*EscapeError], or else a fault of the simulator.
func (p *Replay) Run() (*scenario.Result, error) {
	guard, err := newGuard(context.Background(), p.cast, 0, repeatFirst)
	if err != nil {
		return nil, err
	}
	var result *scenario.Result
	err = guard.Run(guard.worker(func(r *run) (err error) {
		if p.saved.Seed != nil {
			result, err = p.fromSeed(r, *p.saved.Seed)
		}
		if result == nil && err == nil {
			result, err = p.fromSteps(&r.stage)
		}
		return err
	}))
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (p *Replay) fromSeed(r *run, seed int64) (*scenario.Result, error) {
	again, err := r.simulate(p.cast, seed, detailFor(p.Trace))
	if err != nil {
		return nil, err
	}
	record := r.record(&again, seed)
	if same, err := sameSteps(p.saved.Steps, record.Steps); err != nil || !same {
		return nil, err
	}
	for _, f := range r.injector.plan(true) {
		again.coverage.AddStruck(f.Kind, 1)
	}
	result := p.result(scenario.FromSeed, again.coverage, record)
	if r.stranded && result.Verdict == history.Pass {
		result.Verdict, result.Reason = history.Inconclusive, cannotConnect
	}
	return result, nil
}

func sameSteps(a, b []scenario.Step) (bool, error) {
	first, err1 := (&scenario.Counterexample{Steps: a}).Encode()
	second, err2 := (&scenario.Counterexample{Steps: b}).Encode()
	return bytes.Equal(first, second), errors.Join(err1, err2)
}

func (p *Replay) fromSteps(s *stage.Stage) (*scenario.Result, error) {
	cluster := newScriptedCluster(p.cast.Servers, p.Trace)
	// These are only certain once the clients have had all the time that they want.
	settle := slices.Contains([]history.Property{"", history.Orphan, history.Progress}, p.saved.Property)
	d := director.New(p.cast, s, cluster)
	divergence := d.Follow(p.saved.Steps...)
	if divergence == nil && settle {
		divergence = d.Settle()
	}
	if err := cluster.ensemble.Breach(); err != nil {
		return nil, fmt.Errorf("the simulated ensemble broke its own rules: %w", err)
	}

	outcome := s.Judge()
	record := s.Run(&outcome)
	record.Faults, record.Trace = p.saved.Faults, cluster.trace
	coverage := outcome.Coverage()
	coverage.Messages, coverage.Pings, coverage.Digest = cluster.messages, cluster.pings, uint64(cluster.digest)
	result := p.result(scenario.FromSteps, coverage, record)
	if divergence != nil {
		result.Verdict, result.Reason = history.Inconclusive, divergence.Error()
	} else if result.Verdict == history.Pass && !s.Finished() {
		result.Verdict, result.Reason = history.Inconclusive, "the steps end before the run does"
	}
	return result, nil
}

func (p *Replay) result(mode scenario.ReplayMode, coverage scenario.Coverage, record *scenario.Run) *scenario.Result {
	result := &scenario.Result{Scenario: p.cast.Scenario, Verdict: history.Pass, Replayed: mode, Coverage: coverage, Run: record}
	switch {
	case record.Property != "":
		result.Verdict = history.Fail
	case p.saved.Property != "":
		result.Verdict = history.Inconclusive
		result.Reason = fmt.Sprintf("all %d steps were followed, but %s does not fail", len(p.saved.Steps), p.saved.Property)
	}
	return result
}
