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
	return g, g.RunStrictly(g.worker(func(r *engine.Run) error {
		for i := int64(0); i < trials && ctx.Err() == nil; i++ {
			first, err := r.SimulateUntil(ctx, config, config.Seed+i, engine.VerdictOnly)
			if errors.Is(err, engine.ErrStopped) {
				break
			} else if err == nil {
				err = g.repeat(r, config, config.Seed+i, &first)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

// worker gives work a run of its own, which reports to the watchdog.
func (g *guard) worker(work func(*engine.Run) error) func(*escape.Watch) error {
	return func(watch *escape.Watch) error {
		r := &engine.Run{Flaw: g.flaw}
		r.Stage.Guard(watch)
		defer r.Stage.Close()
		return work(r)
	}
}

// repeat checks that a run comes out the same again.
func (g *guard) repeat(r *engine.Run, config *runconfig.Config, seed int64, first *engine.Report) error {
	if g.Trusted() {
		return nil
	}
	second, err := r.Simulate(config, seed, engine.VerdictOnly)
	if err == nil && (second.Coverage.Digest != first.Coverage.Digest || (second.Violation == nil) != (first.Violation == nil)) {
		return g.unrepeatable(seed)
	}
	return err
}

func (g *guard) unrepeatable(seed int64) error { return g.Unrepeatable(fmt.Sprintf("seed %d", seed)) }
