package sim

import (
	"context"
	"errors"
	"fmt"

	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// EscapeError says that a recipe has reached past its Client, to a goroutine, a
// channel, the real clock, or state that outlives a run, and so gets no verdict.
// Go cannot end a goroutine: if the recipe was stuck, it still is.
type EscapeError = recipes.EscapeError

// A recipe that is not built in has a sample of its runs repeated. The sample
// goes by the seed, so that it does not depend on the number of workers.
const (
	repeatFirst = 4
	repeatEvery = 64
)

// guard is what every run of a recipe goes through.
type guard struct {
	*escape.Guard
	flaw ensemble.Flaw
}

// newGuard runs the first seeds twice on one goroutine, where an escape cannot yet
// race with another run and take the program down.
func newGuard(ctx context.Context, config *runconfig.Config, flaw ensemble.Flaw, trials int64) (*guard, error) {
	inner, err := escape.NewGuard(config.Distinct()...)
	g := &guard{inner, flaw}
	if err != nil || g.Trusted() {
		return g, err
	}
	err = g.RunStrictly(g.guarded(func(r *engine.Run) (err error) {
		for i := int64(0); i < trials && ctx.Err() == nil && err == nil; i++ {
			_, err = g.play(ctx, r, engine.Case{Config: config, Seed: config.Seed + i}, engine.VerdictOnly, true)
		}
		return err
	}))
	if errors.Is(err, engine.ErrStopped) {
		err = nil
	}
	return g, err
}

// guarded gives work a run of its own, which reports to the watchdog.
func (g *guard) guarded(work func(*engine.Run) error) func(*escape.Watch) error {
	return func(watch *escape.Watch) error {
		r := &engine.Run{Flaw: g.flaw}
		r.Harness.Guard(watch)
		defer r.Harness.Close()
		return work(r)
	}
}

// worker is a search.Worker.
func (g *guard) worker(work func(engine.Play) error) error {
	return g.Run(g.guarded(func(r *engine.Run) error {
		return work(func(ctx context.Context, c engine.Case, detail engine.Detail) (engine.Report, error) {
			return g.play(ctx, r, c, detail, c.Seed%repeatEvery == 0)
		})
	}))
}

// play plays a case. If the case is sampled or is to be shown, it checks that a recipe which is not built in does the same a second time.
func (g *guard) play(ctx context.Context, r *engine.Run, c engine.Case, detail engine.Detail, sampled bool) (engine.Report, error) {
	first, err := r.Simulate(ctx, c, detail)
	if err != nil || g.Trusted() || !sampled && detail < engine.WithStory {
		return first, err
	}
	second, err := r.Simulate(ctx, c, detail)
	if err == nil && (second.Coverage.Digest != first.Coverage.Digest || (second.Violation == nil) != (first.Violation == nil)) {
		err = g.unrepeatable(c.Seed)
	}
	return second, err
}

func (g *guard) unrepeatable(seed int64) error { return g.Unrepeatable(fmt.Sprintf("seed %d", seed)) }
