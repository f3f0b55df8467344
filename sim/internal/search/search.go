// Package search is the one search over seeds, for every kind of client and server. It deals seeds to workers,
// adds up their runs in seed order, and shrinks and repeats each distinct failure. Its caller says how a run is played.
package search

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/placement"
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
	// Elsewhere, if set, takes the place of Worker. It gives work an Agent that is in another process, and whose survey has found those Placements.
	Elsewhere  func(work func(Agent) error) error
	Placements scenario.Placements
	// Batch is how many seeds a worker takes at a time.
	Batch int64
	// Repeatable says that a seed always gives the same run again. If it may not, every run keeps its steps, so that no failure is without its story.
	Repeatable bool
	// ShrinkBudget is the most runs to spend on making a failure smaller. With 0, it is reported as it was found.
	// In real time, any other value asks for one round.
	ShrinkBudget int64
	// Repeats is how often a failure is played again, to see how often it comes back.
	Repeats int
	// Record asks for the first run even if none fails, and Trace for every message of the run that is shown.
	Record, Trace bool
	// Thorough makes even a short search inconclusive unless holders that may stand together did.
	Thorough bool
	// RealTime is for runs that take seconds, of which a Play can make many at once. They are added up
	// as they end, and each failure is shrunk in a single round. Ready returns when another had better begin.
	RealTime bool
	Ready    func(context.Context)
	// Blind has every seed draw its own faults, for a search of too few runs to pay for a survey.
	Blind bool
	// EveryPair raises the number of seeds until every pair of faults is tried, if the scenario asks for pairs.
	EveryPair bool
	// Known are failures that the caller has from another search. They are left out.
	Known scenario.FailureIDs
	// Progress, if set, is told how many more runs have ended, and Found is given each failure once it is ready to show, in an order that
	// does not depend on the workers. The two are called by one goroutine at a time.
	Progress func(runs int64)
	Found    func(scenario.Finding)

	planner *placement.Planner
	// began is when the first seed was dealt.
	began time.Time
}

// Run plays the seeds in order, until the scenario's duration is up or, if it asks for that, until one fails.
func (s *Search) Run(ctx context.Context) (_ *scenario.Result, err error) {
	if err := s.plan(ctx); err != nil {
		return nil, err
	}
	sums := s.runSeeds(ctx)
	total := &sums.total
	if total.err != nil {
		return nil, total.err
	}
	ran := s.span()
	timeUp := total.Runs < ran.Runs && !total.Last && ctx.Err() == nil
	ran.Runs, total.Thorough = total.Runs, s.Thorough
	shortfall := Shortfall(&s.Config.Scenario, s.Shard, ran.Runs, timeUp)
	if sums.addBeyondGap() {
		shortfall = "the search was stopped"
	} else if total.Last {
		shortfall = ""
	}
	if err := Each(context.WithoutCancel(ctx), s.withAgent, s.Workers, sums.queueHeld(), func(_ context.Context, agent Agent, _ int64) error {
		return reproduceNew(ctx, agent, sums)
	}); err != nil {
		sums.close(err)
		return nil, err
	}
	result := total.Judge(s.Config, total.Found, shortfall)
	result.Spans, result.Run = []scenario.Span{ran}, cmp.Or(result.Run, total.shown)
	if s.Shard.Count > 0 {
		if result.Part, err = s.part(ctx, total.Tally, result, timeUp); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// plan surveys the lock. A search that is stopped meanwhile runs no seed, and so needs no survey.
func (s *Search) plan(ctx context.Context) error {
	if s.planner = placement.Blind(s.Config); s.Blind || s.Elsewhere != nil {
		return nil
	}
	return s.Worker(func(play engine.Play) error {
		planner, err := placement.New(ctx, play, s.Config, s.RealTime)
		if errors.Is(err, engine.ErrStopped) {
			return nil
		} else if err != nil {
			return err
		}
		if all := planner.Placements(); s.EveryPair && all.Pairs > 0 {
			s.Config.Seeds = max(s.Config.Seeds, all.Seeds)
		}
		s.planner, s.Placements = planner, planner.Placements()
		return nil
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

func (s *Search) span() scenario.Span { return s.Shard.Of(&s.Config.Scenario) }

// runSeeds deals batches to workers, and adds up their outcomes. A worker that comes upon a new failure shrinks it, while the others go on.
func (s *Search) runSeeds(ctx context.Context) *adder {
	s.began = time.Now()
	span, size := s.span(), max(s.Batch, 1)
	if s.Config.Duration > 0 {
		size = 1
	}
	// When the time is up no more seeds are dealt, but those that have been still run, so that no gap can hide a failure after it.
	running, stop := context.WithCancel(ctx)
	defer stop()
	dealing, stopDealing := context.WithCancel(running)
	defer stopDealing()
	if s.RealTime && s.Config.Duration > 0 { // seconds may pass before any run ends
		defer time.AfterFunc(s.Config.Duration, stopDealing).Stop()
	}
	sums := &adder{unordered: s.RealTime, progress: s.Progress, tell: s.Found, stop: stop, total: Batch{Tally: NewTally(s.Config)}, early: map[int64]*Batch{}}
	sums.total.Placements = s.Placements
	worker := func(work func(Agent) error) error {
		s.awaitTurn(dealing)
		err := s.withAgent(work)
		if err != nil {
			stop()
		}
		return err
	}
	sums.close(Each(dealing, worker, s.Workers, (span.Runs-1)/size+1, func(_ context.Context, agent Agent, job int64) error {
		offset := job * size
		b, err := agent.RunSeeds(running, scenario.Span{Shard: s.Shard, First: span.Seed(offset), Runs: min(size, span.Runs-offset)})
		b.err = err
		sums.add(offset, b)
		if s.Config.Duration > 0 && time.Since(s.began) >= s.Config.Duration {
			stopDealing()
		}
		defer s.awaitTurn(dealing)
		return reproduceNew(ctx, agent, sums)
	}))
	return sums
}

func (s *Search) awaitTurn(ctx context.Context) {
	if s.Ready != nil {
		s.Ready(ctx)
	}
}
