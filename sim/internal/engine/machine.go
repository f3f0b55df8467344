package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// Client is a kind of client, as a run needs it. Host is the kind that runs a recipe.
type Client interface {
	// Start starts the client in the run's harness.
	Start()
	// Flush carries out what the client has asked for in response to its inputs.
	Flush()
	// Stop is the death of the client.
	Stop()
	// Link returns the same pointer every time.
	Link() *Link
	Drop(atOnce bool)
	// Uses reports whether it is keeping a session alive, and Calling whether it is waiting for a reply.
	Uses(znode.SessionID) bool
	Calling() bool
	// Asleep reports whether it is certain that only the servers could wake it.
	Asleep() bool
}

// Machine is where one client runs. It gives the client time and randomness, and is the Target of its faults.
type Machine struct {
	run     *Run
	ID      int
	Node    ensemble.Node
	choices streams
	client  Client // nil until it starts
	link    *Link  // the client's
	// replaced is set once the client has restarted on another machine.
	replaced bool
	// host is the client, unless the run makes its own. It is kept here so that its memory serves the next run.
	host Host
	// input is the one that the client is being given. It lives here so that none is allocated.
	input client.Input
	// Patience is the length of the last limit that an acquire was given.
	Patience time.Duration
	// leastWork is the shortest that its next spell of work may be.
	leastWork time.Duration
	// heldAt is when its latest hold began, and struckAt when a fault last came together with a reply.
	heldAt, struckAt time.Duration
	// busy counts the calls and timers since any client last made progress, which was at busySince.
	busy      int
	busySince time.Duration
}

// StartClient starts a client. The run does so itself for all but the spares.
func (r *Run) StartClient(id int) {
	r.machines[id-1].start(r, id, streamsOf(&r.source, id), 0)
}

// Restart implements Target. The new process gets a machine of its own, so that nothing meant for the dead one reaches it.
func (m *Machine) Restart() {
	next := &Machine{}
	m.run.machines[m.ID-1], m.replaced = next, true
	next.start(m.run, m.ID, m.choices, m.Link().Conn)
	if timings := &m.run.timings; timings.work.fixed == 0 && next.choices.workload.Chance(50) {
		next.leastWork = timings.expiry // so that its first hold outlasts the dead process's session
	}
}

// start numbers the client's connections from after lastConn.
func (m *Machine) start(r *Run, id int, choices streams, lastConn int) {
	m.run, m.ID, m.choices, m.leastWork, m.struckAt, m.busy, m.busySince = r, id, choices, 0, 0, 0, 0
	m.Node.Reset(r.Config.Name(id), loop.NewClock(&r.Loop, 0))
	m.Node.Site = r.Config.SiteOfClient(id)
	if r.NewClient != nil {
		m.client = r.NewClient(m)
	}
	if m.client == nil {
		m.client = m.RecipeHost(m.host.simulated.init)
	}
	m.link = m.client.Link()
	m.link.Conn = lastConn
	m.client.Start()
	m.Flush()
}

// Scheduler is the client's, or nil once it has crashed.
func (m *Machine) Scheduler() *client.Scheduler {
	if m.replaced {
		return nil
	}
	return m.run.Harness.Scheduler(m.ID)
}

// Feed gives the client an input. What it asks for in response waits for Flush.
func (m *Machine) Feed(in client.Input) {
	m.run.active = m.run.Loop.Now()
	m.input = in
	m.run.Harness.Feed(m.ID, m.link.Conn, &m.input)
}

// Flush carries out what the client has asked for, or turns the machine off if the client has died.
func (m *Machine) Flush() {
	if m.client.Flush(); !m.Alive() {
		m.Node.Crash()
		m.client.Stop()
		m.run.Review()
	}
}

// Host implements Target.
func (m *Machine) Host() *ensemble.Node { return &m.Node }

// Alive implements Target.
func (m *Machine) Alive() bool { return m.Scheduler() != nil }

// Link implements Target.
func (m *Machine) Link() *Link { return m.link }

// Drop implements Target.
func (m *Machine) Drop(atOnce bool) { m.client.Drop(atOnce) }

// Crash implements Target.
func (m *Machine) Crash(cause *faults.Fault) {
	m.run.Harness.Crash(m.ID, cause)
	m.Flush()
}

// Timeout is the session timeout to ask for.
func (m *Machine) Timeout() time.Duration { return m.run.timings.requested }

// Ring draws the order in which the client tries the servers, into an empty list.
func (m *Machine) Ring(ring []ensemble.ID) []ensemble.ID {
	for i := range m.run.Servers.Size() {
		ring = append(ring, ensemble.ID(i+1))
		j := m.choices.library.Int64N(int64(i + 1))
		ring[i], ring[j] = ring[j], ring[i]
	}
	if m.run.Steady { // a steady run's few clients are spread evenly, and each seed moves them on by one
		first := slices.Index(ring, ensemble.ID(1+(int64(m.ID)+m.run.Seed)%int64(len(ring))))
		ring[0], ring[first] = ring[first], ring[0]
	}
	if m.run.Config.Sites.PreferOwn {
		m.putOwnSiteFirst(ring)
	}
	return ring
}

