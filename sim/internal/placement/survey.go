package placement

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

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
	// recurs is set unless it comes only before a run's first hold.
	recurs bool
}

// needsOptions reports whether the step comes only when the workload uses the lock's options, such as a limit.
func (s *site) needsOptions() bool { return s.step.During == engine.GivingUp || s.step.Shared }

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

// sighting is a step that has come in a run.
type sighting struct {
	step     engine.Step
	onLeader bool
}

// observe plays a script, and returns each step that comes after its last fault, and how many messages the run took.
func (p *Planner) observe(ctx context.Context, play engine.Play, in *script) (steps []sighting, messages int64, err error) {
	c := in.Case
	c.Exploratory, c.Tactic = true, func(shape faults.Shape) engine.Placer {
		scripted, pending := in.placer(shape, p.forms), len(in.strikes) > 0
		steps = nil
		return func(m *engine.Moment) (plan faults.Plan, _ bool) {
			if pending {
				plan, pending = scripted(m)
			} else {
				steps = append(steps, sighting{m.Step, m.OnLeader})
			}
			return plan, true
		}
	}
	report, err := play(ctx, c, engine.VerdictOnly)
	return steps, report.Coverage.Messages, err
}

func (s *survey) add(in *script, steps []sighting) {
	if s.index == nil {
		s.index = map[engine.Step]*site{}
	}
	const mostOccurrences = 8 // of a step in one run
	count, held := map[engine.Step]int{}, false
	for _, at := range steps {
		if s.index[at.step] == nil {
			s.index[at.step] = &site{step: at.step}
			s.sites = append(s.sites, s.index[at.step])
		}
		found := s.index[at.step]
		held = held || at.step.During == engine.Holding
		if found.recurs = found.recurs || held; count[at.step] < mostOccurrences {
			found.occurrences = append(found.occurrences, occurrence{in, count[at.step], at.onLeader})
		}
		count[at.step]++
	}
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
		if passed++; passed <= next.skip {
			return nil, true
		}
		choices := engine.FaultChoices(next.seed)
		form := pick(choices, forms, func(f *form) int {
			if f.isAlone(next.kind) && f.fits(m.Step, m.OnLeader) {
				return f.weight
			}
			return 0
		})
		if form == nil {
			return nil, true
		}
		left, passed = left[1:], 0
		return form.at(m, shape, choices), len(left) > 0
	}
}

// surveyPaces are those of the runs without faults.
var surveyPaces = []engine.Pace{engine.ShortHolds, engine.EveryOption, engine.LongHolds, engine.EveryOption}

func (p *Planner) surveyWithoutFaults(ctx context.Context, play engine.Play, atOnce bool) error {
	const enough = 100_000 // messages, so that a very large scenario makes do with one run
	var runs errgroup.Group
	scripts, steps := make([]script, len(surveyPaces)), make([][]sighting, len(surveyPaces))
	for i, spent := 0, int64(0); i < len(surveyPaces) && spent < enough; i++ {
		scripts[i].Case = engine.Case{Config: p.config.AsItStands(), Seed: int64(i + 1), Changes: []scenario.Choice{surveyPaces[i].Change()}}
		if atOnce {
			runs.Go(func() (err error) {
				steps[i], _, err = p.observe(ctx, play, &scripts[i])
				return err
			})
			continue
		}
		seen, messages, err := p.observe(ctx, play, &scripts[i])
		if err != nil {
			return err
		}
		steps[i], spent = seen, spent+messages
	}
	err := runs.Wait()
	for i := range scripts {
		p.usual.add(&scripts[i], steps[i])
	}
	return err
}
