package zkconn

import (
	"crypto/rand"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/client/gozk"
	"github.com/zksim/zksim/internal/zk/znode"
)

// host runs the process behind one Lock. It belongs to the Client's loop.
type host struct {
	c       *Client
	process *client.Process
	driver  *gozk.Driver
	active  bool
	// hold is the acquire or hold under way, if any.
	hold *hold
	// err is why the process has stopped for good.
	err error

	watches []*watch
	timers  []alarm
}

// alarm is the real timer behind one of the process's timers.
type alarm struct {
	id    int
	timer *time.Timer
}

func newHost(c *Client, profile client.Profile) *host {
	profile.GivesUp = false // go-zookeeper cannot be made to abandon a session
	profile.SharesWatchers = true
	h := &host{c: c}
	// A zk.Conn does not say how many hosts it has, so every dial counts as a lap of them.
	h.driver = gozk.NewDriver(&profile, h, &c.status, 1)
	h.process = client.NewProcess(1, &profile, h, &c.pool, func() {})
	h.process.Name, _ = os.Hostname() // it is empty if the system cannot tell
	return h
}

// activate has the loop run the host until it is no longer busy.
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
	return h.err == nil && (h.driver.Sending() != nil || h.process.Threads() > 0 || !h.process.Idle())
}

// CallsFailFirst implements client.Listener. It is safest for a recipe to hear of a disconnection at once.
func (h *host) CallsFailFirst() bool { return false }

// Feed implements client.Listener.
func (h *host) Feed(in client.Input) {
	if in.Kind == client.Expired {
		h.watches = nil
	}
	if h.err == nil && h.process.Expects(&in) {
		h.process.Feed(&in)
	}
}

// settle runs the process until it blocks, and sends its next call.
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
	if call := h.driver.Next(); call != nil {
		h.send(call)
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

// catchUp tells the process of the changes of connection and the watch events that it has missed.
func (h *host) catchUp() {
	for h.err == nil && (h.driver.Step() || h.driver.Up() && h.notify()) {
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
	if event.Type != zk.EventNotWatching { // the driver tells of the session's end
		h.Feed(gozk.Notification(event))
	}
	return true
}

func (h *host) send(call *client.Call) {
	c, request, sentOn := h.c, call.Request, h.c.status.Breaks
	request.Watch = request.Watch && !c.watching(&request)
	c.perform(&request, func(outcome gozk.Outcome) { h.receive(call, sentOn, outcome) })
}

func (h *host) receive(call *client.Call, sentOn int, o gozk.Outcome) {
	c := h.c
	c.refresh()
	if o.Reply == nil && o.Refusal == nil && sentOn == c.status.Breaks {
		c.doubt()
	}
	h.catchUp()
	if o.Reply != nil && h.err == nil && !call.Fired() {
		if key, set := znode.WatchSetBy(&call.Request, o.Reply.Err); set {
			w := c.adopt(key, o.Events)
			if w == nil {
				h.driver.Resend() // the watch that it relied on has fired, so it has to set its own
				return
			}
			if !slices.Contains(h.watches, w) {
				h.watches = append(h.watches, w)
			}
		}
	}
	h.driver.Finish(o)
}

// Send implements client.Host.
func (h *host) Send(call *client.Call) { h.driver.Submit(call) }

// Open implements client.Host.
func (h *host) Open() { h.driver.Open() }

// SetTimer implements client.Host.
func (h *host) SetTimer(timer *client.Timer) {
	in := client.Input{Kind: client.TimerFired, ID: timer.ID}
	h.timers = append(h.timers, alarm{timer.ID, time.AfterFunc(timer.Duration, func() {
		h.c.inbox.Post(func() { h.Feed(in) })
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
