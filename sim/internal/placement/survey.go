package placement

import (
	"context"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// script is a run whose faults are all fixed in advance.
type script struct {
	engine.Case
	strikes []strike
}

// strike is a kind of fault at one occurrence of a step.
type strike struct {
	step engine.Step
	// skip is how often the step comes, after the strike before, until this one.
	skip int
	kind faults.Kind
	// seed chooses its form and details.
	seed int64
}

// site is a step that a survey has found, with the places where it came.
type site struct {
	step        engine.Step
	occurrences []occurrence
}

type occurrence struct {
	in       *script
	skip     int
	onLeader bool
}

// survey is the sites that some runs have, in the order in which they first came.
type survey struct {
	sites []*site
	index map[engine.Step]*site
}

func (s *survey) has(step engine.Step) bool { return s.index[step] != nil }

// add plays a script, and notes each step that comes after its last fault. It returns the messages that this took.
func (s *survey) add(ctx context.Context, play engine.Play, in *script, forms []*form) (int64, error) {
	type seen struct {
		step     engine.Step
		onLeader bool
	}
	var steps []seen
	c := in.Case
	c.Tactic = func(shape faults.Shape) engine.Placer {
		scripted, pending := in.placer(shape, forms), len(in.strikes) > 0
		steps = nil
		return func(m *engine.Moment) (plan faults.Plan, _ bool) {
			if pending {
				plan, pending = scripted(m)
			} else {
				steps = append(steps, seen{m.Step, m.OnLeader})
			}
			return plan, true
		}
	}
	report, err := play(ctx, c, engine.VerdictOnly)
	if s.index == nil {
		s.index = map[engine.Step]*site{}
	}
	const mostOccurrences = 8 // of a step in one run
	count := map[engine.Step]int{}
	for _, at := range steps {
		if s.index[at.step] == nil {
			s.index[at.step] = &site{step: at.step}
			s.sites = append(s.sites, s.index[at.step])
		}
		if found := s.index[at.step]; count[at.step] < mostOccurrences {
			found.occurrences = append(found.occurrences, occurrence{in, count[at.step], at.onLeader})
		}
		count[at.step]++
	}
	return report.Coverage.Messages, err
}

// then is the script with one more fault, whose details go by seed.
func (o occurrence) then(step engine.Step, kind faults.Kind, seed int64) *script {
	next := &script{o.in.Case, append(slices.Clip(o.in.strikes), strike{step, o.skip, kind, seed})}
	if len(o.in.strikes) == 0 {
		next.Changes = append(slices.Clip(next.Changes), engine.Linger(seed))
	}
	return next
}

func (s *script) placer(shape faults.Shape, forms []*form) engine.Placer {
	left, passed := s.strikes, 0
	return func(m *engine.Moment) (faults.Plan, bool) {
		next := &left[0]
		if m.Step != next.step {
			return nil, true
		}
		choices := engine.FaultChoices(next.seed)
		form := pick(choices, forms, func(f *form) int {
			if f.isAlone(next.kind) && f.fits(m.Step, m.OnLeader) {
				return f.weight
			}
			return 0
		})
		if passed++; passed <= next.skip || form == nil {
			return nil, true
		}
		left, passed = left[1:], 0
		return form.at(m, shape, choices), len(left) > 0
	}
}

// surveyPaces are those of the runs without faults.
var surveyPaces = []engine.Pace{engine.ShortHolds, engine.EveryOption, engine.LongHolds, engine.EveryOption}

func (p *Planner) surveyWithoutFaults(ctx context.Context, play engine.Play) error {
	budget := int64(100_000) // messages, so that a very large scenario makes do with one run
	for i := 0; i < len(surveyPaces) && budget > 0; i++ {
		seed := int64(i + 1)
		base := engine.Case{Config: p.config.AsItStands(), Seed: seed, Changes: []scenario.Choice{surveyPaces[i].Change()}}
		messages, err := p.usual.add(ctx, play, &script{Case: base}, p.forms)
		if err != nil {
			return err
		}
		budget -= messages
	}
	return nil
}
