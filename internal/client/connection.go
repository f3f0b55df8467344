package client

import (
	"slices"

	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Connection is the state machine of a library's connection. Whoever owns the socket,
// simulated or real, reports what happens to it, and the Connection fails calls as its
// profile says. The model checker keeps its own state, and reads the same Profile.Errors.
type Connection struct {
	profile  *Profile
	listener Listener
	state    CallState // of a call that is submitted now
	calls    [Refused + 1][]*Call
}

// Listener is the way from a Connection to its process.
type Listener interface {
	// Feed gives the process an input. It must ignore the reply to a call that is over.
	Feed(Input)
	// CallsFailFirst decides the races that Profile.FailsFirst and CallErrors.Unwritten describe.
	CallsFailFirst() bool
}

// CallState is where an unanswered call is.
type CallState uint8

// The states of a call.
const (
	Queued   CallState = iota // it waits for a connection
	InFlight                  // it belongs to the current connection, and ends with it
	Refused                   // it was made between two sessions, and waits for FailRefused
)

// Reset starts with no connection and no calls.
func (c *Connection) Reset(profile *Profile, listener Listener) {
	c.profile, c.listener, c.state = profile, listener, Queued
	for state := range c.calls {
		c.calls[state] = c.calls[state][:0]
	}
}

// Up reports whether there is a connection with a session.
func (c *Connection) Up() bool { return c.state == InFlight }

// InFlight lists the calls of the current connection, oldest first.
func (c *Connection) InFlight() []*Call { return c.calls[InFlight] }

// Submit takes a call, and returns its state. It never feeds the process.
func (c *Connection) Submit(call *Call) CallState {
	c.calls[c.state] = append(c.calls[c.state], call)
	return c.state
}

// Remove takes a call out of flight, usually because its reply has come.
func (c *Connection) Remove(id int) {
	if i := slices.IndexFunc(c.calls[InFlight], func(call *Call) bool { return call.Caller.Call == id }); i >= 0 {
		c.calls[InFlight] = slab.Without(c.calls[InFlight], i)
	}
}

// Dialled reports the start of an attempt to connect.
func (c *Connection) Dialled() { c.state = Queued }

// Connected reports that a server has accepted the handshake. It returns the queued calls.
// The caller submits again those that are not over, and then feeds the process Connected.
func (c *Connection) Connected() (queued []*Call) {
	queued = c.calls[Queued]
	c.state, c.calls[Queued] = InFlight, queued[:0]
	return queued
}

// Closed reports the end of the connection, or of an attempt at one.
func (c *Connection) Closed() {
	errs := &c.profile.Errors
	if !c.Up() {
		c.fail(Queued, errs.AtFailedAttempt)
		return
	}
	c.state = Queued
	if c.profile.FailsFirst && len(c.calls[InFlight]) > 0 && c.listener.CallsFailFirst() {
		c.fail(InFlight, errs.InFlight)
	}
	c.listener.Feed(Input{Kind: Disconnected})
	c.fail(InFlight, errs.InFlight)
}

// WriteFailed is Closed for a connection that ends because its newest call could not be written.
func (c *Connection) WriteFailed() {
	calls := c.calls[InFlight]
	last := len(calls) - 1
	failure := Input{Kind: Replied, ID: calls[last].Caller.Call, Err: c.profile.Errors.Unwritten}
	c.calls[InFlight] = calls[:last]
	if last == 0 && c.listener.CallsFailFirst() { // only a lone call, since replies come in the order of their calls
		c.listener.Feed(failure)
		c.Closed()
	} else {
		c.Closed()
		c.listener.Feed(failure)
	}
}

// LapEnded reports that every host has been tried in vain.
func (c *Connection) LapEnded() { c.fail(Queued, c.profile.Errors.AtLapEnd) }

// Expired reports that a server has refused to resume the session.
func (c *Connection) Expired() {
	if c.profile.Errors.AfterExpiry != znode.OK {
		c.state = Refused
	}
	c.listener.Feed(Input{Kind: Expired})
}

// FailRefused fails the calls that Submit has refused.
func (c *Connection) FailRefused() { c.fail(Refused, c.profile.Errors.AfterExpiry) }

// fail ends the calls that are in a state, unless err is OK. Calls that the process makes in response are kept.
func (c *Connection) fail(state CallState, err znode.Code) {
	if calls := c.calls[state]; err != znode.OK && len(calls) > 0 {
		for _, call := range calls {
			c.listener.Feed(Input{Kind: Replied, ID: call.Caller.Call, Err: err})
		}
		c.calls[state] = slices.Delete(c.calls[state], 0, len(calls))
	}
}
