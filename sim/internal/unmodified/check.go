// Package unmodified checks Go locks as they are. Each client is real goroutines that speak
// ZooKeeper's protocol on the simulated network, and are driven by a workload of ours.
package unmodified

import (
	"context"
	"errors"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/goruntime"
	"github.com/zksim/zksim/sim/internal/search"
)

// Host is another process, in which the clients live.
type Host interface {
	// Lag is how long in all it has been slow so far, up to this moment.
	Lag() time.Duration
	// Busy reports whether more work would only slow it.
	Busy() bool
	// Err is not nil once it is of no more use.
	Err() error
	// FaultyCall says which call may be why a lone client gets nowhere, or is empty.
	FaultyCall() string
	// AwaitClosed waits until every client is closed, and fails if one cannot be.
	AwaitClosed(context.Context) error
}

// Check is a search for failures of one lock.
type Check struct {
	Scenario scenario.Scenario
	// Recipe has the lock's name and promises, and Others are recipes that the scenario names too.
	Recipe recipes.Recipe
	Others []recipes.Recipe
	// EveryPair is as for a search.Search.
	EveryPair bool
	// Shard and Known are likewise.
	Shard scenario.Shard
	Known scenario.FailureIDs
	// Election says that Build makes candidates in an election, and not Lockers.
	Election bool
	// SharedLock has a client's threads all use the Locker of the first.
	SharedLock bool
	// Host is nil if the clients live in this process.
	Host Host
	// Build makes the lock of one thread of a client. It may block.
	Build func(Endpoint) (Built, error)

	// largePackets is set once some reply has been too long for a small buffer.
	largePackets bool
}

func (c *Check) newConfig(s scenario.Scenario) (*runconfig.Config, error) {
	if r := &c.Recipe; c.Election {
		if r.Workload = workload.Election.Name; r.Permits > 1 || r.Reentrant || r.Fair || r.NoHerd || r.NoOverruns {
			return nil, errors.New("an election has one leader, and makes none of a lock's other promises")
		}
	}
	config, err := runconfig.New(s, append([]recipes.Recipe{runconfig.StandIn(c.Recipe)}, c.Others...))
	switch {
	case err != nil:
		return nil, err
	case config.Threads > 1 && c.Election:
		return nil, field.Errorf("threads", "a candidate has one thread, not %d", config.Threads)
	case c.Election && config.Workload != workload.Election.Name:
		return nil, field.Errorf("workload", "%s is for a lock, and not for an election", config.Workload)
	case !config.Spec().HasHolds:
		return nil, field.Errorf("workload", "%s takes no lock", config.Workload)
	default:
		return config, nil
	}
}

// player is an engine.Play that also returns what the run has learnt about the lock.
type player func(context.Context, engine.Case, engine.Detail) (*run, engine.Report, error)

func (play player) report(ctx context.Context, c engine.Case, detail engine.Detail) (engine.Report, error) {
	_, report, err := play(ctx, c, detail)
	return report, err
}

