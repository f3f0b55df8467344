// Package search is the one search over seeds, for every kind of client and server. It deals seeds to workers,
// adds up their runs in seed order, and shrinks and repeats the first failure. Its caller says how a run is played.
package search

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/shrink"
)

// Worker calls work with a Play that no other goroutine uses, and returns when work has, or has had to be abandoned.
type Worker func(work func(engine.Play) error) error

// Search is a search that is ready to run. What its seeds give does not depend on the number of workers.
type Search struct {
	Config *runconfig.Config
	// Shard, unless it is zero, is the part of the seeds to run. The result then has a Part, which can be merged.
	Shard   scenario.Shard
	Worker  Worker
	Workers int
	// Batch is how many seeds a worker takes at a time.
	Batch int64
	// Repeatable says that a seed gives the same run again, or nearly always does. If it does not, every run keeps its steps.
	Repeatable bool
	// ShrinkBudget is the most runs to spend on making a failure smaller. With 0, it is reported as it was found.
	ShrinkBudget int64
	// Repeats is how often a failure is played again, to see how often it comes back.
	Repeats int
	// Record asks for the first run even if none fails, and Trace for every message of the run that is shown.
	Record, Trace bool
	// Thorough makes even a short search inconclusive unless holders that may stand together did.
	Thorough bool
	// Progress, if set, is told how many more runs have ended. It is called by one goroutine at a time.
	Progress func(runs int64)
}

// Run plays the seeds in order until one fails or the scenario's duration is up.
func (s *Search) Run(ctx context.Context) (*scenario.Result, error) {
	return s.conclude(ctx, s.runSeeds(ctx))
}

