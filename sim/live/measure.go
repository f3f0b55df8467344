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
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/meter"
	"github.com/zksim/zksim/sim/internal/realzk"
)

// LeftOut refuses a fault that a normalized scenario names and that cannot be injected, and returns those that "all" goes without.
func LeftOut(s scenario.Scenario, local bool) ([]faults.Kind, error) {
	return restrict(&runconfig.Config{Scenario: s, FaultKinds: s.Allowed().Kinds()}, local)
}

// WarmUp gives a local ensemble the leader that a simulated one has, and keeps it busy until Java has compiled what a lock's calls go through.
func (c *Cluster) WarmUp(ctx context.Context) error {
	if !c.servers.IsLocal() {
		return nil
	}
	if err := c.servers.ElectLast(ctx); err != nil {
		return err
	}
	area, err := c.servers.NewArea(ctx)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, address := range c.servers.Addresses() {
		group.Go(func() error { return exercise(ctx, area, address, 600/c.Size()) })
	}
	return group.Wait()
}

func exercise(ctx context.Context, area zkraw.Dialer, address string, rounds int) error {
	conn, err := area.Dial(ctx, address, jute.Hello{Timeout: time.Minute})
	if err != nil {
		return err
	}
	defer realzk.EndSession(conn)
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

// Measure plays one run of a sweep on the cluster. An error is the cluster's, or a recipe's escape.
func (c *Cluster) Measure(ctx context.Context, s scenario.Scenario, catalog []recipes.Recipe, seed int64, length scenario.Measurement) (scenario.Readings, error) {
	config, err := runconfig.New(s, catalog)
	if err != nil {
		return scenario.Readings{}, err
	}
	config.Bandwidth = 0
	if !c.servers.IsLocal() || config.Network.Delay < time.Millisecond/10 {
		config.Network = scenario.Latency{} // the real one takes that long already
	}
	if !c.servers.IsLocal() {
		config.Sites = scenario.Sites{}
		if granted, err := c.servers.Grant(ctx, config.Timing.Session); err != nil {
			return scenario.Readings{}, err
		} else if granted != config.Timing.Session {
			return scenario.Readings{}, fmt.Errorf("the cluster grants sessions of %v in place of %v; set timing.session", granted, config.Timing.Session)
		}
	}
	t, report := &trial{cluster: c.servers}, engine.Report{}
	m := meter.Attach(&t.run, length)
	guard, err := escape.NewGuard(config.Distinct()...)
	if err == nil {
		err = guard.Run(func(watch *escape.Watch) (err error) {
			report, err = t.attempt(ctx, watch, engine.Case{Config: config, Seed: seed}, engine.WithSteps, func() faults.Plan { return config.Plan })
			return err
		})
	}
	if err != nil {
		return scenario.Readings{}, err
	}
	return m.Readings(&report), nil
}
