package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// Library is the part of a client library that owns the connection. It feeds its
// Host, but never from inside Open or Submit.
type Library interface {
	// Open starts on a new session.
	Open()
	Submit(*client.Call)
	// Stop is the death of the client.
	Stop()
	// Drop resets the connection. With atOnce, the client knows before it makes another call.
	Drop(atOnce bool)
	Link() *Link
}

// Link is where a Library stands.
type Link struct {
	State LinkState
	// Conn numbers the connections, and Server is the last one that accepted.
	Conn    int
	Server  ensemble.ID
	Session znode.SessionID
}

// LinkState is how far a connection has come.
type LinkState uint8

// The states.
const (
	Stopped LinkState = iota
	resting
	dialling
	Greeting
	Connected
)

// Host is a client's machine. It gives the process time and randomness, and
// passes its calls to the library.
type Host struct {
	run     *Run
	ID      int
	Node    ensemble.Node
	library Library
	// simulated is the library, unless the run makes its own.
	simulated simLibrary

	// outbox has the calls that the process has made and the library has yet to
	// get. gap holds them up; gapDrawn and hooked say how far the first has come.
	outbox           []*client.Call
	gap              loop.Timer
	gapDrawn, hooked bool
	// wantsSession is the process's request for a new session.
	wantsSession bool
	// leastWork is the shortest that its next spell of work may be.
	leastWork time.Duration
	// busy counts the calls and timers since any client last made progress, at busySince.
	busy      int
	busySince time.Duration
}

func (h *Host) start(r *Run, id int) {
	*h = Host{run: r, ID: id, outbox: h.outbox[:0], simulated: h.simulated, Node: h.Node}
	h.Node.Reset(r.Config.Name(id), loop.NewClock(&r.Loop, 0))
	r.Place(&h.Node, id)
	h.gap.Init(&h.Node.Clock, h.Flush)
	if r.NewLibrary != nil {
		h.library = r.NewLibrary(h)
	}
	if h.library == nil {
		h.library = h.simulated.init(h)
	}
	r.Stage.Start(id)
	h.Flush()
}

// Timeout is the session timeout to ask for.
func (h *Host) Timeout() time.Duration { return h.run.regime.requested }

// Ring draws the order in which the client tries the servers, into an empty list.
func (h *Host) Ring(ring []ensemble.ID) []ensemble.ID {
	for i := range h.run.servers.Size() {
		ring = append(ring, ensemble.ID(i+1))
		j := h.run.Loop.Below(int64(i + 1))
		ring[i], ring[j] = ring[j], ring[i]
	}
	if h.run.Meter != nil { // an experiment's few clients are spread evenly, and each seed moves them on by one
		first := slices.Index(ring, ensemble.ID(1+(int64(h.ID)+h.run.seed)%int64(len(ring))))
		ring[0], ring[first] = ring[first], ring[0]
	}
	return ring
}

// Process is the client's process, or nil once it has crashed.
func (h *Host) Process() *client.Process { return h.run.Stage.Process(h.ID) }

// Feed gives the process an input. What it asks for in response waits for Flush.
func (h *Host) Feed(in client.Input) {
	h.run.active = h.run.Loop.Now()
	if m := h.run.Meter; m != nil {
		m.fed(h, in)
	}
	h.run.Stage.Feed(h.ID, h.library.Link().Conn, &in)
}

// CallsFailFirst implements client.Listener.
func (h *Host) CallsFailFirst() bool { return h.run.Loop.Chance(50) }

// Flush carries out what the process has asked for.
func (h *Host) Flush() {
	for h.Process() != nil {
		switch {
		case h.wantsSession:
			h.wantsSession = false
			h.library.Open()
		case len(h.outbox) == 0 || h.gap.Armed():
			return
		case !h.gapDrawn:
			h.gapDrawn = true
			if gap := h.Gap(h.outbox[0].Op); gap > 0 {
				h.gap.Reset(gap)
			}
		case !h.hooked:
			h.hooked = true
			if h.run.Reach(&h.outbox[0].Call, faults.Before) {
				h.gap.Reset(0) // let the fault take hold first
			}
		default:
			call := h.outbox[0]
			h.outbox, h.gapDrawn, h.hooked = slab.Without(h.outbox, 0), false, false
			if m := h.run.Meter; m != nil {
				m.submitted(h.ID, call)
			}
			h.library.Submit(call)
		}
	}
	h.powerOff()
}

