package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// DefaultRuns gives each kind of fault a run of its own, and leaves a few to chance.
const DefaultRuns = 10

// defaultSession is the timeout to ask for, unless the scenario has one. It outlasts
// a missed ping and the second for which go-zookeeper rests when no server will have it.
const defaultSession = 1600 * time.Millisecond

// Search is a scenario that is ready to run on real servers. Each seed is one run.
type Search struct {
	// Progress, if set, is told how many more runs have ended.
	Progress func(runs int64)
	// Record asks for the first run even if none fails, and Trace for every message between its clients and the servers.
	Record, Trace bool

	config  *runconfig.Config
	real    scenario.Real
	planner planner
}

// NewSearch checks a scenario for a local ensemble, or else for any other, and finds its recipes in the catalog.
func NewSearch(s scenario.Scenario, catalog []recipes.Recipe, local bool) (*Search, error) {
	config, err := runconfig.New(s, catalog)
	if err != nil {
		return nil, err
	}
	leftOut, err := restrict(config, local)
	return &Search{config: config, real: scenario.Real{Local: local, LeftOut: leftOut}}, err
}

// Run plays the seeds in order until one fails, on a cluster of the kind and size
// that NewSearch was told. An error is the cluster's, or a recipe's escape.
func (s *Search) Run(ctx context.Context, cluster *Cluster) (*scenario.Result, error) {
	if s.real.Local != (cluster.local != nil) || s.config.Servers != cluster.Size() {
		return nil, errors.New("the search was made for another cluster")
	}
	guard, err := escape.NewGuard(s.config.Distinct()...)
	if err != nil {
		return nil, err
	}
	var result *scenario.Result
	if err := guard.RunStrictly(func(watch *escape.Watch) (err error) {
		result, err = s.search(ctx, cluster, watch)
		return err
	}); err != nil {
		return nil, err
	}
	return result, nil
}

func (s *Search) search(ctx context.Context, cluster *Cluster, watch *escape.Watch) (*scenario.Result, error) {
	tally, err := engine.NewTally(s.config), s.negotiate(ctx, cluster)
	s.planner = planner{}
	var shown *scenario.Run
	var doubt string
	for err == nil && tally.Runs < s.config.Seeds && !tally.Failed {
		var record *scenario.Run
		record, err = s.runSeed(ctx, cluster, watch, tally)
		if unclear, ok := errors.AsType[unjudged](err); ok {
			doubt, err = cmp.Or(doubt, fmt.Sprintf("seed %d cannot be judged: %v", s.config.Seed+tally.Runs-1, unclear)), nil
		}
		if tally.Failed || shown == nil && (s.Record || s.Trace) {
			shown = record
		}
		if s.Progress != nil {
			s.Progress(1)
		}
	}
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	result := tally.Result(s.config)
	if result.Verdict == history.Pass {
		doubt = cmp.Or(doubt, s.planner.doubt(tally.Struck))
	}
	result.Run, result.Real, result.Digest = shown, &s.real, 0
	if doubt != "" && !tally.Failed {
		result.Verdict, result.Reason = history.Inconclusive, doubt
	}
	return result, nil
}

// negotiate finds out what session the servers grant, since the faults' lengths go by that.
func (s *Search) negotiate(ctx context.Context, cluster *Cluster) error {
	timing := &s.config.Timing
	asked := cmp.Or(timing.Session, defaultSession)
	if timing.MinSession != 0 {
		asked = max(asked, 2*timing.Tick) // the servers may grant one that expires without a fault
	}
	if cluster.local != nil {
		timing.Session = timing.Granted(asked)
	} else {
		granted, err := cluster.grant(ctx, asked)
		if err != nil {
			return err
		}
		timing.Session = granted
		if timing.Granted(granted) != granted {
			timing.Tick = min(max(granted/2, 50*time.Millisecond), time.Minute) // its real one is not known
		}
	}
	return nil
}

// runSeed plays the next seed, and counts it, even if it cannot be judged.
func (s *Search) runSeed(ctx context.Context, cluster *Cluster, watch *escape.Watch, tally *engine.Tally) (*scenario.Run, error) {
	t := &trial{cluster: cluster, run: engine.Run{RealTime: true}}
	t.run.Prepare(s.config, s.config.Seed+tally.Runs, engine.DetailFor(s.Trace))
	report, record, err := t.attempt(ctx, watch, s.planner.next(t, tally.Struck))
	if _, unclear := errors.AsType[unjudged](err); err == nil || unclear {
		tally.Count(&t.run, &report)
	}
	return record, err
}
