package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// host is a client's machine. It gives the process time and randomness, and
// passes its calls to the library.
type host struct {
	run     *run
	id      int
	node    ensemble.Node
	library library

	// outbox has the calls that the process has made and the library has yet to
	// get. gap holds them up; gapDrawn and hooked say how far the first has come.
	outbox           []*client.Call
	gap              loop.Timer
	gapDrawn, hooked bool
	// wantsSession is the process's request for a new session.
	wantsSession bool
	// busy counts the calls and timers since any client last made progress, at busySince.
	busy      int
	busySince time.Duration
}

func (h *host) start(r *run, id int) {
	*h = host{run: r, id: id, outbox: h.outbox[:0], library: h.library, node: h.node}
	h.node.Reset(r.cast.Name(id), loop.NewClock(&r.loop, 0))
	h.gap.Init(&h.node.Clock, h.flush)
	h.library.init(h)
	r.stage.Start(id)
	h.flush()
}

func (h *host) process() *client.Process { return h.run.stage.Process(h.id) }

// feed gives the process an input. What it asks for in response waits for flush.
func (h *host) feed(in client.Input) {
	h.run.active = h.run.loop.Now()
	h.run.stage.Feed(h.id, h.library.conn, &in)
}

// flush carries out what the process has asked for.
func (h *host) flush() {
	for h.process() != nil {
		switch {
		case h.wantsSession:
			h.wantsSession = false
			h.library.open()
		case len(h.outbox) == 0 || h.gap.Armed():
			return
		case !h.gapDrawn:
			h.gapDrawn = true
			gap := h.run.regime.gap.draw(&h.run.loop)
			if gap > h.run.regime.gap.short+time.Millisecond && h.run.stage.Recording() {
				h.run.stage.NoteOn(h.id, fmt.Sprintf("stalls for %v before its %v", gap.Round(time.Millisecond), h.outbox[0].Op))
			}
			if gap += h.brake(); gap > 0 {
				h.gap.Reset(gap)
			}
		case !h.hooked:
			h.hooked = true
			if h.run.injector.reach(h.id, &h.outbox[0].Call, faults.Before) {
				h.gap.Reset(0) // let the fault take hold first
			}
		default:
			call := h.outbox[0]
			h.outbox, h.gapDrawn, h.hooked = slices.Delete(h.outbox, 0, 1), false, false
			h.library.submit(call)
		}
	}
	h.powerOff()
}

func (h *host) powerOff() {
	h.node.Crash()
	h.library.stop()
	h.gap.Stop()
	h.run.review()
}

// brake slows a client that is very busy while nobody gets anywhere. A slow
// client is legal, so no verdict changes, but a livelock runs out its time in
// a few thousand steps and not in millions.
func (h *host) brake() time.Duration {
	free := 200*h.run.cast.Threads + 20*h.run.cast.Clients
	if h.busySince != h.run.progressed {
		h.busy, h.busySince = 0, h.run.progressed
	}
	h.busy++
	excess := time.Duration(max(h.busy-free, 0))
	return min(excess*excess*time.Microsecond, h.run.regime.session)
}

// Send implements client.Host.
func (h *host) Send(call *client.Call) {
	h.run.digest.addRequest(&call.Request)
	h.outbox = append(h.outbox, call)
}

// Open implements client.Host.
func (h *host) Open() { h.wantsSession = true }

// SetTimer implements client.Host.
func (h *host) SetTimer(timer *client.Timer) {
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
		d = r.regime.think.draw(&r.loop)
	case kind == client.Work:
		d = r.regime.work.draw(&r.loop)
	case kind == client.Patience:
		d = r.regime.patience.draw(&r.loop)
	default:
		d = r.loop.Within(pick(&r.loop, 10*time.Millisecond, time.Second)) + h.brake()
	}
	a := r.alarms.New()
	a.host, a.id = h, timer.ID
	r.loop.At(h.node.Clock.Deadline(d), a)
}

// alarm is a process's timer, in the loop.
type alarm struct {
	host *host
	id   int
}

func (a *alarm) Fire() {
	h, in := a.host, client.Input{Kind: client.TimerFired, ID: a.id}
	if p := h.process(); p != nil && p.Expects(&in) && !h.node.Clock.Postpone(a) {
		h.feed(in)
		h.flush()
	}
}

// Draw implements client.Host.
func (h *host) Draw(kind client.DrawKind, n int64) int64 {
	r := h.run
	switch {
	case kind == client.DrawClock:
		return int64(client.CalendarStart + h.node.Clock.Now())
	case kind < client.DrawLimit:
		return r.loop.Below(n)
	case r.loop.Chance(r.regime.optionPercent[kind]):
		return 1 + r.loop.Below(n-1)
	default:
		return 0
	}
}
