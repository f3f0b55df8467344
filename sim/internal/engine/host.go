package engine

import (
	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/loop"
)

// Library is the part of a client library that owns the connection. It feeds its
// Host, but never from inside Open or Submit.
type Library interface {
	// Open starts on a new session.
	Open()
	Submit(*client.Call)
	// These are as for a Client.
	Stop()
	Link() *Link
	Drop(atOnce bool)
}

// Host is the Client that runs a recipe. It passes the recipe's calls on to a Library.
type Host struct {
	*Machine
	library Library
	// simulated is the library, unless the run makes its own.
	simulated simLibrary
	// outbox has the calls that the process has made and the library has yet to get.
	// gap holds them up. gapDrawn and reached say how far the first of them has come.
	outbox            []*client.Call
	gap               loop.Timer
	gapDrawn, reached bool
	// wantsSession is the process's request for a new session.
	wantsSession bool
}

// RecipeHost returns the Client that runs the machine's recipe on a library.
func (m *Machine) RecipeHost(newLibrary func(*Host) Library) Client {
	h := &m.host
	h.Machine, h.outbox, h.gap, h.gapDrawn, h.reached, h.wantsSession = m, h.outbox[:0], loop.Timer{}, false, false, false
	h.gap.Init(&m.Node.Clock, h.Flush)
	h.library = newLibrary(h)
	return hostClient{h}
}

// Process is the client's process, or nil once it has crashed.
func (h *Host) Process() *client.Process {
	if !h.Alive() {
		return nil
	}
	return h.run.Harness.Process(h.ID)
}

// CallsFailFirst implements client.Listener.
func (h *Host) CallsFailFirst() bool { return h.choices.library.Chance(50) }

// Notify gives the process a watch event, which its library's event thread may be slow to pass on.
func (h *Host) Notify(change znode.Event) {
	p := h.Process()
	late := p != nil && !h.run.Steady && p.CanBeLate(change) && h.choices.library.Chance(50)
	h.Feed(client.Input{Kind: client.Notified, Event: change, Late: late})
}

// Send implements client.Host.
func (h *Host) Send(call *client.Call) {
	h.run.digest.addRequest(&call.Request)
	h.outbox = append(h.outbox, call)
}

// Open implements client.Host.
func (h *Host) Open() { h.wantsSession = true }

// hostClient has the methods of Client, some of whose names a Host also gets from its Machine.
type hostClient struct{ h *Host }

func (c hostClient) Start()           { c.h.run.Harness.StartRecipe(c.h.ID, c.h) }
func (c hostClient) Link() *Link      { return c.h.library.Link() }
func (c hostClient) Drop(atOnce bool) { c.h.library.Drop(atOnce) }
func (c hostClient) Calling() bool    { return len(c.h.Process().Calls()) > 0 }

func (c hostClient) Stop() {
	c.h.library.Stop()
	c.h.gap.Stop()
}

func (c hostClient) Uses(session znode.SessionID) bool {
	return !c.h.Process().Handle().KnowsEnded(session)
}

func (c hostClient) Asleep() bool {
	state := c.Link().State
	return c.h.Process().Idle() && (state == Connected || state == Stopped)
}

func (c hostClient) Flush() {
	for h := c.h; (h.wantsSession || len(h.outbox) > 0 && !h.gap.Armed()) && h.Alive(); {
		switch {
		case h.wantsSession:
			h.wantsSession = false
			h.library.Open()
		case !h.gapDrawn:
			h.gapDrawn = true
			if gap, _ := h.Gap(h.outbox[0].Op); gap > 0 {
				h.gap.Reset(gap)
			}
		case !h.reached:
			h.reached = true
			if h.run.Reach(&h.outbox[0].Call, faults.Before) {
				h.gap.Reset(0) // let the fault take hold first
			}
		default:
			call := h.outbox[0]
			h.outbox, h.gapDrawn, h.reached = slab.Without(h.outbox, 0), false, false
			if h.run.Steady {
				h.run.Events.Emit(event.Event{Kind: event.Sent, Client: h.ID, Call: &call.Call})
			}
			h.library.Submit(call)
		}
	}
}
