package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/director"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/stage"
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

	cast    *stage.Cast
	real    scenario.Real
	planner planner
}

// NewSearch checks a scenario for a local ensemble, or else for any other, and finds its recipes in the catalog.
func NewSearch(s scenario.Scenario, catalog []recipes.Recipe, local bool) (*Search, error) {
	cast, err := stage.NewCast(s, catalog)
	if err != nil {
		return nil, err
	}
	leftOut, err := restrict(cast, local)
	return &Search{cast: cast, real: scenario.Real{Local: local, LeftOut: leftOut}}, err
}

// Run plays the seeds in order until one fails, on a cluster of the kind and size
// that NewSearch was told. An error is the cluster's, or a recipe's escape.
func (s *Search) Run(ctx context.Context, cluster *Cluster) (*scenario.Result, error) {
	if s.real.Local != (cluster.local != nil) || s.cast.Servers != cluster.Size() {
		return nil, errors.New("the search was made for another cluster")
	}
	guard, err := escape.NewGuard(s.cast.Distinct()...)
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
	tally, err := engine.NewTally(s.cast), s.negotiate(ctx, cluster)
	s.planner = planner{}
	var shown *scenario.Run
	var doubt string
	for err == nil && tally.Runs < s.cast.Seeds && !tally.Failed {
		var record *scenario.Run
		record, err = s.runSeed(ctx, cluster, watch, tally)
		if unclear, ok := errors.AsType[unjudged](err); ok {
			doubt, err = cmp.Or(doubt, fmt.Sprintf("seed %d cannot be judged: %v", s.cast.Seed+tally.Runs-1, unclear)), nil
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
	result := tally.Result(s.cast)
	if result.Verdict == history.Pass {
		doubt = cmp.Or(doubt, s.planner.doubt(tally.Struck))
	}
	if result.Run, result.Real, result.Digest = shown, &s.real, 0; doubt != "" && !tally.Failed {
		result.Verdict, result.Reason = history.Inconclusive, doubt
	}
	return result, nil
}

// negotiate finds out what session the servers grant, since the faults' lengths go by that.
func (s *Search) negotiate(ctx context.Context, cluster *Cluster) error {
	timing := &s.cast.Timing
	asked := cmp.Or(timing.Session, defaultSession)
	if cluster.local != nil {
		timing.Session = timing.Granted(asked)
	} else {
		conn, err := cluster.admin.dialAny(ctx, asked)
		if err != nil {
			return err
		}
		endSession(conn)
		if timing.Session = conn.Timeout; timing.Granted(conn.Timeout) != conn.Timeout {
			timing.Tick = min(max(conn.Timeout/2, 50*time.Millisecond), time.Minute) // its real one is not known
		}
	}
	return nil
}

// runSeed plays the next seed, and counts it, even if it cannot be judged.
func (s *Search) runSeed(ctx context.Context, cluster *Cluster, watch *escape.Watch, tally *engine.Tally) (*scenario.Run, error) {
	t := &trial{cluster: cluster, run: engine.Run{RealTime: true}}
	t.run.Stage.Guard(watch)
	defer t.run.Stage.Close()
	t.run.Prepare(s.cast, s.cast.Seed+tally.Runs, engine.DetailFor(s.Trace))
	if err := t.clearStage(ctx); err != nil {
		return nil, err
	}
	if err := t.play(ctx, s.planner.next(t, tally.Struck)); err != nil {
		return nil, err
	}
	_ = cluster.admin.remove(ctx, t.area.Root) // Close tries again, and says if it cannot

	var judge stage.Stage
	judge.Guard(watch)
	defer judge.Close()
	report, record, err := t.judge(ctx, &judge)
	if _, unclear := errors.AsType[unjudged](err); unclear && t.turnedAway > 0 && cluster.local == nil {
		err = unjudged{fmt.Errorf("the servers turned %d connections away, as they do beyond maxClientCnxns, which is 60 by default", t.turnedAway)}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	tally.Count(&t.run, &report)
	return record, err
}

// clearStage waits for the last run's faults to wear off, and makes an area for this one.
func (t *trial) clearStage(ctx context.Context) (err error) {
	if local := t.cluster.local; local != nil {
		if err := local.AwaitServing(ctx); err != nil {
			return err
		}
	}
	if t.area, err = t.cluster.newArea(ctx); err != nil {
		return err
	}
	return t.cluster.admin.create(ctx, t.area.Root+sentinels)
}

// unjudged is why a run neither passes nor fails.
type unjudged struct{ error }

// judge plays the run again on a stage, with the cluster's own order woven in. That
// gives the properties all that they have in the simulator, and checks each real
// answer against the simulator's tree.
func (t *trial) judge(ctx context.Context, s *stage.Stage) (engine.Report, *scenario.Run, error) {
	var unseen engine.Report
	unseen.Coverage.Runs = 1
	t.run.Count(&unseen.Coverage)
	order, err := t.journal.explain(ctx)
	if err != nil {
		return unseen, nil, unjudged{err}
	}
	seen := t.run.Record(&engine.Report{})
	d := director.New(t.run.Cast, s, &director.Replica{})
	if err := d.Follow(weave(seen.Steps, order, t.overAt, t.overZxid)...); err != nil {
		return unseen, nil, unjudged{err}
	}
	// A slow machine must not pass for a hang or an orphan, so the clients get to run on.
	finished := s.Finished()
	if finished && s.Tidy() {
		s.Conclude()
	} else {
		err = d.Settle()
	}
	report := t.run.Report(s)
	switch {
	case report.Violation != nil:
	case err != nil:
		return report, nil, unjudged{err}
	case !finished:
		return report, nil, unjudged{errors.New("the clients got stuck on the cluster, but the same steps lead on in the simulator")}
	}
	record := s.Run(&report.Outcome)
	record.Faults, record.Trace = seen.Faults, seen.Trace
	return report, record, nil
}
