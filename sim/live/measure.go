package live

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// LeftOut refuses a fault that a normalized scenario names and that cannot be injected, and returns those that "all" goes without.
func LeftOut(s scenario.Scenario, local bool) ([]faults.Kind, error) {
	return restrict(&runconfig.Config{Scenario: s, FaultKinds: s.Allowed().Kinds()}, local)
}

// WarmUp keeps a local ensemble busy until Java has compiled what a lock's calls go through.
func (c *Cluster) WarmUp(ctx context.Context) error {
	if c.local == nil {
		return nil
	}
	area, err := c.newArea(ctx)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, address := range c.addresses {
		group.Go(func() error { return exercise(ctx, area, address, 600/c.Size()) })
	}
	return group.Wait()
}

func exercise(ctx context.Context, area zkraw.Dialer, address string, rounds int) error {
	conn, err := area.Dial(ctx, address, jute.Hello{Timeout: time.Minute})
	if err != nil {
		return err
	}
	defer endSession(conn)
	node := "/" + conn.Session.String()
	calls := []znode.Request{
		{Op: znode.Create, Path: node}, {Op: znode.GetChildren, Path: "/"},
		{Op: znode.GetData, Path: node, Watch: true}, {Op: znode.Delete, Path: node, Version: znode.AnyVersion},
	}
	for i := 0; i < rounds*len(calls) && err == nil && ctx.Err() == nil; i++ {
		_, err = conn.Do(calls[i%len(calls)])
	}
	return err
}

// Measure plays one run of package sweep's, for which alone it is exported.
func (c *Cluster) Measure(ctx context.Context, config *runconfig.Config, seed int64, meter *engine.Meter) (report engine.Report, err error) {
	guard, err := escape.NewGuard(config.Distinct()...)
	if err != nil {
		return report, err
	}
	bare := *config
	bare.Bandwidth = 0
	if c.local == nil || config.Network.Delay < time.Millisecond/10 {
		bare.Network = scenario.Latency{} // the real one takes that long already
	}
	if c.local == nil {
		bare.Sites = scenario.Sites{}
		if granted, err := c.grant(ctx, config.Timing.Session); err != nil {
			return report, err
		} else if granted != config.Timing.Session {
			return report, fmt.Errorf("the cluster grants sessions of %v in place of %v; set timing.session", granted, config.Timing.Session)
		}
	}
	var measured engine.Report
	if err := guard.Run(func(watch *escape.Watch) (err error) {
		t := &trial{cluster: c, run: engine.Run{RealTime: true, Meter: meter}}
		t.run.Prepare(&bare, seed, engine.WithSteps)
		measured, _, err = t.attempt(ctx, watch, bare.Plan)
		return err
	}); err != nil {
		return report, err
	}
	return measured, nil
}
