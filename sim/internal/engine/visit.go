package engine

import (
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/remote"
)

// Traffic is what clients have exchanged with one server.
type Traffic struct {
	Received, Sent           int64 // packets
	Connections, Outstanding int
	// Answered calls have taken Total, and from Fastest to Slowest each.
	Answered                int64
	Total, Fastest, Slowest time.Duration
}

// Traffic is a server's, since the service started.
func (v *Service) Traffic(server ensemble.ID) Traffic { return v.traffic[server] }

// visit is one connection to a service.
type visit struct {
	*Service
	who     *visitor
	traffic *Traffic
	// asked has the time of each call that awaits its answer.
	asked []time.Duration
}

// Connect joins a client's socket to a server. The result takes the body of
// each of the client's packets, and nil at the end of its stream.
func (v *Service) Connect(server ensemble.ID, socket remote.Socket) (packet func(body []byte)) {
	var line *remote.Line
	c := &visit{Service: v, traffic: &v.traffic[server]}
	return func(body []byte) {
		if line == nil {
			var hello jute.Hello
			_ = hello.Decode(body) // the line hangs up on a bad one
			c.who = v.find(hello.Session)
			c.traffic.Connections++
			line = remote.Dial(&v.Net, &c.who.node, &v.Server(server).Node, server, socket, c)
			if c.who.crashed {
				line.Closed()
			}
		}
		if body != nil {
			c.traffic.Received++
		}
		line.Packet(body)
	}
}

// Sending implements remote.Tap. Only the calls that a recipe could make count as steps.
func (c *visit) Sending(line *remote.Line, call *znode.Call) time.Duration {
	c.asked = append(c.asked, c.Loop.Now())
	c.traffic.Outstanding++
	if isStep(call.Op) {
		c.who.calls++
		call.Caller.Call = c.who.calls
	}
	if c.reach(line.Session, call, faults.Before) {
		return time.Nanosecond // let the fault take hold first
	}
	return 0
}

// Received implements remote.Tap.
func (c *visit) Received(line *remote.Line, m *ensemble.Message) {
	c.traffic.Sent++
	switch m.Kind {
	case ensemble.Connected:
		c.answered()
		if m.Timeout > 0 {
			c.welcome(c.who, line, m.Timeout)
		}
	case ensemble.Response:
		c.answered()
		c.reach(line.Session, m.Call, faults.Replied)
	default:
	}
}

func (c *visit) answered() {
	t, took := c.traffic, c.Loop.Now()-c.asked[0]
	c.asked = c.asked[1:]
	if t.Answered == 0 || took < t.Fastest {
		t.Fastest = took
	}
	t.Outstanding, t.Answered, t.Total, t.Slowest = t.Outstanding-1, t.Answered+1, t.Total+took, max(t.Slowest, took)
}

// Ended implements remote.Tap.
func (c *visit) Ended(line *remote.Line) {
	c.traffic.Connections--
	c.traffic.Outstanding -= len(c.asked)
	if c.who.line == line {
		c.who.link.State = Stopped
	}
}