// probe plays one client with no faults, to see what the lock offers and what session it asks for.
func (c *Check) probe(ctx context.Context, play player) (*runconfig.Config, error) {
	c.Recipe.Timed = true // until the probe has shown otherwise, so that the property deadline may be asked for
	c.Scenario.Vary.Threads = false
	_, err := c.newConfig(c.Scenario)
	if c.Recipe.Timed = false; err != nil {
		return nil, err
	}
	s := c.Scenario
	s.Recipes, s.Clients, s.Rounds, s.Faults, s.Plan, s.Property = s.Recipes[:1], 1, 1, faults.Set{faults.None}, nil, ""
	if s.Vary = (scenario.Vary{}); s.Timing.Session == 0 {
		s.Timing.Session = 4*s.Timing.Tick + 7*time.Millisecond // one that no lock would choose
	}
	config, err := c.newConfig(s)
	if err != nil {
		return nil, err
	}
	alone := engine.Case{Config: config, Seed: s.Seed, Exploratory: true}
	r, report, err := play(ctx, alone, engine.VerdictOnly)
	if err != nil {
		return nil, err
	}
	switch {
	case config.Threads > 1 && (r.engine.RealTime || !goruntime.IsPatched()):
		return nil, field.Errorf("threads", "a client of unmodified code has one thread, not %d, unless it is Go in virtual time with the patch", config.Threads)
	case r.strayDial.Load() != nil && (!r.wrote || report.Violation != nil):
		return nil, &Unusable{"the lock dials " + *r.strayDial.Load() + ", and a run lets it reach only the servers that it is given"}
	case report.Unreachable:
		return nil, &Unusable{"with no fault and no rival, the client never gets a session; is its timeout in the right unit?"}
	case r.engine.RealTime && c.Scenario.Property == history.LateNotice:
		return nil, &Unusable{"late-notice compares clocks, and so is checked only in virtual time"}
	case !r.wrote && report.Holds > 0 && c.Election:
		return nil, &Unusable{"the candidate leads, but never writes to the servers that it is given"}
	case !r.wrote && report.Holds > 0:
		return nil, &Unusable{"the lock is taken, but never writes to the servers that it is given"}
	case r.threads[0].flag != nil && !c.Election && !r.saidYes && report.Violation == nil:
		return nil, &Unusable{"the lock is taken, but never says that it is held" + c.faultyCall()}
	case r.refused && report.Violation != nil:
		return nil, &Unusable{"the lock needs what the simulated servers do not have, such as SASL: " + report.Violation.Summary}
	case c.Host != nil && r.trouble != "":
		return nil, &Unusable{"with no fault and no rival, " + r.trouble}
	case c.Host != nil:
		if err := c.Host.AwaitClosed(ctx); err != nil {
			return nil, &Unusable{"with no fault and no rival, " + err.Error()}
		}
	}
	locker := r.threads[0].built.Locker // the next run dismantles this one
	if report.Violation == nil && !r.engine.RealTime {
		if _, again, err := play(ctx, alone, engine.VerdictOnly); err != nil {
			return nil, err
		} else if again.Violation != nil {
			return nil, &Unusable{"a run that has passed fails when it is played again (" + again.Violation.Summary + "), so the lock keeps something from one run to the next, " +
				"as in a package's variable or a sync.Once. Each run has new servers and an empty tree"}
		}
	}
	_, timed := offered[timedLocker](locker, "TryLock")
	_, c.Recipe.Cancellable = offered[contextLocker](locker, "LockContext")
	c.Recipe.Timed = timed || c.Recipe.Cancellable
	c.Recipe.Cancellable = c.Recipe.Cancellable || c.Election // a follower may resign
	if r.granted != 0 && r.granted != s.Timing.Granted(s.Timing.Session) {
		c.Scenario.Timing.Session = r.granted
	}
	return c.newConfig(c.Scenario)
}

// faultyCall is a clause that says which call of a lone client is to blame, or is empty.
func (c *Check) faultyCall() string {
	if c.Host != nil {
		if call := c.Host.FaultyCall(); call != "" {
			return ": " + call
		}
	}
	return ""
}

// search probes the lock, and then runs a search in which worker gives each goroutine its player.
func (c *Check) search(ctx context.Context, s search.Search, worker func(func(player) error) error) (_ *scenario.Result, err error) {
	var config *runconfig.Config
	if err := worker(func(play player) error {
		config, err = c.probe(ctx, play)
		return err
	}); err != nil {
		return nil, err
	}
	s.Config, s.EveryPair, s.Shard, s.Known = config, c.EveryPair, c.Shard, c.Known
	s.Worker = func(work func(engine.Play) error) error {
		return worker(func(play player) error { return work(play.report) })
	}
	return s.Run(ctx)
}

// Unusable says that a lock cannot be tested at all.
type Unusable struct{ reason string }

func (e *Unusable) Error() string { return e.reason }
