package remote

import (
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Client is a real client, as its connections show it. It numbers the client's calls, tells the world's
// event stream what the client sends and hears, and lets faults strike at those calls.
// Whoever dials a line for it must call Sending, Received and Ended from that line's Tap.
type Client struct {
	World *engine.World
	Node  *ensemble.Node
	// ID may be set as late as the first accepted handshake.
	ID int
	// Muted is set for a client that counts as dead. Its lines still work, but nobody is told of them.
	Muted bool
	// Timeout is that of its latest session.
	Timeout time.Duration
	// LastCall numbers its calls.
	LastCall int
	// IsSide, if set, picks out the sessions that have nothing to do with the lock. They emit no Connected, Disconnected or Expired event.
	IsSide func(znode.SessionID) bool

	link engine.Link
	// lines are the open connections.
	lines []*Line
	// ended are the sessions that the client has been told are over, or has closed.
	ended []znode.SessionID
}

// Dial opens a connection to a server.
func (c *Client) Dial(server ensemble.ID, socket Socket, tap Tap) *Line {
	c.link.Conn++
	l := Dial(&c.World.Net, c.Node, c.World.Servers.Node(server), server, socket, tap)
	l.number, c.lines = c.link.Conn, append(c.lines, l)
	return l
}

// Link is where its latest connection stands.
func (c *Client) Link() *engine.Link { return &c.link }

// KnowsEnded reports whether it has been told that a session is over, or has closed it.
func (c *Client) KnowsEnded(session znode.SessionID) bool { return slices.Contains(c.ended, session) }

// Uses reports whether it has a connection with that session.
func (c *Client) Uses(session znode.SessionID) bool {
	return slices.ContainsFunc(c.lines, func(l *Line) bool { return l.Session == session })
}

// Sessions yields that of each connection which has one.
func (c *Client) Sessions(yield func(znode.SessionID) bool) {
	for _, l := range c.lines {
		if l.Session != 0 && !yield(l.Session) {
			return
		}
	}
}

// Follow makes a line's session the client's current one.
func (c *Client) Follow(l *Line) {
	c.link.State, c.link.Session, c.link.Server, c.Timeout = engine.Connected, l.Session, l.Server, l.timeout
	c.emit(l, event.Event{Kind: event.Connected, Session: l.Session, Duration: l.timeout})
}

func (c *Client) isSide(session znode.SessionID) bool { return c.IsSide != nil && c.IsSide(session) }

// tellOfLoss tells of a session's expiry or disconnection. For a side session it emits Disturbed, which only excuses the client's errors.
func (c *Client) tellOfLoss(l *Line, session znode.SessionID, kind event.Kind) {
	if c.isSide(session) {
		kind = event.Disturbed
	}
	c.emit(l, event.Event{Kind: kind})
}

// Calling reports whether it is waiting for a reply.
func (c *Client) Calling() bool {
	return slices.ContainsFunc(c.lines, func(l *Line) bool { return len(l.unanswered) > 0 })
}

// Drop resets its connections. With atOnce, the client knows before it makes another call.
func (c *Client) Drop(atOnce bool) {
	for _, l := range slices.Clone(c.lines) {
		if l.End.Break(); atOnce {
			l.Closed()
		}
	}
}

// Close ends its connections at both ends.
func (c *Client) Close() {
	for len(c.lines) > 0 {
		c.lines[0].Closed()
	}
}

// IsStep reports whether a call is the application's own, and so is numbered and can bring on a fault.
// The others are the client library's, as Curator's watch on the ensemble's members is.
func IsStep(call *znode.Call) bool {
	op := call.Op
	return (op >= znode.Exists && op <= znode.Sync || op >= znode.Create && op <= znode.Multi || op >= znode.AddWatch && op <= znode.MultiRead) && call.Path != "/zookeeper/config"
}

// Sending takes a call that is made for an acquire, or for none if that is 0.
// It returns how long to hold the call back, so that a fault which it has brought on takes hold first.
func (c *Client) Sending(l *Line, call *znode.Call, acquire int) time.Duration {
	call.Caller = znode.Caller{Client: c.ID, Conn: l.number}
	switch {
	case call.Op == znode.ResumeSession:
		l.resuming = call.Session
	case call.Op == znode.CloseSession:
		c.ended = append(c.ended, l.Session)
	case IsStep(call) && !c.Muted:
		c.LastCall++
		call.Caller.Call, call.Caller.Acquire, l.unanswered = c.LastCall, acquire, append(l.unanswered, call)
		if l.confirming {
			l.writing = call
		}
		c.emit(l, event.Event{Kind: event.Called, Call: call})
		if c.World.Reach(call, faults.Before) {
			return time.Nanosecond
		}
	}
	return 0
}

// Received takes a message from a server, and reports whether a fault struck together with it.
func (c *Client) Received(l *Line, m *ensemble.Message) (struck bool) {
	switch {
	case m.Kind == ensemble.Connected && m.Timeout == 0:
		c.ended = append(c.ended, l.resuming)
		c.tellOfLoss(l, l.resuming, event.Expired)
	case m.Kind == ensemble.Connected:
		if l.timeout = m.Timeout; !c.isSide(m.Session) {
			c.Follow(l)
		}
	case m.Kind == ensemble.Notification:
		c.Notified(l, m, false)
	case m.Kind == ensemble.Response && m.Call.Caller.Call != 0:
		l.unanswered = l.unanswered[1:]
		replied := event.Event{Kind: event.Replied, Call: m.Call, Code: m.Call.Reply.Err}
		if replied.Code.Answered() {
			replied.Reply = &m.Call.Reply
		}
		c.emit(l, replied)
		return c.World.Reach(m.Call, faults.Replied)
	}
	return false
}

// Notified is Received for a notification. With late, the client does not read it from its socket at once.
func (c *Client) Notified(l *Line, m *ensemble.Message, late bool) {
	c.emit(l, event.Event{Kind: event.Notified, Change: m.Event, Late: late})
}

// Ended takes a line that has been closed.
func (c *Client) Ended(l *Line) {
	c.lines = slices.DeleteFunc(c.lines, func(other *Line) bool { return other == l })
	if !c.Uses(c.link.Session) {
		c.link.State = engine.Greeting
	}
	if l.Session != 0 && !c.KnowsEnded(l.Session) {
		c.tellOfLoss(l, l.Session, event.Disconnected)
	}
	for _, call := range l.unanswered {
		code := znode.ConnectionLoss
		if call == l.writing {
			code = znode.SocketError
		}
		c.emit(l, event.Event{Kind: event.Replied, Call: call, Code: code})
	}
}

func (c *Client) emit(l *Line, e event.Event) {
	if !c.Muted {
		e.Client, e.Conn = c.ID, l.number
		c.World.Events.Emit(e)
	}
}