// Gap draws how long the client's next call is held up, and reports whether that is long enough to count as a stall.
func (m *Machine) Gap(op znode.Op) (gap time.Duration, stalls bool) {
	r := m.run
	gap = r.timings.gap.draw(&m.choices.stalls)
	if m.struckAt == r.Loop.Now() && !r.RealTime && m.choices.stalls.Chance(60) {
		// What it has just learnt is out of date by the time that it acts on it.
		gap = choice.Pick(&m.choices.stalls, 4*r.timings.write, 40*r.timings.write, 2500*time.Millisecond)
	}
	if r.endsHoldBeforeCall(m) {
		gap = 10 * r.timings.write
	}
	if stalls = gap > r.timings.gap.short+time.Millisecond; stalls {
		e := event.Event{Kind: event.Stalled, Client: m.ID}
		if r.Events.Narrated {
			e.Text = fmt.Sprintf("stalls for %v before its %v", gap.Round(time.Millisecond), op)
		}
		r.Events.Emit(e)
	}
	return gap + m.brake(), stalls
}

// Lag draws how long a client takes to read a packet. Just after a fault, it is often long enough for the fault's effects to arrive too.
func (m *Machine) Lag(struck bool) time.Duration {
	if struck && m.choices.stalls.Chance(60) {
		return 2 * m.run.timings.write
	}
	return m.choices.stalls.Within(m.run.timings.gap.short)
}

// WritesMayFail draws whether a client can learn of a connection's end from a write, and not only from a read.
func (m *Machine) WritesMayFail() bool { return m.choices.library.Chance(50) }

// brake slows a client that is very busy while nobody gets anywhere. A slow
// client is legal, so no verdict changes, but a livelock runs out its time in
// a few thousand steps and not in millions.
func (m *Machine) brake() time.Duration {
	free := 200*m.run.Config.Threads + 20*m.run.Config.Clients
	if m.busySince != m.run.progressed {
		m.busy, m.busySince = 0, m.run.progressed
	}
	m.busy++
	excess := time.Duration(max(m.busy-free, 0))
	return min(excess*excess*time.Microsecond, m.run.timings.session)
}

// leastBackoff grows while no fault is in force and yet nobody gets anywhere, so that a lock whose every acquire fails is cheap to give up on.
func (r *Run) leastBackoff() time.Duration {
	if idle := r.withoutProgress(); idle > 2*time.Second && r.Calm() {
		return idle / 16
	}
	return 0
}

// SetTimer implements client.Machine.
func (m *Machine) SetTimer(timer *client.Timer) {
	r, workload := m.run, &m.choices.workload
	var d time.Duration
	switch kind := timer.Kind; {
	case kind == client.Exact || timer.Duration > 0:
		const beyondAnyRun = 10_000 * time.Hour
		d = min(max(timer.Duration, 0), beyondAnyRun)
		if d < time.Second {
			d += m.brake()
		}
	case kind == client.Access:
	case kind == client.Dispatch:
		d = m.choices.library.Within(min(4*r.timings.write, r.timings.session/10))
	case kind == client.Think:
		m.markRound()
		d = r.timings.think.draw(workload)
	case kind == client.Work:
		r.slept = max(r.slept, r.Loop.Now()+m.leastWork)
		d, m.leastWork = max(r.timings.work.draw(workload), m.leastWork), 0
	case kind == client.Patience:
		d = r.timings.limit.draw(workload)
	default:
		d = workload.Within(choice.Pick(workload, 10*time.Millisecond, time.Second)) + m.brake()
		d = max(d, r.leastBackoff())
	}
	if timer.Kind == client.Patience {
		m.Patience = d
	}
	a := r.alarms.New()
	a.machine, a.id, a.kind = m, timer.ID, timer.Kind
	a.elastic = timer.Kind == client.Work && timer.Duration == 0 && r.timings.work.fixed == 0
	r.Loop.At(m.Node.Clock.Deadline(d), a)
}

// alarm is a client's timer, in the loop.
type alarm struct {
	machine *Machine
	id      int
	kind    client.TimerKind
	// lastActive is the supervisor's active time when it put the alarm off, if it has.
	lastActive time.Duration
	// elastic is set for a hold whose length is up to the run, and withoutNode once that has been kept up for having no node.
	elastic, withoutNode bool
}

func (a *alarm) Fire() {
	m := a.machine
	if s := m.Scheduler(); s != nil && s.Timer(a.id) != nil && !m.Node.Clock.Postpone(a) && !m.run.lingers(a) && !m.run.putsOff(a) {
		if a.kind == client.Patience {
			m.run.limited = m.run.Loop.Now()
		}
		m.Feed(client.Input{Kind: client.TimerFired, ID: a.id})
		m.Flush()
	}
}

// Draw implements client.Machine.
func (m *Machine) Draw(kind client.DrawKind, n int64) int64 {
	switch {
	case kind == client.DrawClock:
		return int64(client.CalendarStart + m.Node.Clock.Now())
	case kind < client.DrawLimit:
		return m.choices.recipe.Int64N(n)
	}
	if option := 1 + m.choices.workload.Int64N(n-1); m.choices.workload.Chance(m.run.timings.optionPercent[kind]) {
		return option
	}
	return 0
}
