package service

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
)

// A service that draws faults has bursts, each one plan as a seed would draw it, with rests between them.

// rest starts the next burst once the clients have had a leader for a tick or two, and as long again as the last burst took.
func (s *Service) rest(burst time.Duration) {
	tick := s.scenario.Timing.Tick
	s.Loop.After(burst+tick+s.Loop.Within(tick), s.burst)
}

func (s *Service) burst() {
	began, tick := s.Loop.Now(), s.scenario.Timing.Tick
	armed := s.Inject(s.drawPlan())
	// Nothing says that real clients will ever take a step, so a fault waits only a tick for its own.
	var await func()
	await = func() {
		over := true
		for _, f := range armed {
			s.Trigger(f)
			over = over && f.Over()
		}
		if over && s.ensemble.Leader() != nil {
			s.rest(s.Loop.Now() - began - tick)
		} else {
			s.Loop.After(tick/4, await)
		}
	}
	s.Loop.After(tick, await)
}

// drawPlan draws faults for the clients that have a session now.
func (s *Service) drawPlan() faults.Plan {
	timing := s.scenario.Timing
	present := slices.Sorted(maps.Keys(s.byNumber))
	session := timing.Session
	if len(present) == 0 {
		present = []int{s.opened + 1}
	} else {
		session = cmp.Or(session, s.byNumber[present[s.draws.Int64N(int64(len(present)))]].Timeout)
	}
	plan := faults.Draw(&s.draws, s.scenario.Faults.Kinds(), faults.Shape{
		Servers: s.scenario.Servers, Clients: len(present), Rounds: 2,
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
