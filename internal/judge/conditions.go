package judge

import (
	"cmp"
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
	// busy is how long in all it had had a call unanswered, at openSince.
	busy time.Duration
	// slowReply is when a slow call last ended.
	slowReply time.Duration
	// heldUpUntil is when a call last ended that had taken a second.
	heldUpUntil time.Duration
	// askingAt is when its lock was last seen to wait for a call that had yet to leave the library.
	askingAt time.Duration
	// cutOffAt is when it learnt that it was cut off from the session cutOffFrom, which is 0 once it has that session back.
	// callFailed is set if one of its calls has failed since.
	cutOffAt   time.Duration
	cutOffFrom znode.SessionID
	callFailed bool
}

// followFault notes a pause or a wrong clock, and returns the time at which the fault will be over.
func (j *Judge) followFault(e *event.Event) (end time.Duration) {
	fault := cmp.Or(e.Fault, &faults.Fault{})
	end = e.Time + fault.For + 2*fault.By
	if fault.Kind == faults.ClockSkew {
		j.skewedUntil = max(j.skewedUntil, end)
	} else if fault.Kind == faults.Pause && e.Client != 0 {
		c := &j.clients[e.Client-1]
		c.pausedUntil = max(c.pausedUntil, end)
	}
	return end
}

func (c *conditions) call(now time.Duration) {
	if c.open++; c.open == 1 {
		c.openSince = now
	}
}

func (c *conditions) endCall(now time.Duration, answered bool) {
	if c.isHeldUp(now) {
		c.heldUpUntil = now
	}
	if c.waitsLong(now) {
		c.slowReply = now
	}
	if c.waitsLong(now) || !answered {
		c.calmFrom = max(c.calmFrom, now)
	}
	c.busy = c.busyBy(now)
	c.open, c.openSince, c.callFailed = max(c.open-1, 0), now, c.callFailed || !answered
}

func (c *conditions) connect(e *event.Event) {
	c.connected, c.timeout, c.calmFrom, c.callFailed = true, e.Duration, max(c.calmFrom, e.Time), false
	if e.Session == c.cutOffFrom {
		c.cutOffFrom = 0
	}
}

func (c *conditions) disconnect(now time.Duration, session znode.SessionID) {
	if c.connected && c.cutOffFrom != session {
		c.cutOffAt, c.cutOffFrom = now, session
	}
	c.connected = false
}

// busyBy is how long in all the client has been waiting for answers. Many threads can make that long, though each answer comes promptly.
func (c *conditions) busyBy(now time.Duration) time.Duration {
	if c.open == 0 {
		return c.busy
	}
	return c.busy + now - c.openSince
}

// waitsLong reports whether a call has been unanswered for far longer than healthy servers take.
func (c *conditions) waitsLong(now time.Duration) bool {
	return c.open > 0 && now-c.openSince > c.timeout/4
}

func (c *conditions) isHeldUp(now time.Duration) bool {
	return c.open > 0 && now-c.openSince >= time.Second
}

// isAsking reports whether the client's lock is waiting for the answer to a call.
func (c *conditions) isAsking(now time.Duration) bool {
	return c.open > 0 || c.askingAt == now && now > 0
}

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
