// Package shrink looks for a smaller run with the same failure. It edits the failing run's own
// choices and keeps the rest, so that most of the runs that it tries still fail.
package shrink

import (
	"context"
	"strings"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/sim/internal/engine"
)

type shrinker struct {
	ctx  context.Context
	play engine.Play
	best *failure
	// sought is the property that the search was given, and kinds are the faults that it was allowed to draw.
	sought history.Property
	kinds  []faults.Kind
	left   cost
	// tried has the key of each candidate that has been played.
	tried map[string]bool
	// draws counts the new seeds and roles that have been used.
	draws int
}

// cost is counted in runs and messages, and not in time, so that the result is the same everywhere.
type cost struct{ runs, messages int64 }

func (a cost) plus(b cost) cost  { return cost{a.runs + b.runs, a.messages + b.messages} }
func (a cost) minus(b cost) cost { return cost{a.runs - b.runs, a.messages - b.messages} }

// messagesPerRun is several times what a run of the default size sends. It keeps the shrinking of very large runs short.
const messagesPerRun = 2000

// Shrink returns the smallest case that it finds with the same failure ID, or else false if the failure does not come back.
// It spends about so many runs at most.
func Shrink(ctx context.Context, found engine.Case, runs int64, play engine.Play) (engine.Case, bool) {
	return shrinkBy(ctx, allStages, found, runs, play)
}

func shrinkBy(ctx context.Context, stages stages, found engine.Case, runs int64, play engine.Play) (engine.Case, bool) {
	found.Config = found.Config.For(found.Seed)
	report, err := play(ctx, found, engine.WithSteps)
	if err != nil || report.Violation == nil {
		return found, false
	}
	s := &shrinker{ctx: ctx, play: play.Focused(report.ID), sought: found.Config.Property, kinds: found.Config.Allowed().Kinds(), tried: map[string]bool{}}
	// A large run gets at least enough tries to be halved down to a small one.
	budget := cost{runs - 1, max(runs*messagesPerRun, 20*report.Coverage.Messages)}
	reserve := cost{budget.runs / 10, budget.messages / 10} // for the last stage
	s.left = budget.minus(reserve)

	record := report.Record()
	scripted := found.Config.Scenario
	scripted.Property, scripted.Faults, scripted.Plan = record.Property, faults.Set{faults.None}, record.Faults.Clone()
	if found.Config, err = found.Config.Resized(scripted); err != nil {
		return found, false
	}
	s.best = s.describe(found, &report, record.Faults).measureStory()
	s.applyAll(stages.edits)
	// The redraws take many runs, so they are repeated only after a gain that matters.
	for before := (*failure)(nil); before == nil || s.best.size.compareMain(before.size) < 0; {
		before = s.best
		for _, r := range stages.redraws {
			s.applyRedraw(r, stages.edits)
		}
	}
	s.left = s.left.plus(reserve)
	s.applyAll(stages.last)
	return s.best.Case, true
}

// applyAll repeats each pass for as long as it helps, and then all of them, until none does.
func (s *shrinker) applyAll(passes []pass) {
	for before := (*failure)(nil); before != s.best; {
		before = s.best
		for _, p := range passes {
			for s.improve(p(s)) {
				continue
			}
		}
	}
}

// applyRedraw spends a redraw's runs, and goes through the edits again whenever it helps.
func (s *shrinker) applyRedraw(r redraw, edits []pass) {
	for left := r.runs(s.best.size); left > 0; s.applyAll(edits) {
		unspent := s.left.runs
		if !s.improve(s.redraw(r.of(s), left)) {
			return
		}
		left -= unspent - s.left.runs
	}
}

func (s *shrinker) mayGoOn() bool {
	return s.left.runs > 0 && s.left.messages > 0 && s.ctx.Err() == nil
}

// improve adopts the first candidate that gives a smaller failure, and reports whether there was one.
func (s *shrinker) improve(candidates []candidate) bool {
	for i := 0; i < len(candidates) && s.mayGoOn(); i++ {
		key := candidates[i].key()
		if s.tried[key] {
			continue
		}
		s.tried[key] = true
		if smaller := s.try(candidates[i]); smaller != nil {
			s.best = smaller
			return true
		}
	}
	return false
}

// try plays a candidate, and returns its failure if that is smaller than the best.
// If it fails although some of its faults did not strike, it is played again without them.
func (s *shrinker) try(c candidate) *failure {
	for {
		next, valid := c.asCase(s.best.Config)
		if !valid {
			return nil
		}
		report, err := s.play(s.ctx, next, engine.WithSteps)
		s.left = s.left.minus(cost{1, report.Coverage.Messages})
		if err != nil || report.Violation == nil {
			return nil
		}
		struck := report.Struck()
		f := s.describe(next, &report, struck)
		if f.size.compareMain(s.best.size) > 0 || !f.measureStory().size.less(s.best.size) {
			return nil
		}
		if len(struck) == len(c.Plan) {
			return f
		}
		c.Plan = struck
	}
}

func (s *shrinker) describe(c engine.Case, report *engine.Report, plan faults.Plan) *failure {
	record := report.Record()
	record.Faults = plan
	f := &failure{Case: c, size: sizeOf(record), steps: record.Steps, chances: report.Chances(), rounds: report.Rounds()}
	parties := map[string]bool{}
	for _, i := range report.Violation.Events {
		if client, _, _ := strings.Cut(record.History[i].Process, "."); client != "" {
			parties[client] = true
		}
	}
	f.parties = len(parties)
	if _, gravest, _ := report.Verdict(s.sought); gravest != nil && gravest.Property != record.Property {
		f.size.outranked = 1
	}
	return f
}
