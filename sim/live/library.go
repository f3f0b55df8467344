package live

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/client/gozk"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

// goLibrary is an engine.Library made of go-zookeeper, under the same gozk.Driver as in zkconn.
// Unlike zkconn, it takes events from a callback, which loses none and keeps the server's order.
type goLibrary struct {
	trial   *trial
	host    *engine.Host
	profile *client.Profile
	link    engine.Link
	// conn is nil between sessions, unless go-zookeeper itself opens the next.
	conn *goConn
	// backlog is what go-zookeeper has done and the client has yet to hear of. resume works it off, unless the client is paused.
	backlog []func()
	resume  loop.Timer
}

// goConn is one zk.Conn, across its reconnections.
type goConn struct {
	*gozk.Driver
	zk     *zk.Conn
	status gozk.Status
	line   *remote.Line
	// session and timeout are those of the last handshake that a server answered.
	session znode.SessionID
	timeout time.Duration
	// sent is set once the driver's call is on the wire, and answered once its reply has been delivered.
	// Whatever follows the reply is held until the call returns, to keep the server's order.
	sent, answered bool
	held           []func()
}

func (t *trial) newClient(m *engine.Machine) engine.Client { return m.RecipeHost(t.newLibrary) }

func (t *trial) newLibrary(host *engine.Host) engine.Library {
	l := &goLibrary{trial: t, host: host, profile: client.ProfileOf(t.run.Config.Recipe(host.ID).Profile)}
	l.resume.Init(&host.Node.Clock, l.catchUp)
	t.libraries = append(t.libraries, l)
	return l
}

func (l *goLibrary) Link() *engine.Link { return &l.link }

func (l *goLibrary) Open() {
	if l.conn == nil || !l.profile.CarriesCalls {
		l.Stop()
		c, size := &goConn{}, l.trial.cluster.Size()
		c.Driver = gozk.NewDriver(l.profile, l, &c.status, size)
		l.conn, l.link.State, l.link.Session = c, engine.Greeting, 0
		c.zk, _ = remote.Connect(l.host.Ring(nil), l.host.Timeout(), 0,
			func(_, address string, _ time.Duration) (net.Conn, error) {
				return l.dial(c, remote.ServerAt(address, size)), nil
			},
			func(event zk.Event) { l.post(c, func() { l.hear(c, event) }) }, nil)
	}
	l.conn.Open()
}

// Stop abandons the session: go-zookeeper's request to close it goes nowhere.
func (l *goLibrary) Stop() {
	c := l.conn
	l.conn, l.link.State = nil, engine.Stopped
	if c == nil {
		return
	}
	if c.line != nil {
		c.line.Closed()
	}
	c.release()
	go c.zk.Close()
}

func (l *goLibrary) Drop(atOnce bool) {
	l.conn.line.End.Break()
	if atOnce {
		l.conn.line.Closed()
	}
}

func (l *goLibrary) Submit(call *client.Call) {
	if !call.Fired() { // or else it ended with its session
		l.conn.Submit(call)
		l.sendNext()
	}
}

// CallsFailFirst implements client.Listener.
func (l *goLibrary) CallsFailFirst() bool { return l.host.CallsFailFirst() }

// Feed implements client.Listener.
func (l *goLibrary) Feed(in client.Input) {
	switch c := l.conn; in.Kind {
	case client.Connected:
		l.link.State, l.link.Session, l.link.Server, in.Timeout = engine.Connected, in.Session, c.line.Server, c.timeout
	case client.Disconnected:
		l.link.State = engine.Greeting
	case client.Expired:
		if l.link.Session = 0; !l.profile.CarriesCalls {
			l.Stop()
		}
	}
	l.host.Feed(in)
}

// post has the loop run f, unless the connection has been abandoned by then.
func (l *goLibrary) post(c *goConn, f func()) {
	l.trial.pacer.Post(func() {
		l.backlog = append(l.backlog, func() {
			if l.conn == c {
				f()
			}
		})
		l.resume.Reset(0)
	})
}

func (l *goLibrary) catchUp() {
	if len(l.backlog) > 0 {
		f := l.backlog[0]
		l.backlog = l.backlog[1:]
		f()
		l.host.Flush()
		l.sendNext()
		l.resume.Reset(0) // one at a time, since any of them may bring on a pause
	}
}

