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

	"golang.org/x/sync/errgroup"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// MaxClients is far more than any search that ends has.
const MaxClients = 64

// Exploration is a scenario that is ready to be checked.
type Exploration struct {
	// Progress, if set, is told how many states have been seen, and how deep.
	Progress func(states int64, depth int)
	// Unreduced turns every reduction off. It is only of use for testing them.
	Unreduced bool

	cast    *stage.Cast
	allowed [faultKinds]bool
}

// New checks a scenario, and finds its recipes in the catalog. Its servers,
// timings and seeds play no part.
func New(s scenario.Scenario, catalog []recipes.Recipe) (*Exploration, error) {
	cast, err := stage.NewCast(s, catalog)
	if err != nil {
		return nil, err
	}
	if len(cast.Plan) > 0 {
		return nil, field.Errorf("plan", "an exhaustive check tries its faults at every point, so it takes no plan")
	}
	for _, kind := range cast.Allowed().Named() {
		if !slices.Contains(faultNames[:], kind) {
			return nil, field.Errorf("faults", "an exhaustive check does not model %s; it has expire, drop, outage and crash-client, "+
				"which are also how server faults reach a client", kind)
		}
	}
	e := &Exploration{cast: cast}
	for f, kind := range faultNames {
		e.allowed[f] = slices.Contains(cast.FaultKinds, kind)
	}
	return e, field.Within("clients", cast.Clients, 1, MaxClients)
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

// Run searches with no fault, then with one, and so on, first with plain
// acquires and then with all of the workload's options. So a failure comes with
// the fewest faults and, among those, the fewest changes to the tree. An error
// says that the recipe has escaped the engine, or is a fault of the checker.
func (e *Exploration) Run(ctx context.Context) (*scenario.Result, error) {
	guard, err := escape.NewGuard(e.cast.Distinct()...)
	if err != nil {
		return nil, err
	}
	c := &checker{Exploration: e, guard: guard, limits: &limits{}}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go c.limits.watch(ctx, e.cast.Timeout, e.cast.MaxMemory)
	c.assume(assumptions{})

	result := &scenario.Result{Scenario: e.cast.Scenario, Verdict: history.Pass, Explored: &scenario.Explored{Complete: -1}}
	for budget := 0; budget <= c.mostFaults(); budget++ {
		for _, level := range c.levels(budget) {
			var s *search
			s, result.Run, err = c.search(level, budget)
			s.describe(result)
			if limit, ok := errors.AsType[*limitError](err); ok {
				result.Verdict, result.Reason = history.Inconclusive, fmt.Sprintf("%v, at depth %d with %d faults", limit.error, s.depth, budget)
				return result, nil
			} else if err != nil {
				return nil, err
			} else if result.Run != nil {
				result.Verdict, result.Reason = history.Fail, ""
				return result, nil
			} else if doubt := s.doubt(budget == c.mostFaults()); doubt != "" {
				result.Verdict, result.Reason = history.Inconclusive, doubt
			}
			c.earlierStates += int64(len(s.seen))
		}
		if result.Verdict == history.Pass {
			result.Explored.Complete = budget
		}
	}
	return result, nil
}

// search starts over until its assumptions hold. It merges states while that
// raises no suspicion, which is the quick way to a proof.
func (c *checker) search(level rules, budget int) (*search, *scenario.Run, error) {
	for merging := !c.Unreduced; ; {
		s := c.newSearch(level, budget)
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
	return c.cast.MaxFaults
}

// levels are the searches under one bound on faults. The last is the whole of
// it; those before are far smaller, and find most failures.
func (c *checker) levels(budget int) (levels []rules) {
	s := &c.cast.Scenario
	r := rules{
		allowed: c.allowed, property: s.Property, unreduced: c.Unreduced,
		maxSteps: s.Rounds*s.Threads*(40+8*s.Clients*s.Threads) + 60*budget,
	}
	if slices.ContainsFunc(c.cast.Distinct(), func(r recipes.Recipe) bool { return r.Timed || r.Cancellable || r.Reentrant || r.Downgrades }) {
		levels = append(levels, r)
	}
	if r.options = true; budget > 0 && c.allowed[outage] && slices.ContainsFunc(c.cast.Distinct(), retries) {
		levels = append(levels, r)
	}
	r.strikes = maxStrikes
	return append(levels, r)
}

func retries(r recipes.Recipe) bool { return client.ProfileOf(r.Profile).Retries }

func (c *checker) isSymmetric() bool {
	return !c.assumed.Identity && !c.Unreduced && c.cast.TakesLocks()
}

// assume starts learning the clients' code afresh. Clients with one recipe share
// an automaton, unless the code has looked at something that tells them apart.
func (c *checker) assume(a assumptions) {
	a.falseCheckpoints = a.falseCheckpoints || c.Unreduced
	c.assumed, c.automata = a, nil
	for id := 1; id <= c.cast.Clients; id++ {
		if kinds := len(c.cast.Recipes); c.isSymmetric() && id > kinds {
			c.automata = append(c.automata, c.automata[(id-1)%kinds])
		} else {
			c.automata = append(c.automata, newAutomaton(c.cast, id, a))
		}
	}
}

// eachTable does some work on each client's table, side by side.
func (s *search) eachTable(work func(*table)) error {
	var group errgroup.Group
	if group.SetLimit(1); s.guard.Parallel() {
		group.SetLimit(processors(s.cast.Workers))
	}
	for _, t := range s.distinct {
		group.Go(func() error {
			return s.guarded([]*table{t}, func(*escape.Watch) error { work(t); return nil })
		})
	}
	err := group.Wait()
	if _, escaped := errors.AsType[*escape.Error](err); escaped {
		return err
	}
	found := s.assumed
	for _, t := range s.distinct {
		found.Identity, found.Stats = found.Identity || t.found.Identity, found.Stats|t.found.Stats
		found.ParentStats = found.ParentStats || t.found.ParentStats
		found.falseCheckpoints = found.falseCheckpoints || t.found.falseCheckpoints
	}
	if found != s.assumed {
		s.assume(found)
		return errAssumption
	}
	return err
}

// guarded runs work, which may run the code of the tables' clients, under the watchdog.
func (c *checker) guarded(tables []*table, work func(*escape.Watch) error) error {
	return c.guard.Run(func(watch *escape.Watch) (err error) {
		for _, t := range tables {
			t.pool.Watchdog = watch
			defer t.pool.Close()
		}
		defer func() {
			switch reason := recover().(type) {
			case nil:
			case *limitError:
				err = reason
			case unrepeatable:
				err = c.guard.Unrepeatable("a client, given the same replies,")
			default:
				panic(reason)
			}
		}()
		return work(watch)
	})
}

func (c *checker) report(states, depth int) {
	if c.Progress != nil {
		c.Progress(c.earlierStates+int64(states), depth)
	}
}

// doubt says why a search that found no failure is not a proof, or is empty.
func (s *search) doubt(isLast bool) string {
	switch {
	case s.result.overlong || slices.ContainsFunc(s.distinct, func(t *table) bool { return t.overlong }):
		return fmt.Sprintf("a client can go on past the bound of %d steps, though it does not when treated fairly; "+
			"a loop that polls needs a Checkpoint", s.maxSteps)
	case s.result.unconfirmed > 0:
		return "some behaviours looked like a failure, but were not one when played out"
	}
	var seen stage.Evidence
	for _, t := range s.distinct {
		seen |= t.evidence
	}
	if doubt := s.cast.Doubt(seen, false); doubt != "" {
		return doubt
	}
	for f, kind := range faultNames {
		if isLast && s.budget > 0 && slices.Contains(s.cast.Allowed().Named(), kind) && s.struck(fault(f)) == 0 {
			return fmt.Sprintf("the fault %s never struck", kind)
		}
	}
	return ""
}

func (s *search) struck(f fault) (moves int64) {
	for _, t := range s.distinct {
		moves += t.struck[f]
	}
	return moves
}

// describe puts what the search covered into the result.
func (s *search) describe(result *scenario.Result) {
	e := &scenario.Explored{
		States: int64(len(s.seen)), Depth: s.depth, Complete: result.Explored.Complete, StaleOverlaps: s.result.staleOverlaps,
	}
	merges, sampled := 0, map[client.DrawKind]bool{}
	for _, t := range s.distinct {
		e.ClientStates += int64(t.locals.len())
		merges += t.merges
		for kind := range t.sampled {
			sampled[kind] = true
		}
	}
	result.Struck = map[faults.Kind]int64{}
	for f, kind := range faultNames {
		if s.allowed[f] {
			e.Faults, result.Struck[kind] = append(e.Faults, kind), s.struck(fault(f))
		}
	}
	add := func(list *[]string, name string, applies bool) {
		if applies {
			*list = append(*list, name)
		}
	}
	add(&e.Reductions, "sets of client states", !s.unreduced)
	add(&e.Reductions, "merged states", s.merging)
	add(&e.Reductions, "symmetry", s.isSymmetric())
	add(&e.Reductions, "checkpoints", merges > 0)
	add(&e.Sampled, "Rand above 8 (lowest, middle, highest)", sampled[client.DrawRandom])
	add(&e.Sampled, "Now (no later, an hour later)", sampled[client.DrawClock])
	result.Explored = e
}
