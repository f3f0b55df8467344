package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
)

// limit says whether an acquire has reached its deadline or has been cancelled, and when.
type limit struct {
	reached bool
	at      time.Duration
	// busy is how long its client had spent in calls by then, and calls counts its own since.
	busy  time.Duration
	calls int
	// answered is when it first had an answer after both the limit and its client's last trouble.
	answered time.Duration
}

const givesUpEarly cause = "gives-up-early"

const (
	// shortestOverrun is how late an acquire must return to count as overrunning. Until then it may be removing its node.
	shortestOverrun = time.Second
	// longestBackOff is how long a lock may sleep without looking at its limit, even if sessions are shorter.
	longestBackOff = 4 * time.Second
	// mostCallsToGiveUp is far more than an acquire needs to finish its step and clean up.
	mostCallsToGiveUp = 100
)

// checkDeadlines looks for an acquire that has gone on waiting for a session timeout beyond its limit.
// After a fault a lock may be backing off for longer than that, so then it must be waiting on a watch, or have had an answer since.
func (l *lockRules) checkDeadlines(e *event.Event) {
	// A replay of the steps must see the failure too, so only the events that are kept as steps are looked at.
	if !e.Kind.IsInput() && e.Kind != event.Remarked && e.Kind != event.RunEnded {
		return
	}
	for _, a := range l.pastLimit {
		t, calm := a.attempt(a.id), l.calmSince(a.client)
		var inCalls time.Duration
		if t.limit.calls < mostCallsToGiveUp {
			inCalls = a.busyBy(l.now) - t.limit.busy
		}
		late, mayPoll := l.now-max(t.limit.at, calm)-inCalls, max(a.timeout, longestBackOff)
		if late >= a.timeout && a.sleepsOnWatch(a.id) || calm <= t.began && late >= mayPoll ||
			t.limit.answered > calm && l.now-t.limit.answered-inCalls >= mayPoll {
			why := cause("ignores-limit")
			if silent := a.open == 0 && l.now-a.openSince >= a.timeout; silent && !a.sleepsOnWatch(a.id) && l.lostNodeToExpiry(a.contender, a.id) {
				why = waitsAfterExpiry
			}
			l.report(why.of(history.Deadline), fmt.Sprintf("%s ignores its limit: it still waits %v later, though it is connected and no fault is in force",
				a.thread(a.id), (l.now-t.limit.at).Round(time.Millisecond)), blaming(a.thread(a.id)))
		}
	}
}

// checkReturn compares the return of an acquire with its limit.
func (l *lockRules) checkReturn(c *contender, e *event.Event) {
	id := e.Acquire.ID
	t := c.attempt(id)
	undisturbed := l.calmSince(c.client) <= t.began && c.connected
	if e.Early && undisturbed {
		l.report(givesUpEarly.of(history.Deadline), c.thread(id)+" "+complaint(e), blaming(c.thread(id)))
	}
	if !t.limit.reached {
		return
	}
	l.pastLimit = slices.DeleteFunc(l.pastLimit, func(a acquireRef) bool { return a == acquireRef{c, id} })
	overrun := l.now - t.limit.at
	if overrun <= shortestOverrun || l.clockFailedSince(c.client, t.limit.at) {
		return
	}
	if c.Recipe.NoOverruns {
		l.report("deadline/overruns", fmt.Sprintf("%s returns %v after its limit, though the lock promises no overruns",
			c.thread(id), overrun.Round(time.Millisecond)), blaming(c.thread(id)))
	}
	if !undisturbed {
		l.counts.Overruns++
		l.counts.LongestOverrun = max(l.counts.LongestOverrun, overrun)
	}
}