// dial runs on go-zookeeper's goroutine.
func (l *goLibrary) dial(c *goConn, server ensemble.ID) net.Conn {
	var line *remote.Line
	pipe := remote.NewPipe(func(body []byte) { l.post(c, func() { line.Packet(body) }) })
	l.post(c, func() {
		l.link.Conn++
		line = remote.Dial(&l.trial.run.Net, &l.host.Node, l.trial.run.Servers.Node(server), server, orderedPipe{c, pipe}, l)
		c.line = line
		remote.LimitDial(&l.trial.run.Loop, line)
	})
	return pipe
}

// orderedPipe is a remote.Socket that holds back what follows a reply, until that reply's call has returned.
type orderedPipe struct {
	conn *goConn
	pipe *remote.Pipe
}

func (p orderedPipe) Deliver(packets []byte) {
	packets = slices.Clone(packets)
	p.conn.pass(func() { p.pipe.Deliver(packets) })
}

func (p orderedPipe) HangUp() { p.conn.pass(p.pipe.HangUp) }

func (c *goConn) pass(f func()) {
	if c.answered {
		c.held = append(c.held, f)
	} else {
		f()
	}
}

func (c *goConn) release() {
	for _, f := range c.held {
		f()
	}
	c.sent, c.answered, c.held = false, false, nil
}

// Sending implements remote.Tap.
func (l *goLibrary) Sending(_ *remote.Line, call *znode.Call) time.Duration {
	switch call.Op {
	case znode.CreateSession, znode.ResumeSession:
	case znode.SetWatches:
		if l.profile.Watchers == client.DieWithConnection {
			call.Watches = &znode.WatchList{}
		}
	default:
		call.Caller, l.conn.sent = l.conn.Sending().Caller, true
	}
	call.Caller.Client, call.Caller.Conn = l.host.ID, l.link.Conn
	return 0
}

// Ended implements remote.Tap. The client hears of it from go-zookeeper.
func (l *goLibrary) Ended(*remote.Line) {}

// Received implements remote.Tap.
func (l *goLibrary) Received(_ *remote.Line, m *ensemble.Message) {
	switch c := l.conn; {
	case m.Kind == ensemble.Connected:
		c.session, c.timeout = m.Session, m.Timeout
	case m.Kind == ensemble.Response && c.Sending() != nil && m.Call.Caller.Call == c.Sending().Caller.Call:
		c.answered = true
	}
}

func (l *goLibrary) hear(c *goConn, event zk.Event) {
	c.status.Hear(event)
	switch {
	case event.Type == zk.EventNotWatching:
	case event.Type != zk.EventSession:
		l.host.Notify(gozk.Notification(event).Event)
	case event.State == zk.StateHasSession:
		c.status.Set(true, int64(c.session))
	case event.State == zk.StateExpired:
		c.status.Set(false, 0)
	case c.Sending() != nil && !c.sent:
		// go-zookeeper may yet send this call on its next connection. To fail it with this
		// one would blame the recipe for a write that no library makes after its failure.
		c.Remove(c.Sending().Caller.Call)
	}
	for l.conn == c && c.Step() {
	}
}

func (l *goLibrary) sendNext() {
	c := l.conn
	if c == nil || !c.Up() || c.line.Ended() { // go-zookeeper is about to find that it has ended
		return
	}
	if call := c.Next(); call != nil {
		request := call.Request
		go func() {
			outcome := gozk.Caller{Conn: c.zk, ACL: zk.WorldACL(zk.PermAll)}.Perform(&request)
			l.post(c, func() { l.returned(c, call, outcome) })
		}()
	}
}

func (l *goLibrary) returned(c *goConn, call *client.Call, outcome gozk.Outcome) {
	if outcome.Refusal != nil {
		l.trial.real.Abort(fmt.Errorf("%v: %w", &call.Request, outcome.Refusal))
	}
	c.release()
	c.Finish(outcome)
	if outcome.Reply != nil {
		l.trial.run.Reach(&call.Call, faults.Replied)
	}
}
