package unmodified

import (
	"net"
	"slices"
	"sync/atomic"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

// guest is the machine of one client whose code is unmodified. As an
// engine.Library it makes no calls: it tells the process of those that it carries.
type guest struct {
	visit *visit
	host  *engine.Host
	link  engine.Link
	ring  []ensemble.ID
	// lines are the open connections, and intakes are those of all.
	lines   []*line
	intakes []*intake
	// ended are the sessions that the lock knows to be over.
	ended []znode.SessionID
	// backlog is what its goroutines have done. It waits for thaw while the client is paused.
	backlog []func()
	thaw    loop.Timer
	// A crashed client's goroutines run on, but reach nothing.
	crashed atomic.Bool
	// refusing has the bit of each server to which a dial fails at once.
	refusing atomic.Uint32
	tenant
}

// line is an open connection.
type line struct {
	*remote.Line
	intake intake
	number int
	// asked is the session that its handshake named, and unanswered are the process's numbers for its calls.
	asked      znode.SessionID
	unanswered []int
}

var _ interface {
	engine.Library
	client.Guest
	remote.Tap
} = (*guest)(nil)

func (g *guest) Link() *engine.Link { return &g.link }
func (g *guest) Open()              {}
func (g *guest) Submit(*client.Call) {
	panic("a guest's process makes no calls")
}

func (g *guest) KnowsEnded(session znode.SessionID) bool { return slices.Contains(g.ended, session) }

func (g *guest) Uses(session znode.SessionID) bool {
	return slices.ContainsFunc(g.lines, func(l *line) bool { return l.Session == session })
}

func (g *guest) Stop() {
	g.crashed.Store(true)
	for len(g.lines) > 0 {
		g.lines[0].Closed()
	}
}

// hangUp ends every connection at once, for a loop that will not run again.
func (g *guest) hangUp() {
	g.Stop()
	for _, f := range g.backlog {
		f()
	}
	for _, in := range g.intakes {
		in.pass()
	}
}

func (g *guest) Drop(atOnce bool) {
	for _, l := range slices.Clone(g.lines) {
		l.End.Break()
		if atOnce {
			l.Closed()
		}
	}
}

// post has the loop run f, in the client's own time. It may be called from any goroutine.
func (g *guest) post(f func()) {
	g.visit.pace.post(func() { g.backlog = append(g.backlog, f) })
}

func (g *guest) catchUp() {
	done := 0
	for ; done < len(g.backlog) && !g.host.Node.Clock.Frozen(); done++ {
		g.backlog[done]()
	}
	g.backlog = slices.Delete(g.backlog, 0, done)
	if len(g.backlog) > 0 {
		g.thaw.Hasten(0)
	}
}

// dial runs on the client's goroutine.
func (g *guest) dial(server ensemble.ID) net.Conn {
	var packet func([]byte)
	pipe := remote.NewPipe(func(body []byte) { g.post(func() { packet(body) }) })
	g.post(func() { packet = g.accept(server, pipe) })
	return pipe
}

// accept joins a new connection to a server, and returns what takes its packets.
func (g *guest) accept(server ensemble.ID, socket remote.Socket) (packet func(body []byte)) {
	v := g.visit
	g.link.Conn++
	l := &line{number: g.link.Conn, intake: intake{visit: v, socket: socket}}
	l.intake.lag.Init(&g.host.Node.Clock, l.intake.pass)
	l.Line = remote.Dial(&v.run.Net, &g.host.Node, v.Node(server), server, &l.intake, g)
	g.lines, g.intakes = append(g.lines, l), append(g.intakes, &l.intake)
	remote.LimitDial(&v.run.Loop, l.Line)
	if g.crashed.Load() {
		l.Closed()
	}
	return func(body []byte) {
		l.Packet(body)
		v.refused = v.refused || l.Refused
		l.intake.passAfter(0) // the line refuses some requests itself
	}
}
