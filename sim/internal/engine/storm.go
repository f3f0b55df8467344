package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
)

// A service that draws faults has storms, each one plan as a seed would draw it, with rests between them.

// rest starts the next storm once the clients have had a leader for a tick or two, and as long again as the last storm took.
func (v *Service) rest(storm time.Duration) {
	tick := v.scenario.Timing.Tick
	v.Loop.After(storm+tick+v.Loop.Within(tick), v.storm)
}

func (v *Service) storm() {
	began, tick := v.Loop.Now(), v.scenario.Timing.Tick
	in := v.arm(v.drawPlan())
	// Nothing says that real clients will ever take a step, so a fault waits only a tick for its own.
	var await func()
	await = func() {
		for i := range in.armed {
			if f := &in.armed[i]; !f.tripped {
				in.schedule(f)
			}
		}
		if in.spent() && v.ensemble.Leader() != nil {
			v.rest(v.Loop.Now() - began - tick)
		} else {
			v.Loop.After(tick/4, await)
		}
	}
	v.Loop.After(tick, await)
}

// drawPlan draws faults for the clients that have a session now.
func (v *Service) drawPlan() faults.Plan {
	timing := v.scenario.Timing
	present := slices.Sorted(maps.Keys(v.byNumber))
	session := timing.Session
	if len(present) == 0 {
		present = []int{v.opened + 1}
	} else {
		session = cmp.Or(session, v.byNumber[present[v.draws.IntN(len(present))]].timeout)
	}
	plan := faults.Draw(v.draws, v.scenario.Faults.Kinds(), faults.Shape{
		Servers: v.scenario.Servers, Clients: len(present), Rounds: 2,
		Session: timing.Granted(session), Span: timing.Tick, Sync: time.Duration(timing.SyncLimit) * timing.Tick,
	})
	for i := range plan {
		f := &plan[i]
		if f.Client != 0 {
			f.Client = present[f.Client-1]
		}
		if f.Step != nil {
			step := *f.Step // faults may share one
			step.Client = present[step.Client-1]
			if step.Call == faults.Hold {
				step.Call = faults.AnyCall
			}
			f.Step = &step
		}
	}
	return plan
}
