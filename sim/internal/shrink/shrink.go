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

type shrinker struct {
	ctx  context.Context
	play engine.Play
	best engine.Case
	size size
	// chances are those of the best run.
	chances []scenario.Choice
	// sought is the property that the search was given, and found the one that failed.
	sought, found history.Property
	// kinds are the faults that the search was allowed to draw.
	kinds    faults.Set
	budget   int64
	lastSeed int64
}

// Shrink returns the smallest failure that it finds, or else false if the failure does not come back. Its budget is counted in
// messages and not in time, so that its result is the same everywhere.
func Shrink(ctx context.Context, play engine.Play, failure engine.Case, budget int64) (engine.Case, bool) {
	return shrinkIn(ctx, stages, play, preferGraver(ctx, play, failure, budget/20), budget)
}

// preferGraver tries the seeds after a failure, and returns the gravest failure among them. One bug often
// breaks several properties, as an orphan does with the hang behind it, and which comes first is only luck.
func preferGraver(ctx context.Context, play engine.Play, failure engine.Case, budget int64) engine.Case {
	const mostSeeds = 300
	best, graver := failure, history.Properties()
	for c := failure; c.Config.Property == "" && c.Seed < failure.Seed+mostSeeds && budget > 0 && len(graver) > 0; c.Seed++ {
		result, err := play(ctx, c, engine.VerdictOnly)
		if err != nil {
			break
		}
		if v := result.Violation; v != nil && slices.Contains(graver, v.Property) {
			best, graver = c, graver[:slices.Index(graver, v.Property)]
		}
		budget -= result.Coverage.Messages
	}
	return best
}

func shrinkIn(ctx context.Context, stages []stage, play engine.Play, failure engine.Case, budget int64) (engine.Case, bool) {
	failure.Config = failure.Config.For(failure.Seed)
	result, err := play(ctx, failure, engine.WithSteps)
	if err != nil || result.Violation == nil {
		return failure, false
	}
	s := &shrinker{ctx: ctx, play: play, best: failure, kinds: failure.Config.Allowed(), lastSeed: failure.Seed}
	// A large run gets at least enough tries to be halved down to a small one.
	s.budget = max(budget, 20*result.Coverage.Messages)
	record := result.Record()
	s.size, s.chances, s.sought, s.found = sizeOf(record), result.Chances(), failure.Config.Property, record.Property

	scripted := failure.Config.Scenario
	scripted.Property, scripted.Faults, scripted.Plan = record.Property, faults.Set{faults.None}, record.Faults
	if s.best.Config, err = failure.Config.Resized(scripted); err != nil {
		return failure, false
	}
	for _, stage := range stages {
		s.budget = max(s.budget, budget/10) // the earlier stages leave the later ones a little
		for slices.ContainsFunc(stage.passes, func(p pass) bool { return p(s, stage.seeds) }) {
			continue
		}
	}
	return s.best, true
}

// size also counts the long gaps between a client's calls, which a reader must follow as if they were faults.
type size struct {
	scenario.Size
	stalls int
	// races is 1 if the plan has an overtaken-write. The leader's race is rare in practice, so any run without it counts as smaller.
	races int
}

func sizeOf(record *scenario.Run) size {
	s := size{Size: record.Size()}
	if slices.ContainsFunc(record.Faults, isRace) {
		s.races = 1
	}
	for i := range record.Steps {
		if record.Steps[i].Stall {
			s.stalls++
		}
	}
	return s
}

func smaller(a, b size) bool {
	return cmp.Or(a.races-b.races, a.Clients-b.Clients, a.Faults-b.Faults, a.stalls-b.stalls, a.Steps-b.Steps) < 0
}

func (s *shrinker) mayGoOn() bool { return s.budget > 0 && s.ctx.Err() == nil }

// try runs a changed scenario on the best seed and then on new ones, until one
// fails with a smaller counterexample.
func (s *shrinker) try(seeds int, change func(*scenario.Scenario)) bool {
	candidate := s.best.Config.Scenario
	candidate.Plan = candidate.Plan.Clone()
	change(&candidate)
	config, err := s.best.Config.Resized(candidate)
	seed := s.best.Seed
	for ; err == nil && seeds > 0 && s.mayGoOn(); seeds-- {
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
	s.best, s.size, s.chances = c, size, result.Chances()
	return true
}

func leaner(a, b *runconfig.Config) bool {
	return cmp.Or(
		cmp.Compare(a.Clients+a.Rounds+a.Threads, b.Clients+b.Rounds+b.Threads),
		cmp.Compare(a.FirstSequence, b.FirstSequence), cmp.Compare(a.FirstZxid, b.FirstZxid),
	) < 0
}
