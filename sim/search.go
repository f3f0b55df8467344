// Package sim runs a scenario on a simulated ZooKeeper ensemble. A run is a
// function of its seed: one thread, virtual time, and one source of choices.
package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/shrink"
)

// Simulation is a scenario that is ready to run.
type Simulation struct {
	// Progress, if set, is told how many more runs have ended. It is called by one goroutine at a time.
	Progress func(runs int64)
	// Record asks for the first run even if none fails, and Trace for every message of it.
	Record, Trace bool
	// KeepWhole reports a failure as it was found, and not shrunk.
	KeepWhole bool
	// Thorough makes even a short search inconclusive unless holders that may stand together did.
	Thorough bool

	config *runconfig.Config
	flaw   ensemble.Flaw
	shard  scenario.Shard
}

// New checks a scenario, and finds its recipes in the catalog.
func New(s scenario.Scenario, catalog []recipes.Recipe) (*Simulation, error) {
	config, err := runconfig.New(s, catalog)
	return &Simulation{config: config}, cmp.Or(err, checkLength(&s))
}

// checkLength bounds a run's memory, of which each hold takes a few kilobytes until the end.
func checkLength(s *scenario.Scenario) error {
	const mostHolds = 1_000_000
	if holds := int64(s.Clients) * int64(s.Threads) * int64(s.Rounds); holds > mostHolds {
		return field.Errorf("rounds", "clients, threads and rounds multiply to %d, and the limit is %d; use more seeds instead", holds, mostHolds)
	}
	return nil
}

// shrinkBudget is about a second's work, in messages.
const shrinkBudget = 2_400_000

// Search runs the scenario's seeds in order until one fails or its duration is up.
// What the seeds give does not depend on the number of workers. An error is an
// [*EscapeError], or else a fault of the simulator.
func (s *Simulation) Search(ctx context.Context) (*scenario.Result, error) {
	began := time.Now()
	guard, err := newGuard(ctx, s.config, s.flaw, min(repeatFirst, 1+s.config.Seeds/repeatEvery))
	if err != nil {
		return nil, err
	}
	return s.conclude(ctx, guard, s.runSeeds(ctx, guard, began))
}

// conclude judges the seeds that ran, and adds the run to show and the shard's part.
func (s *Simulation) conclude(ctx context.Context, guard *guard, total batch) (_ *scenario.Result, err error) {
	if total.err != nil {
		return nil, total.err
	}
	ran := s.span()
	timeUp := total.Runs < ran.Runs && !total.Failed && ctx.Err() == nil
	ran.Runs, total.Thorough = total.Runs, s.Thorough
	result := total.Judge(s.config, shortfall(&s.config.Scenario, s.shard, ran.Runs, timeUp))
	result.Spans = []scenario.Span{ran}
	if !total.Failed && len(total.beyond) > 0 {
		result.Verdict, result.FailedSeed = history.Fail, slices.Min(total.beyond)
		result.Reason = "a lower seed may fail too, since the search was stopped"
	}
	if result.Verdict == history.Fail || (s.Record || s.Trace) && total.Runs > 0 {
		err = guard.Run(guard.worker(func(r *engine.Run) error { return s.record(ctx, guard, r, result) }))
	}
	if err == nil && s.shard.Count > 0 {
		result.Part, err = s.part(ctx, guard, total.Tally, result, timeUp)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

// record adds the failing run to a result, shrunk, or else the first run.
func (s *Simulation) record(ctx context.Context, guard *guard, r *engine.Run, result *scenario.Result) error {
	found, failed := shrink.Specimen{Config: s.config, Seed: s.span().First}, result.Verdict == history.Fail
	if failed {
		found.Seed = result.FailedSeed
	}
	shrunk := false
	if failed && !s.KeepWhole {
		small := shrink.Shrink(ctx, r, found, shrinkBudget, func(config *runconfig.Config, seed int64, detail engine.Detail) (engine.Report, error) {
			return r.SimulateUntil(ctx, config, seed, detail)
		})
		// Merge takes the seed of a shard's failure from its run, unless that is shrunk.
		if shrunk = ctx.Err() == nil; shrunk || s.shard.Count == 0 {
			found = small
		}
	}
	again, err := r.Simulate(found.Config, found.Seed, engine.DetailFor(s.Trace))
	if err != nil {
		return err
	}
	if failed && again.Violation == nil {
		return guard.unrepeatable(found.Seed)
	}
	result.Run = r.Record(&again)
	result.Run.Shrunk = shrunk
	return guard.repeat(r, found.Config, found.Seed, &again)
}
