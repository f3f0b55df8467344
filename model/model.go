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
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// DefaultRounds is the number of rounds that an exhaustive check runs when the scenario gives none.
const DefaultRounds = 1

// MaxClients is the most clients that New accepts. No search with that many would finish.
const MaxClients = 64

// Exploration is a scenario that is ready to be checked.
type Exploration struct {
	// Progress, if set, is called with the number of states seen so far and the current depth.
	Progress func(states int64, depth int)
	// Further has a search that passes go on to higher bounds, until it has done that much work. The result's Notes
	// have those that it completes. It is work and not time, so that results repeat.
	Further int64
	// Unreduced turns every reduction off, and Without some of them. They are only of use for testing the reductions.
	Unreduced bool
	Without   []Reduction

	config  *runconfig.Config
	allowed [faultKinds]bool
	// unaudited lets a test make a reduction unsound.
	unaudited bool
}

// New checks a scenario, and finds its recipes in the catalog. Its servers,
// timings and seeds play no part.
func New(s scenario.Scenario, catalog []recipes.Recipe) (*Exploration, error) {
	s.Vary = scenario.Vary{}
	config, err := runconfig.New(s, catalog)
	if err != nil {
		return nil, err
	}
	if len(config.Plan) > 0 {
		return nil, field.Errorf("plan", "an exhaustive check tries its faults at every point, so it takes no plan")
	}
	if slices.Contains(leftToRuns, config.Property) {
		return nil, field.Errorf("property", "an exhaustive check cannot judge %s, which needs time to pass; use zksim run", config.Property)
	}
	for _, kind := range config.Allowed().Named() {
		if !slices.Contains(faultNames[:], kind) {
			return nil, field.Errorf("faults", "an exhaustive check does not model %s; it has %s, which are also how server faults reach a client",
				kind, names.JoinWithAnd(names.Strings(faultNames[1:])))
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
	// automata has one entry per client, indexed from 0. They are valid only while assumed holds.
	automata []*automaton
	assumed  assumptions
	// earlierStates counts the states of the earlier searches, which had lower bounds.
	earlierStates int64
}

// errAssumption says that the recipe did something that makes a reduction unsound, so the search must start again without it.
var errAssumption = errors.New("an assumption of the search does not hold")

// Run searches under rising bounds, so a failure that it reports is a simple one, with the fewest writes that those bounds allow. An
// error means that the recipe blocked or behaved nondeterministically outside the engine's control, or that the checker has a bug.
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
	result, err := c.run()
	if err == nil && result.Verdict == history.Pass && e.Further > 0 {
		return c.goFurther(result)
	}
	return result, err
}

func (c *checker) run() (*scenario.Result, error) {
	result := &scenario.Result{Scenario: c.config.Scenario, Verdict: history.Pass, Explored: &scenario.Explored{Complete: -1}}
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
			result.Reason = ""
			result.SetFailures(scenario.Finding{ID: run.ID, Run: run})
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

// search runs one level, and starts again whenever a reduction turns itself off. It tries merged states first, as they prove fastest.
func (c *checker) search(level bounds) (*search, *scenario.Run, error) {
	for merging := c.uses(MergedStates) && c.uses(Sets); ; {
		s := c.newSearch(level)
		s.merging = merging && !c.isSymmetric()
		run, err := s.run()
		if run == nil && err == nil && !c.unaudited {
			err = s.eachTable((*table).audit)
		}
		switch {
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

// levels lists the bounds of each search, in order. The incomplete ones are far smaller and find most failures, so the search with
// plain acquires and n+1 faults runs before the complete one with n.
func (c *checker) levels() (levels []bounds) {
	s := &c.config.Scenario
	add := func(budget int, options options, complete, wanted bool) {
		r := bounds{
			allowed: c.allowed, property: s.Property, without: c.skips(), budget: budget, options: options, complete: complete, retries: 1,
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
