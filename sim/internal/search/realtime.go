package search

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/shrink"
)

// overtime is how long after its duration a search may still be shrinking.
const overtime = 22 * time.Second

// reproduceAtOnce shrinks and repeats a failure in a single round of runs, all at the same time. It keeps the
// smallest case that fails in most of its repeats or, if there is none, the one that fails most often.
func (s *Search) reproduceAtOnce(ctx context.Context, f *scenario.Finding) error {
	cases := shrink.Guesses(s.Config, f.Run)
	if s.ShrinkBudget == 0 {
		cases = cases[len(cases)-1:]
	}
	var mu sync.Mutex
	failed := make([][]*scenario.Run, len(cases))
	// A run that does not fail takes far longer than one that does, so those that are left get only a little more time than the first.
	limit := lengthOf(f.Run) + 5*time.Second
	if s.Config.Duration > 0 {
		if limit = min(limit, s.Config.Duration+overtime-time.Since(s.began)); limit < lengthOf(f.Run)/2 {
			return nil
		}
	}
	round, stop := context.WithTimeout(ctx, limit)
	defer stop()
	began, count := time.Now(), len(cases)*s.Repeats
	hurry := sync.OnceFunc(func() { time.AfterFunc(time.Since(began)/4+3*time.Second/2, stop) })
	err := Each(round, s.Worker, count, int64(count), func(ctx context.Context, play engine.Play, job int64) error {
		i := int(job) % len(cases)
		report, err := play.Focused(f.ID)(ctx, cases[i], engine.DetailFor(s.Trace))
		if err == nil && report.Violation != nil {
			mu.Lock()
			defer mu.Unlock()
			run := report.Record()
			run.Faults, failed[i] = report.Struck(), append(failed[i], run)
			if hurry(); len(run.Faults) <= 1 && len(failed[i]) == s.Repeats { // no other could do much better
				stop()
			}
		}
		if errors.Is(err, engine.ErrStopped) {
			return nil
		}
		return err
	})
	var best []*scenario.Run
	for _, runs := range failed {
		if len(runs) > len(best) && 2*len(best) <= s.Repeats {
			best = runs
		}
	}
	if f.Reproduced = len(best); ctx.Err() == nil || len(best) > 0 {
		f.Attempts = s.Repeats
	}
	for i, run := range best {
		if run.Shrunk = len(cases) > 1; i == 0 || len(run.Steps) < len(f.Run.Steps) {
			f.Run = run
		}
	}
	return err
}

// lengthOf is how long a run takes to fail once it need not wait to be sure of a hang.
func lengthOf(run *scenario.Run) time.Duration {
	var active time.Duration
	for _, step := range run.Steps {
		if step.Kind == scenario.Fault || step.Kind == scenario.Did && step.Did.F != history.Violated {
			active = step.Time
		}
	}
	if run.Property == history.Exclusion { // which ends a run at once
		return active
	}
	const seemsHung = 5 * time.Second
	return active + seemsHung
}
