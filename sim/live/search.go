package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/search"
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
	// struck counts the faults so far, and unjudged says why the first run that could not be judged could not.
	struck   scenario.Coverage
	unjudged string
}

// NewSearch checks a scenario for a local ensemble, or else for any other, and finds its recipes in the catalog.
func NewSearch(s scenario.Scenario, catalog []recipes.Recipe, local bool) (*Search, error) {
	s.First = true // a run takes seconds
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
	if s.real.Local != cluster.servers.IsLocal() || s.config.Members() != cluster.Size() {
		return nil, errors.New("the search was made for another cluster")
	}
	guard, err := escape.NewGuard(s.config.Distinct()...)
	if err != nil {
		return nil, err
	}
	if err := s.negotiate(ctx, cluster); err != nil && ctx.Err() == nil {
		return nil, err
	}
	s.planner, s.struck, s.unjudged = planner{}, scenario.Coverage{}, ""
	seeds := search.Search{Config: s.config, Workers: 1, Blind: true, Record: s.Record, Trace: s.Trace, Progress: s.Progress}
	seeds.Worker = func(work func(engine.Play) error) error {
		return guard.RunStrictly(func(watch *escape.Watch) error {
			return work(func(ctx context.Context, c engine.Case, detail engine.Detail) (engine.Report, error) {
				return s.play(ctx, &trial{cluster: cluster.servers}, watch, c, detail)
			})
		})
	}
	result, err := seeds.Run(ctx)
	if err != nil {
		return nil, err
	}
	if result.Verdict == history.Pass {
		s.unjudged = cmp.Or(s.unjudged, s.planner.doubt(result.Struck))
	}
	if s.unjudged != "" && result.Verdict != history.Fail {
		result.Verdict, result.Reason = history.Inconclusive, s.unjudged
	}
	if result.Run != nil {
		result.Run.Seed = nil // it does not repeat a run in real time
	}
	for _, f := range result.Failures {
		f.Run.Seed = nil
	}
	result.Real, result.Digest, result.Spans = &s.real, 0, nil
	return result, nil
}

// negotiate finds out what session the servers grant, since the faults' lengths go by that.
func (s *Search) negotiate(ctx context.Context, cluster *Cluster) error {
	timing := &s.config.Timing
	asked := cmp.Or(timing.Session, defaultSession)
	if timing.MinSession != 0 {
		asked = max(asked, 2*timing.Tick) // the servers may grant one that expires without a fault
	}
	if cluster.servers.IsLocal() {
		timing.Session = timing.Granted(asked)
	} else {
		granted, err := cluster.servers.Grant(ctx, asked)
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

// play counts a run even if it cannot be judged.
func (s *Search) play(ctx context.Context, t *trial, watch *escape.Watch, c engine.Case, detail engine.Detail) (engine.Report, error) {
	report, err := t.attempt(ctx, watch, c, detail, func() faults.Plan { return s.planner.next(t, s.struck.Struck) })
	engine.CountStruck(&s.struck, report.Faults)
	if unclear, ok := errors.AsType[engine.UnjudgedError](err); ok {
		s.unjudged, err = cmp.Or(s.unjudged, fmt.Sprintf("seed %d cannot be judged: %v", c.Seed, unclear)), nil
	} else if ctx.Err() != nil {
		err = engine.ErrStopped
	}
	return report, err
}
