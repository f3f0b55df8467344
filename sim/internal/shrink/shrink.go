// Package shrink looks for a smaller run with the same failure. It edits the failing run's own
// choices and keeps the rest, so that most of the runs that it tries still fail.
package shrink

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/sim/internal/engine"
)

type shrinker struct {
	ctx   context.Context
	plays []engine.Play
	best  *failure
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
// It spends about so many runs at most. Given several plays, it uses them at once, and comes to the same result.
func Shrink(ctx context.Context, found engine.Case, runs int64, plays ...engine.Play) (engine.Case, bool) {
	return shrinkBy(ctx, allStages, found, runs, plays)
}

func shrinkBy(ctx context.Context, stages stages, found engine.Case, runs int64, plays []engine.Play) (engine.Case, bool) {
	found.Config = found.Config.For(found.Seed)
	report, err := plays[0](ctx, found, engine.WithSteps)
	if err != nil || report.Violation == nil {
		return found, false
	}
	s := &shrinker{ctx: ctx, sought: found.Config.Property, kinds: found.Config.Allowed().Kinds(), tried: map[string]bool{}}
	for _, play := range plays {
		s.plays = append(s.plays, play.Focused(report.ID))
	}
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

// trial is one candidate, and what has come of it.
type trial struct {
	candidate
	key string
	// smaller is nil unless the candidate has led to a smaller failure than the best.
	smaller *failure
	spent   cost
}

// improve adopts the first candidate that gives a smaller failure, and reports whether there was one.
// Those after it count as never played, so the result does not depend on how many are played at once.
func (s *shrinker) improve(candidates []candidate) bool {
	if !s.mayGoOn() {
		return false
	}
	var batch []*trial
	for _, c := range candidates {
		if key := c.key(); !s.tried[key] && !slices.ContainsFunc(batch, func(t *trial) bool { return t.key == key }) {
			batch = append(batch, &trial{candidate: c, key: key})
		}
	}
	for trials := range slices.Chunk(batch, len(s.plays)) {
		var others sync.WaitGroup
		for i, t := range trials[1:] {
			others.Go(func() { s.try(s.plays[i+1], t) })
		}
		s.try(s.plays[0], trials[0])
		others.Wait()
		for _, t := range trials {
			s.tried[t.key], s.left = true, s.left.minus(t.spent)
			if t.smaller != nil {
				s.best = t.smaller
			}
			if t.smaller != nil || !s.mayGoOn() {
				return t.smaller != nil
			}
		}
	}
	return false
}

// try plays a candidate. If it fails although some of its faults did not strike, it is played again without them.
func (s *shrinker) try(play engine.Play, t *trial) {
	for c := t.candidate; ; {
		next, valid := c.asCase(s.best.Config)
		if !valid {
			return
		}
		report, err := play(s.ctx, next, engine.WithSteps)
		t.spent = t.spent.plus(cost{1, report.Coverage.Messages})
		if err != nil || report.Violation == nil {
			return
		}
		struck := report.Struck()
		f := s.describe(next, &report, struck)
		if f.size.compareMain(s.best.size) > 0 || !f.measureStory().size.less(s.best.size) {
			return
		}
		if len(struck) == len(c.Plan) {
			t.smaller = f
			return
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
