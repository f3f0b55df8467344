// Package sim runs a scenario on a simulated ZooKeeper ensemble. A run is a
// function of its seed: one thread, virtual time, and one source of choices.
package sim

import (
	"cmp"
	"context"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/search"
)

// Options say what a search tells its caller.
type Options struct {
	// Progress, if set, is told how many more runs have ended. It is called by one goroutine at a time.
	Progress func(runs int64)
	// Found, if set, is given each failure as soon as it is shrunk. With it comes a
	// result that so far has only its scenario and its shard. Found is never called beside Progress.
	Found func(*scenario.Result, scenario.Finding)
	// Record asks for the first run even if none fails, and Trace for every message of it.
	Record, Trace bool
	// KeepWhole reports a failure as it was found, and not shrunk.
	KeepWhole bool
}

// Simulation is a scenario that is ready to run.
type Simulation struct {
	Options
	// Known are failures that the caller has from another search. They are left out.
	Known scenario.FailureIDs
	// Thorough makes even a short search inconclusive unless holders that may stand together did.
	Thorough bool
	// EveryPair runs more than the scenario's Seeds if it takes more to try every pair of faults, which a MaxFaults of 2 asks for.
	EveryPair bool

	config *runconfig.Config
	flaw   ensemble.Flaw
	shard  scenario.Shard
}

// New checks a scenario, and finds its recipes in the catalog.
func New(s scenario.Scenario, catalog []recipes.Recipe) (*Simulation, error) {
	config, err := runconfig.New(s, catalog)
	return &Simulation{config: config}, cmp.Or(err, checkLength(&s), checkCrowd(&s))
}

// checkCrowd bounds a run's time. Every waiter pings through every hold, and lists every other waiter, as it would on real servers.
func checkCrowd(s *scenario.Scenario) error {
	const mostClients, mostContenders, mostWaits = 1000, 3000, 20_000_000
	contenders := int64(s.Clients) * int64(s.Threads)
	switch {
	case s.Clients > mostClients:
		return field.Errorf("clients", "a search takes at most %d, since the time of a run grows with their square", mostClients)
	case contenders > mostContenders:
		return field.Errorf("threads", "a search takes at most %d in all, and this is %d", mostContenders, contenders)
	case contenders*contenders*int64(s.Rounds) > mostWaits:
		return field.Errorf("rounds", "a search with %d contenders takes at most %d; use more seeds instead", contenders, mostWaits/(contenders*contenders))
	}
	return nil
}

// checkLength bounds a run's memory, of which each hold takes a few kilobytes until the end.
func checkLength(s *scenario.Scenario) error {
	const mostHolds = 1_000_000
	if holds := int64(s.Clients) * int64(s.Threads) * int64(s.Rounds); holds > mostHolds {
		return field.Errorf("rounds", "clients, threads and rounds multiply to %d, and the limit is %d; use more seeds instead", holds, mostHolds)
	}
	return nil
}

// Restrict makes the search run one shard of its seeds, and gives its result a Part for [Merge].
func (s *Simulation) Restrict(shard scenario.Shard) error {
	if err := shard.Check(); err != nil {
		return field.In("shard", err)
	}
	if shard.Of(&s.config.Scenario).Runs == 0 {
		return field.Errorf("shard", "%v has none of the seeds %d to %d; use more seeds or fewer shards",
			shard, s.config.Seed, s.config.Seed+s.config.Seeds-1)
	}
	s.shard = shard
	return nil
}

// Runs is how many seeds the search has to run.
func (s *Simulation) Runs() int64 { return s.shard.Of(&s.config.Scenario).Runs }

// Search runs the scenario's seeds in order, and reports each distinct failure. The scenario's Duration or First may end it early.
// What the seeds give does not depend on the number of workers. An error is an
// [*EscapeError], or else a fault of the simulator.
func (s *Simulation) Search(ctx context.Context) (*scenario.Result, error) {
	guard, err := newGuard(ctx, s.config, s.flaw, min(repeatFirst, 1+s.config.Seeds/repeatEvery))
	if err != nil {
		return nil, err
	}
	seeds := search.Search{
		Config: s.config, Shard: s.shard, Worker: guard.worker, Workers: guard.Workers(s.config.Processors()), Batch: 32,
		Repeatable: true, Repeats: 1, Record: s.Record, Trace: s.Trace, Thorough: s.Thorough, Progress: s.Progress, Known: s.Known,
		EveryPair: s.EveryPair,
	}
	if s.Found != nil {
		sofar := &scenario.Result{Scenario: s.config.Scenario}
		if s.shard.Count > 0 {
			sofar.Part = &scenario.Part{Shard: s.shard}
		}
		seeds.Found = func(f scenario.Finding) {
			if f.Reproduced == f.Attempts { // any other ends the search with an error
				s.Found(sofar, withoutRate(f))
			}
		}
	}
	if !s.KeepWhole {
		seeds.ShrinkBudget = 400
	}
	result, err := seeds.Run(ctx)
	if err != nil {
		return nil, err
	}
	for _, f := range result.Failures {
		if f.Reproduced < f.Attempts {
			return nil, guard.unrepeatable(f.Seed)
		}
	}
	result.SetFailures(xslices.Map(result.Failures, withoutRate)...)
	return result, nil
}

// withoutRate drops the count of repeats, since a recipe's failure always repeats.
func withoutRate(f scenario.Finding) scenario.Finding {
	f.Attempts, f.Reproduced = 0, 0
	return f
}
