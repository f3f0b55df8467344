package engine

import (
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/event"
)

// RealClients says how to play a run in real time whose clients have threads of their own, on a machine that may be busy.
type RealClients struct {
	// Grain is about how long such a client takes over a call. Nothing much shorter can be aimed at.
	Grain time.Duration
	// FaultTime is how long the run goes on choosing faults, and the longest that one of them lasts.
	FaultTime time.Duration
	// LongHold is the length of an occasional hold, in which a waiter's own timeout may run out.
	LongHold time.Duration
	// GivesUp is asked whether to end a run whose clients seem to hang, or to have left a node for good.
	// It is told how long they have gone without progress.
	GivesUp func(idle time.Duration) bool
}

// coarsen stretches a run's timings to the grain of real clients. In most runs they also start one after
// another, and queue behind a hold that is long enough for that, since only such a run is likely to repeat.
func (t *timings) coarsen(c *choice.Stream, grain time.Duration) {
	for _, s := range []*spread{&t.think, &t.work, &t.limit, &t.gap} {
		s.short = min(grain*(s.short/t.write), 16*grain)
	}
	t.gap.short, t.work.short, t.write = t.gap.short/4, max(t.work.short, 4*grain), grain
	if !c.Chance(20) || t.paced {
		t.stagger, t.work.least, t.think.short, t.gap.short = 3*grain, 10*grain, grain, 0
	}
}

// Stagger is how long after the first client a real one should begin.
func (m *Machine) Stagger() time.Duration { return time.Duration(m.ID-1) * m.run.timings.stagger }

// fit caps the delays and lengths of a run's own faults at what real clients have time for.
func (r *Run) fit(plan faults.Plan) faults.Plan {
	if r.Real != nil {
		for i := range plan {
			f, most := &plan[i], r.Real.FaultTime
			f.At, f.For, f.By = min(f.At, most/2), min(f.For, most), min(f.By, most/4)
		}
	}
	return plan
}

// Slowed says that the machine has kept the clients from running for about so long. It is not held against them.
func (r *Run) Slowed(lag time.Duration) {
	r.settled = min(r.Loop.Now()-r.withoutProgress()+lag, max(r.Loop.Now(), r.settled))
	for _, m := range r.machines {
		if m.client != nil && m.Alive() {
			r.Events.Emit(event.Event{Kind: event.Disturbed, Client: m.ID})
			r.Events.Emit(event.Event{Kind: event.Stalled, Client: m.ID})
		}
	}
}
