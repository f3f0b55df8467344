package sim

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// batchSize is how many seeds a worker takes at a time.
const batchSize = 32

// batch is a tally, and the error that ended it, if any.
type batch struct {
	*engine.Tally
	err error
	// beyond has the seeds that failed after a gap, which only an interruption leaves.
	beyond []int64
}

// ledger adds up batches in seed order, whichever ends first, and stops the search at the first failure or error.
type ledger struct {
	progress func(runs int64)
	stop     context.CancelFunc

	mu    sync.Mutex
	total batch
	// early has the batches that wait for those before them, by the offset of their first seed.
	early map[int64]*batch
}

func (l *ledger) add(offset int64, b *batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	total := &l.total
	l.early[offset] = b
	for b := l.early[total.Runs]; b != nil && !total.Failed && total.err == nil; b = l.early[total.Runs] {
		delete(l.early, total.Runs)
		total.Append(b.Tally)
		total.err = b.err
		if l.progress != nil {
			l.progress(b.Runs)
		}
	}
	if total.Failed || total.err != nil {
		l.stop()
	}
}

// escaped outranks whatever the seeds have shown, and keeps an abandoned worker from adding to the total.
func (l *ledger) escaped(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total.err = err
	l.stop()
}

// close returns the total of the span's batches.
func (l *ledger) close(span scenario.Span) batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	for offset, b := range l.early {
		if b.Failed {
			l.total.beyond = append(l.total.beyond, span.Seed(offset+b.Runs-1))
		}
	}
	return l.total
}

// runSeeds deals batches to workers, and adds up their outcomes.
func (s *Simulation) runSeeds(ctx context.Context, guard *guard, began time.Time) batch {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sums := &ledger{progress: s.Progress, stop: stop, total: batch{Tally: engine.NewTally(s.config)}, early: map[int64]*batch{}}
	// When the time is up, what has been dealt still runs, so that no gap can hide a failure after it.
	span, size, timed := s.span(), int64(batchSize), s.config.Duration > 0
	if timed {
		size = 1
	}
	var dealt atomic.Int64
	work := guard.worker(func(r *engine.Run) error {
		for ctx.Err() == nil {
			offset := dealt.Add(size) - size
			if offset >= span.Runs {
				break
			}
			seeds := scenario.Span{Shard: s.shard, First: span.Seed(offset), Runs: min(size, span.Runs-offset)}
			sums.add(offset, s.runBatch(ctx, guard, r, seeds))
			if timed && time.Since(began) >= s.config.Duration {
				break
			}
		}
		return nil
	})
	var workers sync.WaitGroup
	for range s.workers(guard) {
		workers.Go(func() {
			if err := guard.Run(work); err != nil {
				sums.escaped(err)
			}
		})
	}
	workers.Wait()
	return sums.close(span)
}

func (s *Simulation) workers(guard *guard) int64 {
	if !guard.Parallel() {
		return 1
	}
	return min(int64(s.config.Processors()), s.Runs()/batchSize+1)
}

func (s *Simulation) runBatch(ctx context.Context, guard *guard, r *engine.Run, seeds scenario.Span) *batch {
	b := &batch{Tally: engine.NewTally(s.config)}
	for b.Runs < seeds.Runs && !b.Failed && ctx.Err() == nil {
		seed := seeds.Seed(b.Runs)
		result, err := r.SimulateUntil(ctx, s.config, seed, engine.VerdictOnly)
		if errors.Is(err, engine.ErrStopped) {
			break
		}
		if err == nil && (result.Violation != nil || seed%repeatEvery == 0) {
			err = guard.repeat(r, s.config, seed, &result)
		}
		if err != nil {
			b.err = err
			break
		}
		b.Count(r, &result)
	}
	return b
}
