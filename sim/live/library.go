package live

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/zkcall"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

// library is an engine.Library made of go-zookeeper. The process above it adds
// the rest of its profile, as it does in the simulator.
type library struct {
	trial   *trial
	host    *engine.Host
	profile *client.Profile
	link    engine.Link
	// handle is nil between sessions, unless go-zookeeper itself opens the next.
	handle *handle
	// queued calls have yet to go to go-zookeeper, whose blocking methods keep
	// calls in order only if they are made one at a time.
	queued []*client.Call
	// backlog is what go-zookeeper has done. It waits for thaw while the client is paused.
	backlog []func()
	thaw    loop.Timer
}

// handle is one go-zookeeper connection.
type handle struct {
	conn *zk.Conn
	line *remote.Line
	// welcome is the last handshake that was accepted.
	welcome client.Input
	// call is with go-zookeeper, and sent once it is on the wire. Once its reply has been delivered it is answered,
	// and all that follows is held until it returns, to keep the server's order.
	call           *client.Call
	sent, answered bool
	held           []func()
}

func (t *trial) newLibrary(host *engine.Host) engine.Library {
	l := &library{trial: t, host: host, profile: client.ProfileOf(t.run.Config.Recipe(host.ID).Profile)}
	l.thaw.Init(&host.Node.Clock, l.catchUp)
	t.libraries = append(t.libraries, l)
	return l
}

func (l *library) Link() *engine.Link { return &l.link }

func (l *library) Open() {
	if l.handle != nil && l.profile.CarriesCalls {
		return
	}
	l.Stop()
	h := &handle{}
	l.handle, l.link.State, l.link.Session = h, engine.Greeting, 0
	h.conn, _ = remote.Connect(l.host.Ring(nil), l.host.Timeout(), 0,
		func(_, address string, _ time.Duration) (net.Conn, error) {
			return l.dial(h, remote.ServerAt(address, l.trial.cluster.Size())), nil
		},
		func(event zk.Event) { l.post(h, func() { l.hear(event) }) })
}

// Stop abandons the session: go-zookeeper's request to close it goes nowhere.
func (l *library) Stop() {
	h := l.handle
	l.handle, l.link.State = nil, engine.Stopped
	if h == nil {
		return
	}
	if h.line != nil {
		h.line.Closed()
	}
	h.release()
	go h.conn.Close()
}

func (l *library) Drop(atOnce bool) {
	l.handle.line.End.Break()
	if atOnce {
		l.handle.line.Closed()
	}
}

func (l *library) Submit(call *client.Call) {
	l.queued = append(l.queued, call)
	l.sendNext()
}

// post has the loop run f, unless the handle has been abandoned.
func (l *library) post(h *handle, f func()) {
	l.trial.pacer.Post(func() {
		l.backlog = append(l.backlog, func() {
			if l.handle == h {
				f()
			}
		})
		l.thaw.Reset(0)
	})
}

func (l *library) catchUp() {
	if len(l.backlog) > 0 {
		f := l.backlog[0]
		l.backlog = l.backlog[1:]
		f()
		l.host.Flush()
		l.sendNext()
		l.thaw.Reset(0) // one at a time, since any of them may bring on a pause
	}
}

// dial runs on go-zookeeper's goroutine.
func (l *library) dial(h *handle, server ensemble.ID) net.Conn {
	var line *remote.Line
	pipe := remote.NewPipe(func(body []byte) { l.post(h, func() { line.Packet(body) }) })
	l.post(h, func() {
		l.link.Conn++
		line = remote.Dial(&l.trial.run.Net, &l.host.Node, l.trial.servers.Node(server), server, gate{h, pipe}, l)
		h.line = line
		remote.LimitDial(&l.trial.run.Loop, line)
	})
	return pipe
}

// gate is a pipe that keeps to a handle's order.
type gate struct {
	handle *handle
	pipe   *remote.Pipe
}

func (g gate) Deliver(packets []byte) {
	packets = slices.Clone(packets)
	g.handle.pass(func() { g.pipe.Deliver(packets) })
}

func (g gate) HangUp() { g.handle.pass(g.pipe.HangUp) }

