package live

import (
	"cmp"
	"context"
	"fmt"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// DefaultAttempts is how often a replay follows its steps, unless it is told otherwise.
const DefaultAttempts = 3

// Replay is a counterexample that is ready to be followed on real servers.
type Replay struct {
	// Attempts is how often to follow it, each time under a new root.
	Attempts int

	script *replay.Script
}

// NewReplay finds a counterexample's recipes in the catalog.
func NewReplay(saved *scenario.Counterexample, catalog []recipes.Recipe) (*Replay, error) {
	script, err := replay.NewScript(saved, catalog)
	if err != nil {
		return nil, err
	}
	return &Replay{Attempts: DefaultAttempts, script: script}, nil
}

// Run holds each client at each step, so that the cluster follows the saved
// order, and compares every answer and event with the saved one. It returns the
// first attempt that fails, or else the first that is inconclusive, whose reason
// names the step at which reality differed.
//
// An error says that the cluster has let a connection go or refused a request,
// that a recipe has escaped the engine, or that ctx has ended. Either way the
// attempt's sessions are closed and its nodes removed.
func (p *Replay) Run(ctx context.Context, cluster *Cluster) (*scenario.Result, error) {
	if p.Attempts < 1 {
		return nil, fmt.Errorf("a replay needs at least 1 attempt, not %d", p.Attempts)
	}
	guard, err := escape.NewGuard(p.script.Config.Distinct()...)
	if err != nil {
		return nil, err
	}
	first, reproduced := map[history.Verdict]*scenario.Result{}, 0
	for range p.Attempts {
		result, err := p.attempt(ctx, cluster, guard)
		if err != nil {
			return nil, err
		}
		if result.Verdict != history.Inconclusive && result.Run.Property == p.script.Saved.Property {
			reproduced++
		}
		first[result.Verdict] = cmp.Or(first[result.Verdict], result)
	}
	result := cmp.Or(first[history.Fail], first[history.Inconclusive], first[history.Pass])
	result.Replayed, result.Attempts, result.Reproduced = scenario.Live, p.Attempts, reproduced
	return result, nil
}

func (p *Replay) attempt(ctx context.Context, cluster *Cluster, guard *escape.Guard) (*scenario.Result, error) {
	dialer, err := cluster.servers.NewArea(ctx)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	scripted := newScriptedCluster(dialer, cluster.servers.Addresses())
	defer context.AfterFunc(ctx, func() { _ = scripted.end() })() // the steps then diverge at once

	// The watchdog minds only the time spent in a recipe, not that spent waiting for a server.
	var result *scenario.Result
	escaped := guard.RunStrictly(func(watch *escape.Watch) error {
		var h harness.Harness
		h.Guard(watch)
		defer h.Close()
		result = p.script.Follow(&h, scripted)
		return nil
	})
	broken := scripted.end()
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
	defer cancel()
	_ = cluster.servers.RemoveArea(parting, dialer) // what is left goes when the cluster is closed
	if err := cmp.Or(ctx.Err(), escaped, broken); err != nil {
		return nil, err
	}
	return result, nil
}
