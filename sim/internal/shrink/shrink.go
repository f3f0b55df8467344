// Package shrink looks for a smaller run that fails the same property.
package shrink

import (
	"cmp"
	"context"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// A smaller scenario seldom fails on the same seed, so it gets this many.
const seedsPerCandidate = 300

type shrinker struct {
	ctx  context.Context
	play engine.Play
	best engine.Case
	size size
	// sought is the property that the search was given, and found the one that failed.
	sought, found history.Property
	// kinds are the faults that the search was allowed to draw.
	kinds    faults.Set
	budget   int64
	lastSeed int64
}

// Shrink returns the smallest failure that it finds. Its budget is counted in
// messages and not in time, so that its result is the same everywhere.
func Shrink(ctx context.Context, play engine.Play, failure engine.Case, budget int64) engine.Case {
	result, err := play(ctx, failure, engine.WithSteps)
	if err != nil || result.Violation == nil {
		return failure
	}
	s := &shrinker{ctx: ctx, play: play, best: failure, kinds: failure.Config.Allowed(), lastSeed: failure.Seed}
	// A large run gets at least enough tries to be halved down to a small one.
	s.budget = max(budget, 20*result.Coverage.Messages)
	record := result.Record()
	s.size, s.sought, s.found = sizeOf(record), failure.Config.Property, record.Property

	scripted := failure.Config.Scenario
	scripted.Property, scripted.Faults, scripted.Plan = record.Property, faults.Set{faults.None}, record.Faults
	if s.best.Config, err = failure.Config.Resized(scripted); err != nil {
		return failure
	}
	for _, seeds := range []int{1, 20, seedsPerCandidate} {
		for s.halve(seeds) || s.dropFault(seeds) || s.dropClient(seeds) || s.dropRound(seeds) {
			continue
		}
	}
	for s.redraw() {
		for s.dropFault(20) || s.dropClient(20) {
			continue
		}
	}
	s.shorten()
	return s.best
}

// size also counts the long gaps between a client's calls, which a reader must follow as if they were faults.
type size struct {
	scenario.Size
	stalls int
}

func sizeOf(record *scenario.Run) size {
	s := size{Size: record.Size()}
	for i := range record.Steps {
		if record.Steps[i].Stall {
			s.stalls++
		}
	}
	return s
}

func smaller(a, b size) bool {
	return cmp.Or(a.Clients-b.Clients, a.Faults-b.Faults, a.stalls-b.stalls, a.Steps-b.Steps) < 0
}

// try runs a changed scenario on the best seed and then on new ones, until one
// fails with a smaller counterexample.
func (s *shrinker) try(seeds int, change func(*scenario.Scenario)) bool {
	candidate := s.best.Config.Scenario
	candidate.Plan = candidate.Plan.Clone()
	change(&candidate)
	config, err := s.best.Config.Resized(candidate)
	seed := s.best.Seed
	for ; err == nil && seeds > 0 && s.budget > 0 && s.ctx.Err() == nil; seeds-- {
		if c := (engine.Case{Config: config, Seed: seed}); s.adoptIfSmaller(c) {
			return true
		}
		s.lastSeed = (s.lastSeed + 1) % scenario.MaxSeed
		seed = s.lastSeed
	}
	return false
}

// failsAlike is false of a run that also has a graver failure, since that is the one that its history would show.
func (s *shrinker) failsAlike(result *engine.Report) bool {
	if result.Violation == nil {
		return false
	}
	_, gravest, _ := result.Verdict(s.sought)
	return gravest.Property == s.found
}

// adoptIfSmaller plays a case. If it fails, the faults that struck are scripted, and that is kept if it still fails and is smaller.
func (s *shrinker) adoptIfSmaller(c engine.Case) bool {
	result, err := s.play(s.ctx, c, engine.VerdictOnly)
	// A run of one server sends few messages, and is not that much cheaper.
	s.budget -= max(result.Coverage.Messages, 400)
	if err != nil || !s.failsAlike(&result) {
		return false
	}
	scripted := c.Config.Scenario
	scripted.Faults, scripted.Plan = faults.Set{faults.None}, result.Struck()
	if c.Config, err = c.Config.Resized(scripted); err != nil {
		return false
	}
	result, err = s.play(s.ctx, c, engine.WithSteps)
	s.budget -= 2 * result.Coverage.Messages
	if err != nil || !s.failsAlike(&result) {
		return false
	}
	size := sizeOf(result.Record())
	if !smaller(size, s.size) && (size != s.size || !leaner(c.Config, s.best.Config)) {
		return false
	}
	s.best, s.size = c, size
	return true
}

func leaner(a, b *runconfig.Config) bool {
	return a.Clients+a.Rounds+a.Threads < b.Clients+b.Rounds+b.Threads
}

// halve takes large scenarios down quickly.
func (s *shrinker) halve(seeds int) bool {
	now := s.best.Config
	return now.Clients > 4 && s.try(seeds, func(c *scenario.Scenario) { keepClients(c, max(now.Clients/8, 3)) }) ||
		now.Clients > 4 && s.try(seeds, func(c *scenario.Scenario) { keepClients(c, now.Clients/2) }) ||
		now.Rounds > 3 && s.try(seeds, func(c *scenario.Scenario) { c.Rounds = 2 }) ||
		now.Rounds > 3 && s.try(seeds, func(c *scenario.Scenario) { c.Rounds /= 2 }) ||
		now.Threads > 1 && s.try(seeds, func(c *scenario.Scenario) { c.Threads /= 2 })
}

func (s *shrinker) dropFault(seeds int) bool {
	for i := range slices.Backward(s.best.Config.Plan) {
		if s.try(seeds, func(c *scenario.Scenario) { c.Plan = slices.Delete(c.Plan, i, i+1) }) {
			return true
		}
	}
	return false
}

func (s *shrinker) dropClient(seeds int) bool {
	return s.try(seeds, func(c *scenario.Scenario) { keepClients(c, c.Clients-1) })
}

func (s *shrinker) dropRound(seeds int) bool {
	return s.try(seeds, func(c *scenario.Scenario) { c.Rounds-- })
}

// redraw searches afresh at a smaller size, since other faults may do with less.
func (s *shrinker) redraw() bool {
	draw := func(clients int) func(*scenario.Scenario) {
		return func(c *scenario.Scenario) { c.Clients, c.Plan, c.Faults = clients, nil, s.kinds }
	}
	now := s.best.Config
	return len(now.Plan) > 0 && s.try(seedsPerCandidate, draw(now.Clients-1)) ||
		len(now.Plan) > 1 && s.try(4*seedsPerCandidate, draw(now.Clients))
}

// shorten tries other timings, and anchors the faults to earlier steps.
func (s *shrinker) shorten() {
	earlier := func(c *scenario.Scenario) {
		for _, f := range c.Plan {
			if f.Step != nil {
				f.Step.Nth = max(f.Step.Nth-1, 1)
			}
		}
	}
	for s.try(seedsPerCandidate, func(*scenario.Scenario) {}) || len(s.best.Config.Plan) > 0 && s.try(seedsPerCandidate, earlier) {
		continue
	}
}

// keepClients cuts a scenario down to n clients. Those that the plan names take
// the lowest numbers, if they run the same recipe.
func keepClients(c *scenario.Scenario, n int) {
	c.Clients = n
	if len(c.Recipes) > 1 {
		return
	}
	var named []int
	renumber := func(id int) int {
		if id != 0 && !slices.Contains(named, id) {
			named = append(named, id)
		}
		return min(slices.Index(named, id)+1, n)
	}
	for i := range c.Plan {
		f := &c.Plan[i]
		f.Client = renumber(f.Client)
		if f.Step != nil {
			f.Step.Client = renumber(f.Step.Client)
		}
	}
}
