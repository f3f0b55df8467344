package judge

import (
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
)

// conditions are what a client has had to put up with. The rules that measure time count only the time
// in which it was connected, no fault was in force, and the servers answered it promptly.
type conditions struct {
	connected bool
	// timeout is that of its latest session.
	timeout time.Duration
	// calmFrom is when its last fault, stall, reconnection or slow call ended, or will end.
	calmFrom time.Duration
	// pausedUntil is when its last pause ended, or will end.
	pausedUntil time.Duration
	// open counts its unanswered calls, of which none has been answered since openSince.
	open      int
	openSince time.Duration
	// slowReply is when a slow call last ended.
	slowReply time.Duration
	// askingAt is when its lock was last seen to wait for a call that had yet to leave the library.
	askingAt time.Duration
	// cutOffAt is when it learnt that it was cut off from the session cutOffFrom, which is 0 once it has that session back.
	// callFailed is set if one of its calls has failed since.
	cutOffAt   time.Duration
	cutOffFrom znode.SessionID
	callFailed bool
}

func (j *Judge) followConditions(e *event.Event) {
	calm := &j.serversCalm
	if e.Client != 0 {
		c := &j.clients[e.Client-1]
		calm = &c.calmFrom
		c.follow(e)
	}
	if e.Kind != event.Struck {
		return
	}
	var fault faults.Fault
	if e.Fault != nil {
		fault = *e.Fault
	}
	end := e.Time + fault.For + 2*fault.By
	*calm = max(*calm, end)
	if fault.Kind == faults.ClockSkew {
		j.skewedUntil = max(j.skewedUntil, end)
	} else if fault.Kind == faults.Pause && e.Client != 0 {
		c := &j.clients[e.Client-1]
		c.pausedUntil = max(c.pausedUntil, end)
	}
}

func (c *client) follow(e *event.Event) {
	switch e.Kind {
	case event.Called:
		if c.open++; c.open == 1 {
			c.openSince = e.Time
		}
	case event.Replied:
		if c.waitsLong(e.Time) {
			c.slowReply = e.Time
		}
		if c.waitsLong(e.Time) || e.Reply == nil {
			c.calmFrom = max(c.calmFrom, e.Time)
		}
		c.open, c.openSince, c.callFailed = max(c.open-1, 0), e.Time, c.callFailed || e.Reply == nil
	case event.Connected:
		c.connected, c.timeout, c.calmFrom = true, e.Duration, max(c.calmFrom, e.Time)
		if e.Session == c.cutOffFrom {
			c.cutOffFrom = 0
		}
		c.callFailed = false
	case event.Disconnected, event.Expired:
		if c.connected && c.cutOffFrom != c.current {
			c.cutOffAt, c.cutOffFrom = e.Time, c.current
		}
		c.connected = false
	case event.Stalled:
		c.calmFrom = max(c.calmFrom, e.Time)
	case event.Asking:
		c.askingAt = e.Time
	case event.Crashed:
		c.conditions = conditions{}
	default:
	}
}

// waitsLong reports whether a call has been unanswered for far longer than healthy servers take.
func (c *client) waitsLong(now time.Duration) bool {
	return c.open > 0 && now-c.openSince > c.timeout/4
}

// isAsking reports whether the client's lock is waiting for the answer to a call.
func (c *client) isAsking(now time.Duration) bool { return c.open > 0 || c.askingAt == now && now > 0 }

// calmSince is when a client's conditions last became good. It is no earlier than now while they are bad.
func (j *Judge) calmSince(c *client) time.Duration {
	if !c.connected || c.waitsLong(j.now) {
		return j.now
	}
	return max(c.calmFrom, j.serversCalm)
}

// clockFailedSince reports whether a client has been paused since a moment, or any clock has run fast or slow.
func (j *Judge) clockFailedSince(c *client, moment time.Duration) bool {
	return max(c.pausedUntil, j.skewedUntil) > moment
}