// conclude judges the seeds that ran, and adds the run to show and the shard's part.
func (s *Search) conclude(ctx context.Context, total batch) (_ *scenario.Result, err error) {
	if total.err != nil {
		return nil, total.err
	}
	ran := s.span()
	timeUp := total.Runs < ran.Runs && !total.Failed && ctx.Err() == nil
	ran.Runs, total.Thorough = total.Runs, s.Thorough
	result := total.Judge(s.Config, Shortfall(&s.Config.Scenario, s.Shard, ran.Runs, timeUp))
	result.Spans, result.Run = []scenario.Span{ran}, total.shown
	if !total.Failed && total.beyondGap != nil {
		result.Verdict, result.FailedSeed, result.Run = history.Fail, total.beyondGap.seed, total.beyondGap.shown
		result.Reason = "a lower seed may fail too, since the search was stopped"
	}
	if result.Verdict == history.Fail {
		err = s.reproduce(ctx, result)
	}
	if err == nil && s.Shard.Count > 0 {
		result.Part, err = s.part(ctx, total.Tally, result, timeUp)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

// reproduce gives a result the smallest form of its failure that comes back. If none does, the failure stands as it was found.
func (s *Search) reproduce(ctx context.Context, result *scenario.Result) error {
	found := engine.Case{Config: s.Config, Seed: result.FailedSeed}
	small, shrunk := found, false
	if s.ShrinkBudget > 0 {
		if err := s.Worker(func(play engine.Play) error {
			small, shrunk = shrink.Shrink(ctx, found, s.ShrinkBudget, play)
			return nil
		}); err != nil {
			return err
		}
	}
	interrupted := ctx.Err() != nil
	if interrupted && s.Shard.Count > 0 {
		small, shrunk = found, false // Merge takes the seed of a shard's failure from its run, unless that is fully shrunk
	}
	result.Attempts = s.Repeats
	err := s.repeat(ctx, small, result)
	result.Run.Shrunk = result.Reproduced > 0 && shrunk && !interrupted
	if err == nil && result.Reproduced == 0 && shrunk {
		err = s.repeat(ctx, found, result)
	}
	return err
}

// repeat plays a failure again, and shows a repeat of it in place of a run that has no steps. An interruption does not stop it.
func (s *Search) repeat(ctx context.Context, c engine.Case, result *scenario.Result) error {
	var mu sync.Mutex
	return Each(context.WithoutCancel(ctx), s.Worker, s.Workers, int64(s.Repeats), func(ctx context.Context, play engine.Play, _ int64) error {
		report, err := play(ctx, c, engine.DetailFor(s.Trace))
		mu.Lock()
		defer mu.Unlock()
		if err == nil && report.Violation != nil {
			if result.Reproduced++; len(result.Run.Steps) == 0 {
				result.Run = report.Record()
			}
		}
		return err
	})
}

// Each does jobs from 0 to below count on several workers, each with a Tool of its own, in order, until ctx ends or one fails.
func Each[Tool any](ctx context.Context, worker func(func(Tool) error) error, workers int, count int64, do func(context.Context, Tool, int64) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var dealt atomic.Int64
	for range min(int64(workers), count) {
		group.Go(func() error {
			return worker(func(tool Tool) (err error) {
				for ctx.Err() == nil && err == nil {
					job := dealt.Add(1) - 1 // a job that has been dealt is always begun
					if job >= count {
						break
					}
					err = do(ctx, tool, job)
				}
				return err
			})
		})
	}
	return group.Wait()
}

// batch is the outcome of consecutive seeds.
type batch struct {
	*Tally
	// shown is the run that failed, or else the search's first if that was asked for.
	shown *scenario.Run
	err   error
	// beyondGap is the first batch that failed after seeds that did not run, which only an interruption leaves.
	beyondGap *batch
}

// adder adds up batches in seed order, whichever ends first, and stops the search at the first failure or error.
type adder struct {
	progress func(runs int64)
	stop     context.CancelFunc

	mu    sync.Mutex
	total batch
	// early has the batches that wait for those before them, by the offset of their first seed.
	early map[int64]*batch
}

func (a *adder) add(offset int64, b *batch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	total := &a.total
	a.early[offset] = b
	for b := a.early[total.Runs]; b != nil && !total.Failed && total.err == nil; b = a.early[total.Runs] {
		delete(a.early, total.Runs)
		total.Append(b.Tally)
		total.shown, total.err = cmp.Or(b.shown, total.shown), b.err
		if a.progress != nil {
			a.progress(b.Runs)
		}
	}
	if total.Failed || total.err != nil {
		a.stop()
	}
}

// close returns the total. An error, such as a recipe's escape, outranks whatever the seeds have shown.
func (a *adder) close(err error) batch {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.total.err = cmp.Or(err, a.total.err) // which also keeps an abandoned worker from adding to the total
	for _, b := range a.early {
		if first := a.total.beyondGap; b.Failed && (first == nil || b.seed < first.seed) {
			a.total.beyondGap = b
		}
	}
	return a.total
}

func (s *Search) span() scenario.Span { return s.Shard.Of(&s.Config.Scenario) }

// runSeeds deals batches to workers, and adds up their outcomes.
func (s *Search) runSeeds(ctx context.Context) batch {
	began, span, size := time.Now(), s.span(), max(s.Batch, 1)
	if s.Config.Duration > 0 {
		size = 1
	}
	// When the time is up no more seeds are dealt, but those that have been still run, so that no gap can hide a failure after it.
	running, stop := context.WithCancel(ctx)
	defer stop()
	dealing, stopDealing := context.WithCancel(running)
	defer stopDealing()
	sums := &adder{progress: s.Progress, stop: stop, total: batch{Tally: NewTally(s.Config)}, early: map[int64]*batch{}}
	worker := func(work func(engine.Play) error) error {
		err := s.Worker(work)
		if err != nil {
			stop()
		}
		return err
	}
	return sums.close(Each(dealing, worker, s.Workers, (span.Runs-1)/size+1, func(_ context.Context, play engine.Play, job int64) error {
		offset := job * size
		sums.add(offset, s.runBatch(running, play, scenario.Span{Shard: s.Shard, First: span.Seed(offset), Runs: min(size, span.Runs-offset)}))
		if s.Config.Duration > 0 && time.Since(began) >= s.Config.Duration {
			stopDealing()
		}
		return nil
	}))
}

func (s *Search) runBatch(ctx context.Context, play engine.Play, seeds scenario.Span) *batch {
	b := &batch{Tally: NewTally(s.Config)}
	for b.Runs < seeds.Runs && !b.Failed && ctx.Err() == nil {
		c, detail := engine.Case{Config: s.Config, Seed: seeds.Seed(b.Runs)}, engine.VerdictOnly
		wanted := (s.Record || s.Trace) && c.Seed == s.span().First
		if wanted || !s.Repeatable {
			detail = engine.DetailFor(s.Trace)
		}
		report, err := play(ctx, c, detail)
		if err != nil {
			if !errors.Is(err, engine.ErrStopped) {
				b.err = err
			}
			break
		}
		if b.Count(c.Seed, &report); wanted || b.Failed {
			b.shown = report.Record()
		}
	}
	return b
}
