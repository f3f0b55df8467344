package judge

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// Judge follows one run after another.
type Judge struct {
	// OnEntry, if set, is shown each entry of the history as it is written, with the client that it is about or 0.
	OnEntry func(client int, entry *history.Event, reentry bool)

	// HearsLate says that what the clients do may reach the judge late by any time. It is set after Reset.
	HearsLate bool

	setup    *Setup
	rules    rules
	clients  []client // from client 1
	now      time.Duration
	history  []history.Event
	evidence Evidence
	// failures have been reported, one for each ID.
	failures []Failure
	// hung is set once a hang has been reported, and usedWithoutLock once a thread has touched the guarded data outside a hold.
	hung, usedWithoutLock bool
	// disturbed is set once a fault has struck that could explain any client's error.
	disturbed bool
	// serversCalm is when the last fault of the servers stopped, or will stop.
	serversCalm time.Duration
	// skewedUntil is the same for the last clock that has run fast or slow.
	skewedUntil time.Duration
	counts      scenario.Counts
}

// client is what every Spec knows of one client.
type client struct {
	*Client
	id                      int
	started, quiet, crashed bool
	// idle and handleDead are known only at the end of the run.
	idle, handleDead bool
	// disturbed is set once a fault has struck this client, or it has lost a connection.
	disturbed bool
	sessions  []session
	// current is the session that a server has last accepted from it.
	current znode.SessionID
	conditions
	// roundsDone and finished count its threads that have come so far.
	roundsDone, finished int
}

type session struct {
	id    znode.SessionID
	label string
	ended bool
}

func (c *client) alive() bool { return c.started && !c.crashed }

func (c *client) session(id znode.SessionID) *session {
	for i := len(c.sessions) - 1; i >= 0; i-- {
		if c.sessions[i].id == id {
			return &c.sessions[i]
		}
	}
	return nil
}

// Reset starts a run, in the memory of the last one.
func (j *Judge) Reset(setup *Setup) {
	if j.setup == nil || j.setup.Spec != setup.Spec {
		j.rules = setup.Spec.newRules(j)
	}
	*j = Judge{setup: setup, rules: j.rules, clients: resized(j.clients, len(setup.Clients)), history: j.history[:0]}
	for i := range j.clients {
		j.clients[i] = client{Client: &setup.Clients[i], id: i + 1, sessions: j.clients[i].sessions[:0]}
	}
	j.rules.reset()
}

// resized keeps the elements that a slice has had, so that their own memory can be used again.
func resized[T any](s []T, length int) []T { return slices.Grow(s[:0], length)[:length] }

// Follows are the kinds of event that can bear on a verdict.
var Follows = ^event.KindsOf(event.Served, event.Sent, event.StatRead, event.Drew, event.Rewired)

// Observe implements event.Subscriber.
func (j *Judge) Observe(e *event.Event) {
	j.now = e.Time
	if e.Kind == event.Committed && e.Call.Op == znode.CloseSession {
		j.endSession(e.Call.Session, e.Client)
	}
	j.rules.Observe(e)
	if e.Client == 0 {
		j.observeRun(e)
	} else {
		j.observeClient(&j.clients[e.Client-1], e)
	}
}

func (j *Judge) observeRun(e *event.Event) {
	switch e.Kind {
	case event.Struck:
		j.disturbed, j.serversCalm = true, max(j.serversCalm, j.followFault(e))
	case event.Committed:
		j.disturbed = j.disturbed || e.Call.Op == znode.Delete || exhaustsNumbers(e.Call)
	case event.RunEnded:
		j.checkFinished()
	default:
	}
}

// exhaustsNumbers reports whether a call from outside brings a directory to the end of its sequence numbers.
func exhaustsNumbers(call *znode.Call) bool {
	return call.Op == znode.SetCounter && call.Version >= math.MaxInt32-1
}

func (j *Judge) observeClient(c *client, e *event.Event) {
	switch e.Kind {
	case event.Started:
		c.started, c.crashed, c.roundsDone = true, false, 0 // it may be starting again
	case event.Connected:
		c.current = e.Session
		c.connect(e)
	case event.Quiet:
		c.quiet = true
	case event.RoundsDone:
		c.roundsDone++
	case event.Finished:
		c.finished++
	case event.Idle:
		c.idle = true
	case event.HandleDead:
		c.handleDead = true
	case event.Struck:
		c.disturbed, c.calmFrom = true, max(c.calmFrom, j.followFault(e))
	case event.Disturbed:
		c.disturbed = true
	case event.Disconnected, event.Expired:
		c.disturbed = true
		c.disconnect(e.Time, c.current)
	case event.Stalled:
		c.calmFrom = max(c.calmFrom, e.Time)
	case event.Asking:
		c.askingAt = e.Time
	case event.Called:
		c.call(e.Time)
	case event.Replied:
		c.disturbed = c.disturbed || e.Reply == nil
		c.endCall(e.Time, e.Reply != nil)
	case event.Committed:
		if id := e.Call.Session; e.Call.Op == znode.CreateSession {
			c.sessions = append(c.sessions, session{id: id, label: id.String()})
		}
	case event.Crashed:
		c.crashed, c.conditions = true, conditions{}
		for _, thread := range c.Threads {
			j.write(c.id, &history.Event{Process: thread, Type: history.Info, F: history.Crash}, false)
		}
	default:
		if property := Breaks(e, c.disturbed || j.disturbed); property != "" && !j.rules.excuses(e) {
			j.report(j.causeOfEvent(property, e).of(property), c.Threads[e.Thread]+" "+complaint(e), blaming(c.Threads[e.Thread]), e.Details...)
		}
	}
}

