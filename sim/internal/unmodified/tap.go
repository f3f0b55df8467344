package unmodified

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/remote"
)

// tap is the remote.Tap of one connection. To the work of a remote.Client it adds
// the delays of a slow machine, and says which acquire each call is for.
type tap struct {
	client *goClient
	socket *slowSocket
	// callers are those of the requests that have been written, and that the line has yet to send.
	callers []caller
}

func (t *tap) Sending(line *remote.Line, call *znode.Call) time.Duration {
	c := t.client
	if watches := call.Watches; watches != nil { // go-zookeeper lists them in the order of a map
		slices.Sort(watches.Data)
		slices.Sort(watches.Exist)
		slices.Sort(watches.Child)
	}
	if c.open++; c.open == 1 {
		c.openSince = c.World.Now()
	}
	if call.Op == znode.CloseSession {
		c.noteClose(line.Session)
	}
	if !remote.IsStep(call) || c.Muted {
		return c.Sending(line, call, 0)
	}
	c.run.wrote = c.run.wrote || call.Op.IsWrite()
	from := t.takeCaller(line.Xid)
	acquire := c.acquireBehind(from)
	var wait time.Duration
	if c.noteUse(line, &call.Request, acquire); c.isSideSession(line.Session) {
		acquire = 0
	} else {
		wait = c.noteCall(line.Session, call)
	}
	gap, stalls := c.machine.Gap(call.Op)
	if stalls { // it may run out a timeout of the lock's, which is out of sight
		c.World.Events.Emit(event.Event{Kind: event.Disturbed, Client: c.ID})
	}
	if acquire != 0 && !c.run.engine.RealTime {
		c.mayPollUntil = c.World.Now() + longestPoll
	}
	if from.place != "" {
		c.World.Events.Emit(event.Event{Kind: event.Located, Client: c.ID, Value: int64(c.LastCall + 1), Text: from.place})
	}
	return wait + gap + c.Sending(line, call, acquire)
}

func (t *tap) takeCaller(xid int32) (from caller) {
	if i := slices.IndexFunc(t.callers, func(c caller) bool { return c.xid == xid }); i >= 0 {
		from, t.callers = t.callers[i], t.callers[i+1:]
	}
	return from
}

func (t *tap) Received(line *remote.Line, m *ensemble.Message) {
	c, lag := t.client, time.Duration(0)
	if m.Kind == ensemble.Connected || m.Kind == ensemble.Response {
		c.waited, c.open, c.openSince = c.waitedForServers(), max(c.open-1, 0), c.World.Now()
	}
	if m.Kind == ensemble.Connected && m.Timeout == 0 {
		// An acquire that has won, and is only slow to return, must not look like one that succeeds although it has been told.
		expired := *m
		c.World.Loop.After(0, func() { c.Received(line, &expired) })
		t.socket.passAfter(1)
		return
	}
	if m.Kind == ensemble.Notification {
		// A holder that has yet to read of its loss must not seem to know of it.
		lag = c.machine.Lag(false)
		c.Notified(line, m, (lag > 0 || t.socket.lag.Armed()) && slices.ContainsFunc(c.threads, (*thread).awaitsLoss))
		t.socket.passAfter(lag)
		return
	}
	if m.Kind == ensemble.Connected {
		c.noteConcurrentSessions()
	}
	struck := c.Received(line, m)
	switch {
	case m.Kind == ensemble.Connected:
		c.dials.Store(0)
		c.run.granted = max(c.run.granted, m.Timeout)
	case m.Kind == ensemble.Response && m.Call.Caller.Call != 0:
		if m.Call.Reply.Err.Answered() && !c.isSideSession(line.Session) {
			for _, each := range c.threads {
				// A shared lock may give one thread the hold that another has asked the servers for.
				if a := each.owner.Open(); a != nil && (a.ID == m.Call.Caller.Acquire || c.run.check.SharedLock) {
					a.Answered(line.Session)
				}
			}
			c.noteAnswer(line.Session, m.Call)
		}
		lag = c.machine.Lag(struck)
	}
	t.socket.passAfter(lag)
}

func (t *tap) Ended(line *remote.Line) {
	t.socket.passAfter(1)
	t.client.open = 0
	t.client.Ended(line)
}

// waitedForServers is how long in all the client has had a request open.
func (c *goClient) waitedForServers() time.Duration {
	if c.open == 0 {
		return c.waited
	}
	return c.waited + c.World.Now() - c.openSince
}
