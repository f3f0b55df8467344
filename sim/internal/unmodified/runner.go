package unmodified

import (
	"context"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/search"
)

// Runner is where and how the runs of a Go test's check are played.
type Runner interface {
	Search(context.Context) (*scenario.Result, error)
	// Replay is as Check.Repeat, on the simulated servers.
	Replay(context.Context, *scenario.Counterexample) (*scenario.Result, error)
	RepeatOnLocal(_ context.Context, _ *scenario.Counterexample, servers int) (*scenario.Result, error)
}

// InRealTime is the Runner on loopback, for a test that has no children and a lock that takes only addresses.
type InRealTime struct{ *Check }

// Search implements Runner.
func (r InRealTime) Search(ctx context.Context) (*scenario.Result, error) {
	return r.OnLoopback(ctx, search.Search{ShrinkBudget: 1})
}

// Replay implements Runner.
func (r InRealTime) Replay(ctx context.Context, saved *scenario.Counterexample) (*scenario.Result, error) {
	return r.Repeat(ctx, Repeat{Saved: saved, Times: repeatsInRealTime})
}