// Breaks returns the property that an event breaks all by itself, if any.
// disturbed says that a fault or a lost connection could explain the client's errors.
func Breaks(e *event.Event, disturbed bool) history.Property {
	switch e.Kind {
	case event.Silent:
		return history.LossNotice
	case event.AlwaysLost, event.Spun:
		return history.Progress
	case event.Panicked:
		return history.Panic
	case event.Accessed:
		if e.Err != "" {
			return history.Resource
		}
	case event.AcquireFailed, event.ReleaseFailed, event.Lost, event.Failed:
		switch {
		case e.TimedOut || disturbed:
		case e.Early:
			return history.Deadline
		default:
			return history.Panic
		}
	default:
	}
	return ""
}

// complaint words the failure that Breaks has found.
func complaint(e *event.Event) string {
	switch e.Kind {
	case event.Silent:
		return "has learnt that its session ended, and its lost signal stays silent"
	case event.AlwaysLost, event.Spun, event.Panicked:
		return e.Text
	case event.Accessed:
		return e.Err
	default:
		if e.Early {
			return "gives up before its limit is reached: " + e.Err
		}
		if e.Err == "" {
			return e.Action() + ", and no fault explains it"
		}
		return e.Action() + ", and no fault explains it: " + e.Err
	}
}

// endSession makes a session's holds stale. That happens only when its end commits: until then its
// nodes are there for all to see, and a leader that has begun to end a session may fall before it is done.
// A holder that closes its own session is not excused. The closer is 0 if the servers have ended it.
func (j *Judge) endSession(id znode.SessionID, closer int) {
	for i := range j.clients {
		if c, s := &j.clients[i], j.clients[i].session(id); s != nil {
			if s.ended = true; closer == 0 || !j.rules.holdsOn(closer, id) {
				j.write(c.id, &history.Event{Process: c.Threads[0], Type: history.Info, F: history.Expire, Session: s.label}, false)
			}
		}
	}
}

func (j *Judge) checkFinished() {
	var stuck []string
	for i := range j.clients {
		if j.Unfinished(i + 1) {
			stuck = append(stuck, j.clients[i].Threads[0])
		}
	}
	var summary string
	switch n := len(stuck); {
	case n == 0:
		return
	case n == 1:
		summary = stuck[0] + " never finishes"
	case n > 4:
		summary = fmt.Sprintf("%s and %d more never finish", stuck[0], n-1)
	default:
		summary = names.JoinWithAnd(stuck) + " never finish"
	}
	if j.disturbed || slices.ContainsFunc(j.clients, func(c client) bool { return c.disturbed }) {
		summary += ", though the faults are over"
	}
	j.reportHang(summary, stuck, false)
}

// reportHang reports each cause of the run's first hang. besidePermit says that the lock has room for one of those that wait.
func (j *Judge) reportHang(summary string, stuck []string, besidePermit bool) {
	if j.hung {
		return
	}
	j.hung = true
	details, blame := j.rules.explainHang()
	if len(blame.Threads) == 0 { // none is inside the lock just now
		blame.Threads = stuck
	}
	for _, why := range j.rules.causesOfHang(besidePermit) {
		j.report(why.of(history.Progress), summary, blame, details...)
	}
}

func (j *Judge) reported(id scenario.FailureID) bool {
	return slices.ContainsFunc(j.failures, func(f Failure) bool { return f.ID == id })
}

func blaming(threads ...string) scenario.Blame { return scenario.Blame{Threads: threads} }

// report writes the first failure with an ID into the history.
func (j *Judge) report(id scenario.FailureID, summary string, blamed scenario.Blame, details ...string) {
	spec := j.setup.Spec
	if j.reported(id) || !slices.Contains(spec.Properties, id.Property()) {
		return
	}
	if spec.wording != nil {
		summary, details = spec.wording.Replace(summary), xslices.Map(details, spec.wording.Replace)
	}
	violation := history.Violation{Property: id.Property(), Summary: summary, Time: j.now, Events: []int{len(j.history)}}
	j.failures = append(j.failures, Failure{violation, Cause{id, details, blamed}})
	j.write(0, &history.Event{Type: history.Info, F: history.Violated, Property: violation.Property, Error: summary}, false)
}

func (j *Judge) write(client int, entry *history.Event, reentry bool) {
	entry.Time = j.now
	j.history = append(j.history, *entry)
	if j.OnEntry != nil {
		j.OnEntry(client, &j.history[len(j.history)-1], reentry)
	}
}
