package meter

import (
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/sim/internal/engine"
)

// laps is how often each thread holds the lock, on average, before the clients count as being at work again.
// A client whose server has died stalls the others only once it comes to the head of the queue.
const laps = 4

// Outage is a silent crash of some servers while the clients are at work.
type Outage struct {
	// Before are down throughout. Victims crash once the clients have been at work for After, and restart after For.
	Before, Victims faults.Servers
	After, For      time.Duration
	// AwaitsRepair is set if the clients cannot go on until the victims are back.
	AwaitsRepair bool
}

// OutageMeter plays an outage, and ends the run as soon as the clients have got over it.
type OutageMeter struct {
	// Starts has the time of each hold, from the last one before the wait for the outage.
	Starts []time.Duration
	// Recovered is not set if the run ended because the lock no longer changed hands.
	Recovered bool

	outage Outage
	run    *engine.Run
	// then is called when awaited more holds have begun.
	awaited int
	then    func()
	// holds counts them all.
	holds int
}

// AttachOutage makes the next play of r a steady one with that outage.
func AttachOutage(r *engine.Run, outage Outage) *OutageMeter {
	m := &OutageMeter{outage: outage, run: r}
	r.Steady, r.Spares, r.Subscriber = true, 0, m
	return m
}

// Observe implements event.Subscriber.
func (m *OutageMeter) Observe(e *event.Event) {
	switch {
	case e.Kind == event.RunStarted:
		m.run.Loop.After(0, m.warmUp)
	case e.Kind == event.Acquired && !e.Acquire.Reentry && !m.run.Over():
		if m.holds++; m.Starts != nil {
			m.Starts = append(m.Starts, e.Time)
		}
		if m.awaited--; m.awaited == 0 {
			m.then()
		}
	}
}

func (m *OutageMeter) warmUp() {
	if len(m.outage.Before) > 0 {
		m.crash(m.outage.Before, engine.UntilHealed)
	}
	m.onceAtWork(func() {
		m.Starts = []time.Duration{m.run.Now()}
		m.run.Loop.After(m.outage.After, m.strike)
	})
}

func (m *OutageMeter) strike() {
	m.crash(m.outage.Victims, m.outage.For)
	var wait time.Duration
	if m.outage.AwaitsRepair {
		wait = m.outage.For
	}
	m.run.Loop.After(wait, func() {
		m.onceAtWork(func() {
			m.Recovered = true
			m.run.CutShort()
		})
	})
}

func (m *OutageMeter) crash(servers faults.Servers, length time.Duration) {
	m.run.Strike(faults.Fault{Kind: faults.CrashServer, Servers: servers, For: length, Silent: true})
}

func (m *OutageMeter) onceAtWork(then func()) {
	m.awaited, m.then = laps*m.run.Config.Clients*m.run.Config.Threads, then
	m.watch(m.holds + m.awaited)
}

// watch gives up on the run if the holds stop coming before there have been that many.
func (m *OutageMeter) watch(wanted int) {
	timing, seen := &m.run.Config.Timing, m.holds
	patience := time.Minute + 4*timing.Session + 2*time.Duration(timing.InitLimit+timing.SyncLimit)*timing.Tick + timing.Hold + timing.Think
	m.run.Loop.After(patience, func() {
		switch {
		case m.holds >= wanted:
		case m.holds == seen:
			m.run.CutShort()
		default:
			m.watch(wanted)
		}
	})
}
