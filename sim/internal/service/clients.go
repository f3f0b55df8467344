package service

import (
	"fmt"
	"strconv"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

// stranger is the name of a client that has no session.
const stranger = "c?"

// client is one session. A socket does not say which process is behind it, so each session counts as one client, numbered as they open.
type client struct {
	remote.Client
	node ensemble.Node
	// healed is when the last of its faults will have.
	healed time.Duration
}

func (c *client) Host() *ensemble.Node { return &c.node }
func (c *client) Alive() bool          { return !c.Muted }

// Crash cannot kill a real process. It keeps the client from its session, which is left to expire.
func (c *client) Crash(*faults.Fault) {
	c.Muted = true
	c.Drop(false)
}

// Restart has nothing to do, since the real process asks for a new session by itself.
func (c *client) Restart() {}

// Target implements engine.Clients.
func (s *Service) Target(id int) engine.Target {
	if c := s.byNumber[id]; c != nil {
		return c
	}
	return nil
}

// LockNode implements engine.Clients. No acquire is in sight, so any ephemeral node will do.
func (s *Service) LockNode(id int) string {
	if c, leader := s.byNumber[id], s.ensemble.Leader(); c != nil && leader != nil {
		if paths := leader.Tree().Ephemerals(c.Link().Session); len(paths) > 0 {
			return paths[0]
		}
	}
	return ""
}

// LockDirectory implements engine.Clients.
func (s *Service) LockDirectory() string { return s.directory }

// logEnd says why a session has ended. Only a client's own closeSession has a caller.
func (s *Service) logEnd(call *znode.Call) {
	switch c := s.bySession[call.Session]; {
	case c == nil:
		s.AddLine(stranger, fmt.Sprintf("session %v has expired; the reply to its handshake was lost", call.Session))
	case call.Caller.Client != 0:
		s.AddLine(c.node.Name, fmt.Sprintf("session %v is closed", call.Session))
	default:
		s.AddLine(c.node.Name, fmt.Sprintf("session %v has expired", call.Session))
	}
}

// forget drops a session that has ended. A client that is cut off or stalled must stay so until its faults have healed.
func (s *Service) forget(session znode.SessionID) {
	if c := s.bySession[session]; c != nil {
		delete(s.byNumber, c.ID)
		s.Loop.At(c.healed, loop.Func(func() { delete(s.bySession, session) }))
	}
}

// Traffic is a server's, since the service started.
func (s *Service) Traffic(server ensemble.ID) remote.Traffic { return s.traffic[server] }

// connection is the remote.Tap of one socket.
type connection struct {
	service *Service
	client  *client
	traffic *remote.Traffic
	// asked has the time of each call that awaits its answer.
	asked []time.Duration
	// resuming is the session that its handshake named, if any.
	resuming znode.SessionID
}

func (c *connection) log(text string) { c.service.AddLine(c.client.node.Name, text) }

// Connect joins a client's socket to a server. The result takes the body of
// each of the client's packets, and nil at the end of its stream.
func (s *Service) Connect(server ensemble.ID, socket remote.Socket) (packet func(body []byte)) {
	var line *remote.Line
	c := &connection{service: s, traffic: &s.traffic[server]}
	return func(body []byte) {
		if line == nil {
			var hello jute.Hello
			_ = hello.Decode(body) // the line hangs up on a bad one
			if c.client = s.bySession[hello.Session]; c.client == nil {
				c.client = &client{}
				c.client.World, c.client.Node = &s.World, &c.client.node
				c.client.node.Reset(stranger, loop.NewClock(&s.Loop, 0))
			}
			c.client.node.Site = s.siteOfCaller(server)
			c.traffic.Connections++
			c.resuming = hello.Session
			line = c.client.Dial(server, socket, c)
			if line.OnRefusal = c.log; !c.client.Alive() {
				line.Closed()
			}
		}
		if body != nil {
			c.traffic.Received++
		}
		line.Packet(body)
	}
}

// siteOfCaller takes a client to be beside the server that it dials, unless the scenario says where clients are. A socket does not.
func (s *Service) siteOfCaller(server ensemble.ID) int {
	if len(s.scenario.Sites.Clients) > 0 {
		return s.scenario.SiteOfClient(1)
	}
	return s.scenario.SiteOfServer(int(server))
}

func (c *connection) Sending(line *remote.Line, call *znode.Call) time.Duration {
	c.asked = append(c.asked, c.service.Now())
	c.traffic.Outstanding++
	return c.client.Sending(line, call, 0)
}

func (c *connection) Received(line *remote.Line, m *ensemble.Message) {
	s, t := c.service, c.traffic
	t.Sent++
	if m.Kind == ensemble.Connected || m.Kind == ensemble.Response {
		took := s.Now() - c.asked[0]
		if c.asked = c.asked[1:]; t.Answered == 0 || took < t.Fastest {
			t.Fastest = took
		}
		t.Outstanding, t.Answered, t.Total, t.Slowest = t.Outstanding-1, t.Answered+1, t.Total+took, max(t.Slowest, took)
	}
	if line.Session != 0 && c.client.ID == 0 {
		s.opened++
		c.client.ID, c.client.node.Name = s.opened, "c"+strconv.Itoa(s.opened)
		s.byNumber[s.opened], s.bySession[line.Session] = c.client, c.client
		c.log(fmt.Sprintf("opens session %v on %v, with a timeout of %v", line.Session, line.Server, m.Timeout))
	} else if m.Kind == ensemble.Connected && m.Timeout == 0 {
		c.log(fmt.Sprintf("is refused session %v: it has ended, or is not this client's", c.resuming))
	}
	c.client.Received(line, m)
}

func (c *connection) Ended(line *remote.Line) {
	c.traffic.Connections--
	c.traffic.Outstanding -= len(c.asked)
	c.client.Ended(line)
}
