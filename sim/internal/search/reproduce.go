package search

import (
	"context"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/shrink"
)

// reproduceNew makes ready each failure that no other worker has claimed.
func reproduceNew(ctx context.Context, agent Agent, sums *adder) error {
	for i, f, ok := sums.claim(); ok; i, f, ok = sums.claim() {
		if err := agent.Reproduce(ctx, &f); err != nil {
			return err
		}
		sums.handBack(i, f)
	}
	return nil
}

func (a local) Reproduce(ctx context.Context, f *scenario.Finding) error {
	s, play := a.search, a.play
	if s.RealTime {
		return s.reproduceAtOnce(ctx, f)
	}
	found := s.planner.Case(f.Seed)
	f.Attempts = s.Repeats
	if s.ShrinkBudget > 0 && ctx.Err() == nil {
		if small, shrunk := shrink.Shrink(ctx, found, s.ShrinkBudget, play.Focused(f.ID)); shrunk {
			complete := ctx.Err() == nil
			run, err := s.repeat(ctx, play, small, f)
			if run != nil {
				f.Run, run.Shrunk = run, complete
			}
			if run != nil || err != nil {
				return err
			}
		}
	}
	run, err := s.repeat(ctx, play, found, f)
	if run != nil {
		f.Run = run
	}
	return err
}

// repeat plays a case again, counts how often the failure comes back, and returns one such run or nil. An interruption does not stop it.
func (s *Search) repeat(ctx context.Context, play engine.Play, c engine.Case, f *scenario.Finding) (run *scenario.Run, err error) {
	for range s.Repeats {
		detail := engine.VerdictOnly
		if run == nil {
			detail = engine.DetailFor(s.Trace)
		}
		report, err := play.Focused(f.ID)(context.WithoutCancel(ctx), c, detail)
		if err != nil {
			return run, err
		}
		if report.Violation != nil {
			if f.Reproduced++; run == nil {
				run = report.Record()
			}
		}
	}
	return run, nil
}
