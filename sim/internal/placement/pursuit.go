package placement

import (
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// pursuit chooses the faults of one run from what that run shows. It aims one fault at each client, since faults
// that strike the same client often hide each other. It strikes a client again mainly if its recovery looks suspect.
type pursuit struct {
	*Planner
	shape   faults.Shape
	choices *choice.Stream
	aims    []aim
	victims []*victim
}

// aim is a step of the survey to strike at, once it has come skip times.
type aim struct {
	step engine.Step
	skip int
	form *form
}

// victim is a client that has been struck.
type victim struct {
	client, strikes int
	next            sequel
	// count belongs to the sequel.
	count int
}

// sequel is what awaits a victim.
type sequel uint8

const (
	// undecided lasts until it comes to a step that is new or suspect. A fault that has no such effect gets no sequel.
	undecided sequel = iota
	spared
	// inRecovery is a fault at the last of count such steps.
	inRecovery
	// inNextHold is a fault while it works with the lock that it has gone on to get.
	inNextHold
	// flapping is a drop at each of its next count calls, which uses up a lock's retries.
	flapping
)

const (
	aimsPerRun = 4 // not all of them come
	// mostStrikes is how often one client is struck, unless it is flapping.
	mostStrikes = 3
)

// pursue gives a seed's case its aims.
func (p *Planner) pursue(c *engine.Case) {
	choices := engine.FaultChoices(c.Seed)
	aims := make([]aim, 0, aimsPerRun)
	for range aimsPerRun {
		form := pick(choices, p.forms, func(f *form) int { return f.weight })
		at := p.siteFor(form, choices)
		if at == nil {
			continue
		}
		if len(aims) == 0 && at.needsOptions() {
			c.Changes = []scenario.Choice{engine.EveryOption.Change()}
		}
		// Half as far into the run as in the survey, since this run may have fewer of the step.
		aims = append(aims, aim{at.step, choice.Pick(choices, at.occurrences...).skip / 2, form})
	}
	c.Tactic = func(shape faults.Shape) engine.Placer {
		return (&pursuit{Planner: p, shape: shape, choices: new(*choices), aims: slices.Clone(aims)}).place
	}
}

// siteFor chooses one of the usual sites in proportion to its appeal to a form, or returns nil if none has any.
func (p *Planner) siteFor(f *form, choices *choice.Stream) *site {
	totals := p.appeals[f]
	drawn := int(choices.Int64N(int64(totals[len(totals)-1])))
	if i, _ := slices.BinarySearch(totals, drawn+1); i < len(totals) {
		return p.usual.sites[i]
	}
	return nil
}

// place is an engine.Placer.
func (u *pursuit) place(m *engine.Moment) (faults.Plan, bool) {
	var form *form
	i := slices.IndexFunc(u.victims, func(v *victim) bool { return v.client == m.Anchor.Client })
	switch {
	case i >= 0:
		form = u.followUp(u.victims[i], m)
	case u.usual.has(m.Step):
		form = u.aimedAt(m)
	case u.choices.Chance(4): // a rare race, or its recovery from a fault that was meant for another client
		form = u.anyForm(m)
	}
	if form == nil {
		return nil, true
	}
	if i < 0 {
		i, u.victims = len(u.victims), append(u.victims, &victim{client: m.Anchor.Client})
	}
	if v := u.victims[i]; v.next != flapping {
		if v.strikes, v.next = v.strikes+1, undecided; v.strikes == mostStrikes {
			v.next = spared
		}
	}
	return form.at(m, u.shape, u.choices), true
}

func (u *pursuit) aimedAt(m *engine.Moment) *form {
	for i := range u.aims {
		if a := &u.aims[i]; a.step == m.Step {
			if a.skip--; a.skip < 0 && a.form.fits(m.Step, m.OnLeader) {
				form := a.form
				u.aims = slices.Delete(u.aims, i, i+1)
				return form
			}
		}
	}
	return nil
}

// followUp returns the form of a further fault, if a victim is to have one at this moment.
func (u *pursuit) followUp(v *victim, m *engine.Moment) *form {
	telling := func() bool { return !u.usual.has(m.Step) || m.Suspect() }
	if v.next == undecided && telling() {
		u.decide(v, m.Suspect())
	}
	switch {
	case v.next == inRecovery && telling():
		if v.count--; v.count > 0 {
			return nil
		}
		if u.drop != nil && u.choices.Chance(40) { // it keeps the session, and so what the first fault has left in it
			return u.drop
		}
		return u.anyForm(m)
	case v.next == inNextHold && isAtWork(m.Step):
		return u.anyForm(m)
	case v.next == flapping && v.count > 0 && m.Connected && m.Phase == faults.Before && m.Op != znode.NoOp:
		v.count--
		return u.drop
	default:
		return nil
	}
}

func (u *pursuit) decide(v *victim, suspect bool) {
	percent := 20
	if suspect {
		percent = 55
	}
	switch again := u.choices.Chance(percent); {
	case again && u.choices.Chance(10):
		v.next, v.count = flapping, choice.Pick(u.choices, 3, 5, 12)
	case again:
		v.next, v.count = inRecovery, 1+int(u.choices.Int64N(choice.Pick[int64](u.choices, 3, 6, 12)))
	case u.choices.Chance(25):
		v.next = inNextHold
	default:
		v.next = spared
	}
}

// anyForm prefers those that are at their most harmful at this step.
func (u *pursuit) anyForm(m *engine.Moment) *form {
	return pick(u.choices, u.forms, func(f *form) int {
		switch {
		case !f.fits(m.Step, m.OnLeader):
			return 0
		case f.favours != nil && f.favours(m.Step):
			return 3 * f.weight
		default:
			return f.weight
		}
	})
}
