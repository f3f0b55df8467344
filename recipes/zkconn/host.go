package zkconn

import (
	"crypto/rand"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/zkcall"
	"github.com/zksim/zksim/internal/zk/znode"
)

// host runs the process behind one Lock. It belongs to the Client's loop.
type host struct {
	c       *Client
	process *client.Process
	active  bool
	// hold is the acquire or hold under way, if any.
	hold *hold
	// err is why the process has stopped for good.
	err error

	// told is the link as the process last heard of it.
	told struct {
		up            bool
		session       int64
		breaks, dials int
	}
	// sending is set while a call is with go-zookeeper. Its blocking methods keep
	// calls in order only if they are made one at a time.
	sending bool
	watches []*watch
	timers  []alarm
}

// alarm is the real timer behind one of the process's.
type alarm struct {
	id    int
	timer *time.Timer
}

func newHost(c *Client, profile client.Profile) *host {
	profile.GivesUp = false // go-zookeeper cannot be made to abandon a session
	profile.SharesWatchers = true
	h := &host{c: c}
	h.process = client.NewProcess(1, &profile, h, &c.pool, func() {})
	return h
}

// activate has the loop attend to the host until it is no longer busy.
func (h *host) activate() {
	if !h.active {
		h.active = true
		h.c.active = append(h.c.active, h)
	}
	if h.process.Handle() == nil {
		h.process.Feed(&client.Input{Kind: client.Start})
	}
}

func (h *host) busy() bool {
	return h.err == nil && (h.sending || h.process.Threads() > 0 || !h.process.Idle())
}

// feed gives the process an input, unless that has become moot.
func (h *host) feed(in client.Input) {
	if h.err == nil && h.process.Expects(&in) {
		h.process.Feed(&in)
	}
}

// settle runs the process until it waits for something, and sends its next call.
func (h *host) settle() {
	h.catchUp()
	if failure := h.process.Failure; failure != nil {
		h.stop(fmt.Errorf("%w: it %s", ErrBroken, strings.Join(append([]string{failure.Message}, failure.Frames...), ", ")))
		return
	}
	h.timers = slices.DeleteFunc(h.timers, func(a alarm) bool {
		over := !h.process.Expects(&client.Input{Kind: client.TimerFired, ID: a.id})
		if over {
			a.timer.Stop()
		}
		return over
	})
	if calls := h.process.Calls(); len(calls) > 0 && h.told.up && !h.sending {
		h.send(calls[0])
	}
}

func (h *host) stop(err error) {
	h.err = err
	h.process.Stop()
	for _, a := range h.timers {
		a.timer.Stop()
	}
	if h.hold != nil {
		h.finish(err)
	}
}

// finish ends the hold under way.
func (h *host) finish(err error) {
	h.hold.end(err)
	h.hold = nil
}

// catchUp tells the process what it has missed, in the order in which the simulator would.
func (h *host) catchUp() {
	for h.err == nil && h.tellNext() {
	}
}

func (h *host) tellNext() (more bool) {
	link, told := &h.c.link, &h.told
	switch {
	case told.up && told.breaks != link.breaks:
		told.up = false
		h.disconnect()
	case told.session != 0 && told.session != link.session:
		told.session, h.watches = 0, nil
		h.feed(client.Input{Kind: client.Expired})
	case !told.up && link.up && !h.process.Handle().Dead():
		told.up, told.session, told.breaks = true, link.session, link.breaks
		h.feed(client.Input{Kind: client.Connected, Session: znode.SessionID(link.session)})
	case told.dials != link.dials:
		told.dials = link.dials
		h.redial()
	default:
		return told.up && h.notify()
	}
	return true
}

// disconnect fails the call that is on its way, whatever becomes of it: there is
// no telling which connection, or which session, will have answered.
func (h *host) disconnect() {
	calls := slices.Clone(h.process.Calls())
	h.feed(client.Input{Kind: client.Disconnected})
	h.fail(calls, znode.ConnectionLoss)
}

// redial fails the calls that are waiting for a connection, by the profile's rule.
func (h *host) redial() {
	switch rule := h.process.Profile.Queued; {
	case h.told.up:
	case rule == client.FailEachAttempt:
		h.fail(slices.Clone(h.process.Calls()), znode.ConnectionLoss)
	case rule == client.FailEachLap:
		h.fail(slices.Clone(h.process.Calls()), znode.NoServer)
	}
}

func (h *host) fail(calls []*client.Call, code znode.Code) {
	for _, call := range calls {
		h.feed(client.Input{Kind: client.Replied, ID: call.Caller.Call, Err: code})
	}
}

// notify passes on the event of one watch, and reports whether there was one.
func (h *host) notify() bool {
	i := slices.IndexFunc(h.watches, (*watch).poll)
	if i < 0 {
		return false
	}
	event := h.watches[i].event
	h.watches = slices.Delete(h.watches, i, i+1)
	if event.Type != zk.EventNotWatching { // the link tells of the session's end
		h.feed(client.Input{Kind: client.Notified, Event: znode.Event{Type: znode.EventType(event.Type), Path: event.Path}})
	}
	return true
}

func (h *host) send(call *client.Call) {
	c, request, sentOn := h.c, call.Request, h.told.breaks
	request.Watch = request.Watch && !c.watching(&request)
	h.sending = true
	c.workers.Go(func() {
		outcome := c.wire.Perform(&request)
		c.inbox.Post(func() { h.receive(call, sentOn, outcome) })
	})
}

func (h *host) receive(call *client.Call, sentOn int, o zkcall.Outcome) {
	c := h.c
	h.sending = false
	c.link.refresh()
	if o.Reply == nil && o.Refusal == nil && sentOn == c.link.breaks {
		c.doubt()
	}
	h.catchUp()
	if h.err != nil || call.Fired() {
		return
	}
	if o.Reply == nil {
		call.Refusal = o.Refusal
		h.fail([]*client.Call{call}, znode.ConnectionLoss)
		return
	}
	if key, set := znode.WatchSetBy(&call.Request, o.Reply.Err); set {
		w := c.adopt(key, o.Events)
		if w == nil {
			return // the read is sent again, and sets a watch of its own
		}
		if !slices.Contains(h.watches, w) {
			h.watches = append(h.watches, w)
		}
	}
	h.feed(client.Input{Kind: client.Replied, ID: call.Caller.Call, Reply: o.Reply})
}

// Send implements client.Host. The call waits among the process's own until settle finds it.
func (h *host) Send(*client.Call) {}

// Open implements client.Host. go-zookeeper opens a new session unasked.
func (h *host) Open() {}

// SetTimer implements client.Host.
func (h *host) SetTimer(timer *client.Timer) {
	in := client.Input{Kind: client.TimerFired, ID: timer.ID}
	h.timers = append(h.timers, alarm{timer.ID, time.AfterFunc(timer.Duration, func() {
		h.c.inbox.Post(func() { h.feed(in) })
	})})
}

// Draw implements client.Host.
func (h *host) Draw(kind client.DrawKind, n int64) int64 {
	if kind == client.DrawClock {
		// Like a simulated clock, it agrees with the timers and never steps back.
		return h.c.started.UnixNano() + int64(time.Since(h.c.started))
	}
	value, err := rand.Int(rand.Reader, big.NewInt(n))
	if err != nil {
		panic(err)
	}
	return value.Int64()
}
