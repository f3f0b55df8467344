// Package unmodified checks unmodified lock code. Each client is a guest on the simulated
// network: real goroutines that speak ZooKeeper's protocol, under a workload of ours.
package unmodified

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/remote"
	"github.com/zksim/zksim/sim/internal/shrink"
)

// Endpoint is one client's way to the servers.
type Endpoint struct {
	Servers        []string
	SessionTimeout time.Duration
	// Dial is nil if the addresses are real ones.
	Dial zk.Dialer

	ring  []ensemble.ID
	limit int
}

// Connect starts a go-zookeeper connection that does the same from the same seed.
func (e Endpoint) Connect() (*zk.Conn, <-chan zk.Event) {
	return remote.Connect(e.ring, e.SessionTimeout, e.limit, e.Dial, nil)
}

// Check is a search for failures of one lock.
type Check struct {
	Scenario scenario.Scenario
	// Recipe has the lock's name and promises, and Others are recipes that the scenario names too.
	Recipe recipes.Recipe
	Others []recipes.Recipe
	// Build makes one client. It may block.
	Build func(Endpoint) (Built, error)

	// roomy is set once some reply has been too long for a small buffer.
	roomy bool
}

// go-zookeeper's buffer for replies would cost more than all else in a run, so it starts small.
const smallPacket = 2 << 10

func (c *Check) packetLimit() int {
	if c.roomy {
		return 0
	}
	return smallPacket
}

func (c *Check) newConfig(s scenario.Scenario) (*runconfig.Config, error) {
	c.Recipe.Profile, c.Recipe.New = recipes.Go, newLock
	config, err := runconfig.New(s, append([]recipes.Recipe{c.Recipe}, c.Others...))
	switch {
	case err != nil:
		return nil, err
	case config.Threads > 1:
		return nil, fmt.Errorf("a client has one Locker, and so one thread, not %d", config.Threads)
	case !config.TakesLocks():
		return nil, fmt.Errorf("the workload %s takes no lock", config.Workload)
	default:
		return config, nil
	}
}

// player plays one seed on a run.
type player func(r *engine.Run, config *runconfig.Config, seed int64, detail engine.Detail) (*visit, engine.Report, error)

// probe plays one client with no faults, to see what the lock offers and what session it asks for.
func (c *Check) probe(play player) (*runconfig.Config, error) {
	if _, err := c.newConfig(c.Scenario); err != nil {
		return nil, err
	}
	s := c.Scenario
	s.Recipes, s.Clients, s.Rounds, s.Faults, s.Plan, s.Property = s.Recipes[:1], 1, 1, faults.Set{faults.None}, nil, ""
	if s.Timing.Session == 0 {
		s.Timing.Session = 4*s.Timing.Tick + 7*time.Millisecond // one that no lock would choose
	}
	config, err := c.newConfig(s)
	if err != nil {
		return nil, err
	}
	v, report, err := play(&engine.Run{}, config, s.Seed, engine.VerdictOnly)
	if err != nil {
		return nil, err
	}
	switch {
	case !v.wrote && report.Holds > 0:
		return nil, errors.New("the lock is taken, but never writes to the servers that it is given")
	case v.refused && report.Violation != nil:
		return nil, errors.New("the lock needs what the simulated servers do not have, such as a login, an ACL or a TTL: " + report.Violation.Summary)
	}
	_, limited := v.guests[0].built.Locker.(contextLocker)
	c.Recipe.Timed, c.Recipe.Cancellable = limited, limited
	if v.granted != 0 && v.granted != s.Timing.Granted(s.Timing.Session) {
		c.Scenario.Timing.Session = v.granted
	}
	return c.newConfig(c.Scenario)
}

const (
	// repeats is how often a failure is played again, since Go's scheduler is not ours.
	repeats = 20
	// shrinkBudget is about a second's work, in messages.
	shrinkBudget = 600_000
)

func (c *Check) search(ctx context.Context, play player) (*scenario.Result, error) {
	config, err := c.probe(play)
	if err != nil {
		return nil, err
	}
	r, tally := &engine.Run{}, engine.NewTally(config)
	var report engine.Report
	for tally.Runs < config.Seeds && !tally.Failed && ctx.Err() == nil {
		if _, report, err = play(r, config, config.Seed+tally.Runs, engine.VerdictOnly); err != nil {
			return nil, err
		}
		tally.Count(r, &report)
	}
	result := tally.Result(config)
	if result.Verdict != history.Fail {
		return result, nil
	}

	// The failure stands, though with no story, even if it never comes again.
	result.Run = r.Record(&report)
	if err := reproduce(ctx, play, r, shrink.Specimen{Config: config, Seed: result.FailedSeed}, result); err != nil {
		return nil, err
	}
	return result, nil
}

// reproduce shrinks a failure and plays it again, and gives the result the smallest form of it that repeats.
func reproduce(ctx context.Context, play player, r *engine.Run, found shrink.Specimen, result *scenario.Result) error {
	result.Attempts = repeats
	small := shrink.Shrink(ctx, r, found, shrinkBudget, func(config *runconfig.Config, seed int64, detail engine.Detail) (engine.Report, error) {
		_, report, err := play(r, config, seed, detail)
		return report, err
	})
	for _, specimen := range []shrink.Specimen{small, found} {
		for range repeats {
			_, report, err := play(r, specimen.Config, specimen.Seed, engine.WithSteps)
			if err != nil {
				return err
			}
			if report.Violation != nil {
				result.Reproduced++
				result.Run = r.Record(&report)
				result.Run.Shrunk = specimen != found
			}
		}
		if result.Reproduced > 0 {
			break
		}
	}
	return nil
}
