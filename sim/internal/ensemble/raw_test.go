package ensemble

import (
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
)

// RawConn is a client's connection with no library behind it: it never pings,
// retries or reconnects. Scripts drive it one request at a time.
type RawConn struct {
	end *End
	// Session and Timeout are the server's answer to the handshake. Both stay
	// zero until it comes, and if the session has expired.
	Session znode.SessionID
	Timeout time.Duration
	// Refused is set when the server said that the session has expired.
	Refused bool
	// Broken is set once the server's end has gone.
	Broken bool
	// Logins go with each call.
	Logins *znode.Logins
	// Answered is the last call that got its reply.
	Answered *znode.Call
	// Events have arrived, and wait for the script to take them. BeforeReply is
	// how many of them had arrived when Answered got its reply.
	Events      []znode.Event
	BeforeReply int
}

// DialRaw connects from a node to a server and sends the handshake.
func (e *Ensemble) DialRaw(from *Node, server ID, hello Hello) *RawConn {
	c := &RawConn{}
	c.end = e.net.Dial(from, &e.Server(server).Node, c)
	c.end.Send(hello.Message(&znode.Call{}))
	return c
}

// Send sends a request, whose reply will be in the returned call.
func (c *RawConn) Send(request znode.Request) *znode.Call {
	call := &znode.Call{Request: request, Logins: c.Logins}
	c.end.Send(Message{Kind: Request, Call: call})
	return call
}

// Ping keeps the session alive.
func (c *RawConn) Ping() { c.end.Send(Message{Kind: Ping}) }

// Close drops the socket, which leaves the session open.
func (c *RawConn) Close() { c.end.Close() }

// Receive implements network.Handler.
func (c *RawConn) Receive(m *Message) {
	switch m.Kind {
	case Connected:
		c.Refused = m.Timeout == 0
		if !c.Refused {
			c.Session, c.Timeout = m.Session, m.Timeout
		}
	case Response:
		c.Answered, c.BeforeReply = m.Call, len(c.Events)
	case Notification:
		c.Events = append(c.Events, m.Event)
	default:
	}
}

// Closed implements network.Handler.
func (c *RawConn) Closed() { c.Broken = true }

// New returns an ensemble whose servers are all down.
func New(config Config, net *Network, observer Observer) *Ensemble {
	e := &Ensemble{}
	e.Reset(config, net, observer)
	return e
}
