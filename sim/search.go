// Package sim runs a scenario on a simulated ZooKeeper ensemble. A run is a
// function of its seed: one thread, virtual time, and one source of choices.
package sim

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/stage"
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

	cast  *stage.Cast
	flaw  ensemble.Flaw
	shard scenario.Shard
}

// New checks a scenario, and finds its recipes in the catalog.
func New(s scenario.Scenario, catalog []recipes.Recipe) (*Simulation, error) {
	cast, err := stage.NewCast(s, catalog)
	return &Simulation{cast: cast}, cmp.Or(err, checkLength(&s))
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

// batchSize is how many seeds a worker takes at a time.
const batchSize = 32

// batch is a tally, and the error that ended it, if any.
type batch struct {
	*engine.Tally
	err error
	// beyond has the seeds that failed after a gap, which only an interruption leaves.
	beyond []int64
}

// Search runs the scenario's seeds in order until one fails or its duration is up.
// What the seeds give does not depend on the number of workers. An error is an
// [*EscapeError], or else a fault of the simulator.
func (s *Simulation) Search(ctx context.Context) (*scenario.Result, error) {
	began := time.Now()
	guard, err := newGuard(ctx, s.cast, s.flaw, min(repeatFirst, 1+s.cast.Seeds/repeatEvery))
	if err != nil {
		return nil, err
	}
	total := s.runSeeds(ctx, guard, began)
	if total.err != nil {
		return nil, total.err
	}
	ran := s.span()
	timeUp := total.Runs < ran.Runs && !total.Failed && ctx.Err() == nil
	ran.Runs = total.Runs
	result := total.Judge(s.cast, shortfall(&s.cast.Scenario, s.shard, ran.Runs, timeUp))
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
	found, failed := shrink.Specimen{Cast: s.cast, Seed: s.span().First}, result.Verdict == history.Fail
	if failed {
		found.Seed = result.FailedSeed
	}
	if failed && !s.KeepWhole {
		found = shrink.Shrink(ctx, r, found, shrinkBudget, func(cast *stage.Cast, seed int64, detail engine.Detail) (engine.Report, error) {
			return r.SimulateUntil(ctx, cast, seed, detail)
		})
	}
	again, err := r.Simulate(found.Cast, found.Seed, engine.DetailFor(s.Trace))
	if err != nil {
		return err
	}
	if failed && again.Violation == nil {
		return guard.unrepeatable(found.Seed)
	}
	result.Run = r.Record(&again)
	result.Run.Shrunk = failed && !s.KeepWhole && ctx.Err() == nil
	return guard.repeat(r, found.Cast, found.Seed, &again)
}

// runSeeds deals batches to workers, and adds up their outcomes in seed order.
func (s *Simulation) runSeeds(ctx context.Context, guard *guard, began time.Time) batch {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		dealt   atomic.Int64
		mu      sync.Mutex
		total   = batch{Tally: engine.NewTally(s.cast)}
		early   = map[int64]*batch{} // by the offset of their first seed
		workers sync.WaitGroup
	)
	// When the time is up, what has been dealt still runs, so that no gap can hide a failure after it.
	span, size, timed := s.span(), int64(batchSize), s.cast.Duration > 0
	if timed {
		size = 1
	}
	work := func(r *engine.Run) {
		for ctx.Err() == nil {
			offset := dealt.Add(size) - size
			if offset >= span.Runs {
				return
			}
			b := s.runBatch(ctx, guard, r, scenario.Span{Shard: s.shard, First: span.Seed(offset), Runs: min(size, span.Runs-offset)})
			mu.Lock()
			early[offset] = b
			for b := early[total.Runs]; b != nil && !total.Failed && total.err == nil; b = early[total.Runs] {
				delete(early, total.Runs)
				total.Append(b.Tally)
				total.err = b.err
				if s.Progress != nil {
					s.Progress(b.Runs)
				}
			}
			if total.Failed || total.err != nil {
				stop()
			}
			mu.Unlock()
			if timed && time.Since(began) >= s.cast.Duration {
				return
			}
		}
	}
	for range s.workers(guard) {
		workers.Go(func() {
			// An escape outranks whatever the seeds have shown, and keeps an abandoned worker from adding to it.
			if err := guard.Run(guard.worker(func(r *engine.Run) error { work(r); return nil })); err != nil {
				mu.Lock()
				defer mu.Unlock()
				total.err = err
				stop()
			}
		})
	}
	workers.Wait()
	for offset, b := range early {
		if b.Failed {
			total.beyond = append(total.beyond, span.Seed(offset+b.Runs-1))
		}
	}
	return total
}

func (s *Simulation) workers(guard *guard) int64 {
	if !guard.Parallel() {
		return 1
	}
	return min(int64(cmp.Or(s.cast.Workers, runtime.GOMAXPROCS(0))), s.Runs()/batchSize+1)
}

func (s *Simulation) runBatch(ctx context.Context, guard *guard, r *engine.Run, seeds scenario.Span) *batch {
	b := &batch{Tally: engine.NewTally(s.cast)}
	for b.Runs < seeds.Runs && !b.Failed && ctx.Err() == nil {
		seed := seeds.Seed(b.Runs)
		result, err := r.SimulateUntil(ctx, s.cast, seed, engine.VerdictOnly)
		if errors.Is(err, engine.ErrStopped) {
			break
		}
		if err == nil && (result.Violation != nil || seed%repeatEvery == 0) {
			err = guard.repeat(r, s.cast, seed, &result)
		}
		if err != nil {
			b.err = err
			break
		}
		b.Count(r, &result)
	}
	return b
}
