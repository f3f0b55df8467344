package search

import (
	"context"
	"errors"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// Agent does all of one worker's playing. What it takes and gives is plain data, so it may be in another process.
type Agent interface {
	// RunSeeds ends early if it is stopped. With an error, the batch has the seeds before it.
	RunSeeds(context.Context, scenario.Span) (*Batch, error)
	// Reproduce gives a failure the smallest form that comes back. If none does, it stands as it was found.
	Reproduce(context.Context, *scenario.Finding) error
	// Fingerprint is the digest of the first seeds of the whole search, whichever shards they belong to.
	Fingerprint(context.Context) (uint64, error)
}

// local is the Agent of a Play in this process.
type local struct {
	search *Search
	play   engine.Play
}

// NewAgent is for a process that works for a search Elsewhere. It surveys the lock, and so sets the Placements.
func (s *Search) NewAgent(ctx context.Context, play engine.Play) (Agent, error) {
	s.Worker = func(work func(engine.Play) error) error { return work(play) }
	return local{s, play}, s.plan(ctx)
}

func (s *Search) withAgent(work func(Agent) error) error {
	if s.Elsewhere != nil {
		return s.Elsewhere(work)
	}
	return s.Worker(func(play engine.Play) error { return work(local{s, play}) })
}

func (a local) RunSeeds(ctx context.Context, seeds scenario.Span) (*Batch, error) {
	s, play := a.search, a.play
	b := &Batch{Tally: NewTally(s.Config)}
	for b.Runs < seeds.Runs && !b.Last && ctx.Err() == nil {
		seed, detail := seeds.Seed(b.Runs), engine.VerdictOnly
		wanted := (s.Record || s.Trace) && seed == s.span().First
		if wanted || s.Repeats == 0 { // then this is the only time that the run is played
			detail = engine.DetailFor(s.Trace)
		} else if !s.Repeatable {
			detail = engine.WithSteps
		}
		report, err := play(ctx, s.planner.Case(seed), detail)
		if errors.Is(err, engine.ErrStopped) {
			break
		} else if err != nil {
			return b, err
		}
		s.planner.Count(&b.Placements, seed, &report)
		if b.Count(&report); wanted {
			b.shown = report.Record()
		}
		for _, f := range report.Failures {
			if !b.Last && !b.has(f.ID) && !s.Known.Cover(f.ID) {
				report.Focus(f.ID)
				accepted := s.Config.Accept.Cover(f.ID)
				b.Found = append(b.Found, scenario.Finding{ID: f.ID, Seed: seed, Runs: b.Runs, Accepted: accepted, Run: report.Record()})
				b.Last = s.Config.First && !accepted
			}
		}
	}
	return b, nil
}
