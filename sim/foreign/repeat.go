package foreign

import (
	"cmp"
	"context"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

// A failure is played this often by default. On real servers a repeat may take many seconds, and have them to itself.
const (
	DefaultRepeats     = 20
	DefaultRealRepeats = unmodified.RealRepeats
)

// Repeats says how to play a failure again.
type Repeats struct {
	// Times is how often, or 0 for the default.
	Times int
	// Local, unless it is 0, is how many real servers to start on loopback, in place of the simulated ones.
	Local int
}

// Count is Times, or its default.
func (r Repeats) Count() int {
	if r.Local > 0 {
		return cmp.Or(r.Times, DefaultRealRepeats)
	}
	return cmp.Or(r.Times, DefaultRepeats)
}

// Repeat gives the code a saved failure's faults again and again, and counts how often the failure comes back.
// Of the scenario it uses Workers, Accept and Out. It may return a result with an error, if real servers could not be stopped.
func (t *Test) Repeat(ctx context.Context, s scenario.Scenario, saved *scenario.Counterexample, r Repeats) (result *scenario.Result, err error) {
	err = r.onServers(ctx, &saved.Scenario, func(cluster engine.Cluster) (err error) {
		result, err = t.repeat(ctx, s, saved, r, cluster)
		return err
	})
	return result, err
}

// Confirm repeats each of a search's failures that is not accepted on real servers, and sets its OnReal.
func (t *Test) Confirm(ctx context.Context, result *scenario.Result, r Repeats) error {
	return r.onServers(ctx, &result.Scenario, func(cluster engine.Cluster) (err error) {
		for i := 0; i < len(result.Failures) && err == nil; i++ {
			if f := &result.Failures[i]; !f.Accepted {
				f.OnReal, err = t.repeat(ctx, result.Scenario, &f.Run.Counterexample, r, cluster)
			}
		}
		return err
	})
}

func (t *Test) repeat(ctx context.Context, s scenario.Scenario, saved *scenario.Counterexample, r Repeats, cluster engine.Cluster) (*scenario.Result, error) {
	return t.unlessExited(t.check(s).Repeat(ctx, unmodified.Repeat{Saved: saved, Times: r.Count(), Cluster: cluster, Trace: t.Trace, Progress: t.Progress}))
}

// onServers gives work the real servers, or nil for simulated ones.
func (r Repeats) onServers(ctx context.Context, s *scenario.Scenario, work func(engine.Cluster) error) error {
	if r.Local == 0 {
		return work(nil)
	}
	return unmodified.OnLocal(ctx, r.Local, s, work)
}
