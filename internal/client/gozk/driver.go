// Package gozk runs a client process on a real go-zookeeper connection. The
// adapter that users ship and live mode both drive go-zookeeper through it.
package gozk

import (
	"cmp"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Driver tells one process what happens to a connection, which other processes
// may share, and hands out its calls. It is for one goroutine at a time.
type Driver struct {
	client.Connection
	listener client.Listener
	profile  *client.Profile
	// status is the connection as it is, and told is the connection as the process last heard of it.
	status *Status
	told   Status
	hosts  int
	// wantsSession is unset from the end of a session until the process asks for another.
	wantsSession bool
	sending      *client.Call
}

// NewDriver returns a driver for a connection that tries so many hosts in turn.
func NewDriver(profile *client.Profile, listener client.Listener, status *Status, hosts int) *Driver {
	d := &Driver{listener: listener, profile: profile, status: status, hosts: hosts}
	d.Reset(profile, listener)
	return d
}

// Open lets the process have the next session, which go-zookeeper opens unasked.
func (d *Driver) Open() { d.wantsSession = true }

// Step tells the process of one change that it has missed, in the order in
// which the simulator would, and reports whether there was one.
func (d *Driver) Step() bool {
	switch now, told := d.status, &d.told; {
	case d.Up() && told.Breaks != now.Breaks:
		// This fails the call that is with go-zookeeper too, whatever becomes of it:
		// there is no telling which connection, or which session, will have answered.
		d.Closed()
	case told.session != 0 && told.session != now.session:
		told.session, d.wantsSession = 0, false
		d.Expired()
	case !d.Up() && now.up && d.wantsSession:
		*told = *now
		d.FailRefused()
		for _, call := range d.Connected() {
			if !call.Fired() {
				d.Submit(call)
			}
		}
		d.listener.Feed(client.Input{Kind: client.Connected, Session: znode.SessionID(now.session)})
	case !d.Up() && told.dials != now.dials:
		told.dials = now.dials
		d.redialled(now.dials - now.dialsAtBreak)
	default:
		return false
	}
	return true
}

// redialled handles the nth dial since the break. go-zookeeper has no event for a
// dial that fails, so each dial but the first stands for the failure of the one before.
func (d *Driver) redialled(n int) {
	d.Dialled()
	d.FailRefused()
	if n > 1 {
		d.Closed()
	}
	if n%d.hosts == 0 {
		d.LapEnded()
	}
}

// Next returns the call to perform now, or nil. Its outcome must go to Finish. go-zookeeper's
// blocking methods keep calls in order only if they are made one at a time.
func (d *Driver) Next() *client.Call {
	if d.sending != nil || len(d.InFlight()) == 0 {
		return nil
	}
	d.sending = d.InFlight()[0]
	return d.sending
}

// Sending returns the call that is being performed, or nil.
func (d *Driver) Sending() *client.Call { return d.sending }

// Resend is Finish for an outcome that is of no use. Next returns the call again.
func (d *Driver) Resend() { d.sending = nil }

// Finish gives the process the outcome of the call that was being performed.
func (d *Driver) Finish(outcome Outcome) {
	call := d.sending
	d.sending = nil
	d.Remove(call.Caller.Call)
	in := client.Input{Kind: client.Replied, ID: call.Caller.Call, Reply: outcome.Reply, Err: d.profile.Errors.InFlight}
	switch {
	case call.Fired():
		return
	case outcome.Reply != nil:
		in.Err = outcome.Reply.Err
	case outcome.Unsent:
		in.Err = cmp.Or(d.profile.Errors.AtLapEnd, in.Err)
	}
	call.Refusal = outcome.Refusal
	d.listener.Feed(in)
}
