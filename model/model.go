// Package model checks a recipe in every interleaving, within stated bounds. It
// runs the recipe's own Go code against what a client of ZooKeeper can see.
//
// Clients affect each other only by changing the tree. So a state of the search
// is one version of the tree and, for each client, the set of all that it may
// have done on its own by then: reads, timeouts, lost connections, late events.
// The search branches only on changes, and never on the order of anything else.
package model

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// DefaultRounds is the rounds of an exhaustive check for which none are given.
const DefaultRounds = 1

// MaxClients is far more than any search that ends has.
const MaxClients = 64

// Exploration is a scenario that is ready to be checked.
type Exploration struct {
	// Progress, if set, is told how many states have been seen, and how deep.
	Progress func(states int64, depth int)
	// Unreduced turns every reduction off. It is only of use for testing them.
	Unreduced bool

	config  *runconfig.Config
	allowed [faultKinds]bool
}

// New checks a scenario, and finds its recipes in the catalog. Its servers,
// timings and seeds play no part.
func New(s scenario.Scenario, catalog []recipes.Recipe) (*Exploration, error) {
	config, err := runconfig.New(s, catalog)
	if err != nil {
		return nil, err
	}
	if len(config.Plan) > 0 {
		return nil, field.Errorf("plan", "an exhaustive check tries its faults at every point, so it takes no plan")
	}
	for _, kind := range config.Allowed().Named() {
		if !slices.Contains(faultNames[:], kind) {
			return nil, field.Errorf("faults", "an exhaustive check does not model %s; it has expire, drop, outage and crash-client, "+
				"which are also how server faults reach a client", kind)
		}
	}
	e := &Exploration{config: config}
	for f, kind := range faultNames {
		e.allowed[f] = slices.Contains(config.FaultKinds, kind)
	}
	return e, field.Within("clients", config.Clients, 1, MaxClients)
}

// checker is one run of an Exploration.
type checker struct {
	*Exploration
	guard  *escape.Guard
	limits *limits
	// automata has each client's, from 0, as learnt under assumed.
	automata []*automaton
	assumed  assumptions
	// earlierStates counts those of the searches under lower bounds.
	earlierStates int64
}

// errAssumption says that the recipe does something that a reduction cannot allow.
var errAssumption = errors.New("an assumption of the search does not hold")

// Run searches under rising bounds, so that a failure is a simple one, and has the
// fewest changes to the tree that those bounds allow. An error says that the
// recipe has escaped the engine, or is a fault of the checker.
func (e *Exploration) Run(ctx context.Context) (*scenario.Result, error) {
	guard, err := escape.NewGuard(e.config.Distinct()...)
	if err != nil {
		return nil, err
	}
	c := &checker{Exploration: e, guard: guard, limits: &limits{}}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go c.limits.watch(ctx, e.config.Timeout, e.config.MaxMemory)
	c.assume(assumptions{})

	result := &scenario.Result{Scenario: e.config.Scenario, Verdict: history.Pass, Explored: &scenario.Explored{Complete: -1}}
	for _, level := range c.levels() {
		s, run, err := c.search(level)
		s.describe(result)
		if limit, ok := errors.AsType[*limitError](err); ok {
			result.Verdict, result.Reason = history.Inconclusive, fmt.Sprintf("%v, at depth %d of the search with max-faults %d", limit.error, s.depth, s.budget)
			return result, nil
		}
		switch reason := s.inconclusiveReason(); {
		case err != nil:
			return nil, err
		case run != nil:
			result.Verdict, result.Reason, result.Run = history.Fail, "", run
			return result, nil
		case level.complete && reason != "":
			result.Verdict, result.Reason = history.Inconclusive, reason
		case level.complete && result.Verdict == history.Pass:
			result.Explored.Complete = level.budget
		}
		c.earlierStates += int64(len(s.seen))
	}
	return result, nil
}

// search starts over until its assumptions hold. It merges states while that
// raises no suspicion, which is the quick way to a proof.
func (c *checker) search(level bounds) (*search, *scenario.Run, error) {
	for merging := !c.Unreduced; ; {
		s := c.newSearch(level)
		s.merging = merging && !c.isSymmetric()
		switch run, err := s.run(); {
		case errors.Is(err, errImprecise):
			merging = false
		case !errors.Is(err, errAssumption):
			return s, run, err
		}
	}
}

func (c *checker) mostFaults() int {
	if !slices.Contains(c.allowed[:], true) {
		return 0
	}
	return c.config.MaxFaults
}

// levels are the searches, in order. Those that are not whole are far smaller,
// and find most failures: the ones with plain acquires run a fault ahead.
func (c *checker) levels() (levels []bounds) {
	s := &c.config.Scenario
	add := func(budget int, options options, complete, wanted bool) {
		r := bounds{
			allowed: c.allowed, property: s.Property, unreduced: c.Unreduced, budget: budget, options: options, complete: complete, retries: 1,
			maxSteps: s.Rounds*s.Threads*(40+8*s.Clients*s.Threads) + 60*budget,
		}
		if complete {
			r.outageFailures = maxOutageFailures
		}
		if wanted && budget <= c.mostFaults() {
			levels = append(levels, r)
		}
	}
	all := c.config.Distinct()
	hasOptions := slices.ContainsFunc(all, func(r recipes.Recipe) bool { return r.Timed || r.Cancellable || r.Reentrant || r.Downgrades })
	add(0, plain, false, hasOptions)
	add(0, timeouts, false, hasOptions)
	for budget := range c.mostFaults() + 1 {
		add(budget+1, plain, false, hasOptions)
		add(budget, cancellations, false, budget > 0 && c.allowed[outage] && slices.ContainsFunc(all, retries))
		add(budget, cancellations, true, true)
	}
	return levels
}

func retries(r recipes.Recipe) bool { return client.ProfileOf(r.Profile).Retries }

func (c *checker) isSymmetric() bool {
	return !c.assumed.Identity && !c.Unreduced && c.config.TakesLocks()
}

// assume starts learning the clients' code afresh. Clients with one recipe share
// an automaton, unless the code has looked at something that tells them apart.
func (c *checker) assume(a assumptions) {
	a.falseCheckpoints = a.falseCheckpoints || c.Unreduced
	c.assumed, c.automata = a, nil
	for id := 1; id <= c.config.Clients; id++ {
		if kinds := len(c.config.Recipes); c.isSymmetric() && id > kinds {
			c.automata = append(c.automata, c.automata[(id-1)%kinds])
		} else {
			c.automata = append(c.automata, c.newAutomaton(id))
		}
	}
}
