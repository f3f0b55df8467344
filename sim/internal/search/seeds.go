package search

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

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
