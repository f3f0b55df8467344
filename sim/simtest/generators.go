package simtest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"pgregory.net/rapid"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// seedsPerCase makes rapid's 100 cases as many runs as a search from the command line.
const seedsPerCase = 100

// Scenarios generates scenarios for a recipe: a size, and the first of 100 seeds.
// It panics if the options allow none.
func Scenarios(recipe recipes.Recipe, opts ...Option) *rapid.Generator[scenario.Scenario] {
	all, err := sizes(recipe, opts)
	if err != nil {
		panic("simtest: " + err.Error())
	}
	return scenarios(all)
}

// sizes applies the options to each size, and keeps those that they suit: a plan
// may name a fourth client. The command line's size is first, as rapid favours that end.
func sizes(recipe recipes.Recipe, opts []Option) (all []setup, err error) {
	for _, servers := range []int{3, 3, 3, 3, 1, 5} {
		for _, clients := range []int{3, 2, 4} {
			for _, rounds := range []int{2, 1, 3} {
				s := newSetup(recipe)
				s.Servers, s.Clients, s.Rounds, s.Seeds = servers, clients, rounds, seedsPerCase
				if unsuited := s.resolve(opts); unsuited != nil {
					err = unsuited
				} else {
					s.MaxFaults = 1 // a case is too short for pairs
					all = append(all, s)
				}
			}
		}
	}
	if len(all) == 0 {
		return nil, err
	}
	return all, nil
}

// resolve applies the options, checks the scenario, and fills in what it leaves to its recipe.
func (s *setup) resolve(opts []Option) error {
	if err := s.apply(opts); err != nil {
		return err
	}
	if s.forLocker != "" {
		return fmt.Errorf("the option %s is for a Locker, not for a recipe", s.forLocker)
	}
	s.Vary.Clients = false // rapid draws them, and plans that name them
	config, err := runconfig.New(s.Scenario, s.catalog)
	if err == nil {
		s.Scenario = config.Scenario
	}
	return err
}

func scenarios(all []setup) *rapid.Generator[scenario.Scenario] {
	return rapid.Custom(func(t *rapid.T) scenario.Scenario {
		s := rapid.SampledFrom(all).Draw(t, "size").Scenario
		// rapid favours small numbers, and cases that began at such seeds would repeat each other.
		high, low := rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "seed")
		s.Seed = int64(rand.NewPCG(high, low).Uint64() >> 32)
		return s
	})
}

// Plans generates fault plans that suit a scenario, from the kinds that it allows.
// To run one, set it as the scenario's Plan, and its Faults to [faults.None].
func Plans(s scenario.Scenario) *rapid.Generator[faults.Plan] {
	kinds := s.Allowed().Kinds()
	if len(kinds) == 0 {
		return rapid.Just[faults.Plan](nil)
	}
	// Unless the scenario fixes them, each seed has timings of its own. These are typical.
	tick, rounds := s.Timing.Tick, s.Rounds*s.Threads
	round := cmp.Or(s.Timing.Hold, 50*time.Millisecond)
	shape := faults.Shape{
		Servers: s.Members(), Sites: s.Sites.Len(), Clients: s.Clients, Rounds: rounds,
		Session: s.Timing.Granted(cmp.Or(s.Timing.Session, 3*tick)),
		Sync:    time.Duration(s.Timing.SyncLimit) * tick,
		Span:    time.Duration(min(float64(rounds*s.Clients)*float64(round), float64(time.Hour))),
	}
	return rapid.Custom(func(t *rapid.T) faults.Plan { return faults.Draw(source{t}, kinds, shape) })
}

// source is a faults.Source that rapid records and shrinks.
type source struct{ t *rapid.T }

func (s source) Int64N(n int64) int64 { return rapid.Int64Range(0, n-1).Draw(s.t, "choice") }