// Gap draws how long the client's next call is held up.
func (h *Host) Gap(op znode.Op) time.Duration {
	gap := h.run.regime.gap.draw(&h.run.Loop)
	stalls := gap > h.run.regime.gap.short+time.Millisecond
	if stalls && h.Guest() != nil {
		h.run.Stage.Excuse(h.ID) // it may run out a timeout that is out of sight
	}
	if stalls && h.run.Stage.Recording() {
		h.run.Stage.NoteStall(h.ID, fmt.Sprintf("stalls for %v before its %v", gap.Round(time.Millisecond), op))
	}
	return gap + h.brake()
}

// Lag draws how long a guest takes to read a packet. Just after a fault, it is often long enough for that to tell.
func (h *Host) Lag(struck bool) time.Duration {
	if r := h.run; struck && r.Loop.Chance(60) {
		return 2 * r.regime.write
	}
	return h.run.Loop.Within(h.run.regime.gap.short)
}

// Guest implements client.GuestHost.
func (h *Host) Guest() client.Guest {
	guest, _ := h.library.(client.Guest)
	return guest
}

// Wake runs the process after its guest has done something.
func (h *Host) Wake() {
	h.run.Stage.Wake(h.ID)
	h.Flush()
}

func (h *Host) powerOff() {
	h.Node.Crash()
	h.library.Stop()
	h.gap.Stop()
	h.run.Review()
}

// brake slows a client that is very busy while nobody gets anywhere. A slow
// client is legal, so no verdict changes, but a livelock runs out its time in
// a few thousand steps and not in millions.
func (h *Host) brake() time.Duration {
	free := 200*h.run.Config.Threads + 20*h.run.Config.Clients
	if h.busySince != h.run.progressed {
		h.busy, h.busySince = 0, h.run.progressed
	}
	h.busy++
	excess := time.Duration(max(h.busy-free, 0))
	return min(excess*excess*time.Microsecond, h.run.regime.session)
}

// Send implements client.Host.
func (h *Host) Send(call *client.Call) {
	h.run.digest.addRequest(&call.Request)
	h.outbox = append(h.outbox, call)
}

// Open implements client.Host.
func (h *Host) Open() { h.wantsSession = true }

// SetTimer implements client.Host.
func (h *Host) SetTimer(timer *client.Timer) {
	r := h.run
	var d time.Duration
	switch kind := timer.Kind; {
	case kind == client.Exact || timer.Duration > 0:
		const beyondAnyRun = 10_000 * time.Hour
		d = min(max(timer.Duration, 0), beyondAnyRun)
		if d < time.Second {
			d += h.brake()
		}
	case kind == client.Access:
	case kind == client.Think:
		d = r.regime.think.draw(&r.Loop)
	case kind == client.Work:
		d, h.leastWork = max(r.regime.work.draw(&r.Loop), h.leastWork), 0
	case kind == client.Patience:
		d = r.regime.patience.draw(&r.Loop)
	default:
		d = r.Loop.Within(pick(&r.Loop, 10*time.Millisecond, time.Second)) + h.brake()
	}
	a := r.alarms.New()
	a.host, a.id, a.kind = h, timer.ID, timer.Kind
	r.Loop.At(h.Node.Clock.Deadline(d), a)
}

// alarm is a process's timer, in the loop.
type alarm struct {
	host *Host
	id   int
	kind client.TimerKind
}

func (a *alarm) Fire() {
	h, in := a.host, client.Input{Kind: client.TimerFired, ID: a.id}
	if p := h.Process(); p != nil && p.Expects(&in) && !h.Node.Clock.Postpone(a) {
		if a.kind == client.Patience {
			h.run.limited = h.run.Loop.Now()
		}
		h.Feed(in)
		h.Flush()
	}
}

// Draw implements client.Host.
func (h *Host) Draw(kind client.DrawKind, n int64) int64 {
	r := h.run
	switch {
	case kind == client.DrawClock:
		return int64(client.CalendarStart + h.Node.Clock.Now())
	case kind < client.DrawLimit:
		return r.Loop.Below(n)
	case r.Loop.Chance(r.regime.optionPercent[kind]):
		return 1 + r.Loop.Below(n-1)
	default:
		return 0
	}
}
