package unmodified

import (
	"context"
	"errors"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/realzk"
)

// RealRepeats is how often a failure is played on real servers by default. Each repeat may take many seconds.
const RealRepeats = 5

// OnLocal starts so many real servers on loopback for work, with the scenario's observers and timing, and stops them after it.
func OnLocal(ctx context.Context, servers int, s *scenario.Scenario, work func(engine.Cluster) error) error {
	timing := s.Timing
	_, timing.MaxSession = znode.SessionLimits(timing.Tick, timing.MinSession, timing.MaxSession) // as the simulated ones grant
	cluster, err := realzk.Local(ctx, servers, s.Observers, timing)
	if err != nil {
		return err
	}
	return errors.Join(work(cluster), cluster.Close())
}

// RepeatOnLocal is Repeat on so many real servers.
func (c *Check) RepeatOnLocal(ctx context.Context, saved *scenario.Counterexample, servers int) (result *scenario.Result, err error) {
	err = OnLocal(ctx, servers, &saved.Scenario, func(cluster engine.Cluster) (err error) {
		result, err = c.Repeat(ctx, Repeat{Saved: saved, Times: RealRepeats, Cluster: cluster})
		return err
	})
	return result, err
}