func (h *handle) pass(f func()) {
	if h.answered {
		h.held = append(h.held, f)
	} else {
		f()
	}
}

func (h *handle) release() {
	for _, f := range h.held {
		f()
	}
	h.call, h.sent, h.answered, h.held = nil, false, false, nil
}

// Sending implements remote.Tap.
func (l *library) Sending(_ *remote.Line, call *znode.Call) time.Duration {
	switch call.Op {
	case znode.CreateSession, znode.ResumeSession:
	case znode.SetWatches:
		if l.profile.Watchers == client.DieWithConnection {
			call.Watches = &znode.WatchList{}
		}
	default:
		call.Caller, l.handle.sent = l.handle.call.Caller, true
	}
	call.Caller.Client, call.Caller.Conn = l.host.ID, l.link.Conn
	return 0
}

// Ended implements remote.Tap. go-zookeeper tells of it.
func (l *library) Ended(*remote.Line) {}

// Received implements remote.Tap.
func (l *library) Received(_ *remote.Line, m *ensemble.Message) {
	switch h := l.handle; {
	case m.Kind == ensemble.Connected:
		h.welcome = client.Input{Kind: client.Connected, Session: m.Session, Timeout: m.Timeout}
	case m.Kind == ensemble.Response && h.call != nil && m.Call.Caller.Call == h.call.Caller.Call:
		h.answered = true
	}
}

func (l *library) hear(event zk.Event) {
	h := l.handle
	switch {
	case event.Type == zk.EventNotWatching:
	case event.Type != zk.EventSession:
		l.host.Feed(client.Input{Kind: client.Notified, Event: znode.Event{Type: znode.EventType(event.Type), Path: event.Path}})
	case event.State == zk.StateHasSession:
		l.link.State, l.link.Session, l.link.Server = engine.Connected, h.welcome.Session, h.line.Server
		l.host.Feed(h.welcome)
	case event.State == zk.StateExpired:
		l.link.Session = 0
		if !l.profile.CarriesCalls {
			l.Stop()
		}
		l.host.Feed(client.Input{Kind: client.Expired})
	case event.State == zk.StateDisconnected:
		wasConnected := l.link.State == engine.Connected
		l.link.State = engine.Greeting
		if wasConnected {
			var inFlight []*client.Call
			if h.sent && !h.answered {
				inFlight = append(inFlight, h.call)
			}
			l.host.Disconnect(l.profile, &inFlight)
		}
		if l.profile.Queued.FailsAtClose(wasConnected) {
			l.host.Fail(&l.queued, znode.ConnectionLoss)
		}
	}
}

// sendNext gives go-zookeeper a call. Only a profile that carries calls to a new session lets it queue one.
func (l *library) sendNext() {
	l.queued = slices.DeleteFunc(l.queued, (*client.Call).Fired)
	h, connected := l.handle, l.link.State == engine.Connected
	switch {
	case h == nil || h.call != nil || len(l.queued) == 0 || !connected && !l.profile.CarriesCalls:
		return
	case connected && h.line.Ended():
		return // go-zookeeper is about to find out
	}
	call := l.queued[0]
	h.call, l.queued = call, l.queued[1:]
	request := call.Request
	go func() {
		outcome := zkcall.Caller{Conn: h.conn, ACL: zk.WorldACL(zk.PermAll)}.Perform(&request)
		l.post(h, func() { l.returned(call, outcome) })
	}()
}

func (l *library) returned(call *client.Call, outcome zkcall.Outcome) {
	l.handle.release()
	in := client.Input{Kind: client.Replied, ID: call.Caller.Call, Err: znode.ConnectionLoss, Reply: outcome.Reply}
	switch {
	case outcome.Reply != nil:
		in.Err = in.Reply.Err
	case outcome.Refusal != nil:
		l.trial.abort(fmt.Errorf("%v: %w", &call.Request, outcome.Refusal))
	case outcome.Unsent && l.profile.Queued == client.FailEachLap:
		in.Err = znode.NoServer
	}
	l.host.Feed(in)
	if in.Reply != nil {
		l.trial.run.Reach(&call.Call, faults.Replied)
	}
}
