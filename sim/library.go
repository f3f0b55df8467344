package sim

import (
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// library is the part of a client library that owns the connection: it dials,
// pings, times out and redials, by the rules of its profile.
type library struct {
	host    *host
	profile *client.Profile
	state   linkState
	// ring is the servers in this client's order. tried counts the dials since
	// the last one that worked.
	ring         []ensemble.ID
	index, tried int
	end          *ensemble.End
	// conn numbers the connections, and server is the last one that accepted.
	conn   int
	server ensemble.ID

	session znode.SessionID
	timeout time.Duration
	witness ensemble.Witness
	// queued calls wait for a connection, and sent ones for their replies.
	queued, sent []*client.Call
	// deadline ends the current state; while connected it is the read timeout.
	deadline, pinger loop.Timer
}

type linkState uint8

const (
	stopped linkState = iota
	resting
	dialling
	greeting
	connected
)

func (l *library) init(h *host) {
	*l = library{
		host: h, profile: client.ProfileOf(h.run.cast.Recipe(h.id).Profile),
		ring: l.ring[:0], queued: l.queued[:0], sent: l.sent[:0],
	}
	l.deadline.Init(&h.node.Clock, l.onDeadline)
	l.pinger.Init(&h.node.Clock, l.ping)
	for i := range h.run.ensemble.Size() {
		l.ring = append(l.ring, ensemble.ID(i+1))
		j := h.run.loop.Below(int64(i + 1))
		l.ring[i], l.ring[j] = l.ring[j], l.ring[i]
	}
}

// open starts on a new session.
func (l *library) open() {
	l.stop()
	r := l.host.run
	l.session, l.timeout, l.witness = 0, r.regime.requested, r.ensemble.NewWitness()
	if !l.profile.CarriesCalls || l.conn == 0 {
		// A new handle starts anywhere in its ring, and its first lap is a whole one.
		l.index, l.tried = int(r.loop.Below(int64(len(l.ring)))), -1
	}
	l.rest(0)
}

func (l *library) stop() {
	if l.end != nil {
		l.end.Close()
	}
	l.state, l.end = stopped, nil
	l.deadline.Stop()
	l.pinger.Stop()
}

// rest moves on to the next server, after a pause.
func (l *library) rest(pause time.Duration) {
	l.index = (l.index + 1) % len(l.ring)
	l.tried++
	lapped := l.tried > 0 && l.tried%len(l.ring) == 0
	if lapped {
		pause += l.profile.LapPause
	}
	l.state = resting
	l.deadline.Reset(pause)
	if lapped && l.profile.Queued == client.FailEachLap {
		l.fail(&l.queued, znode.NoServer)
	}
}

func (l *library) onDeadline() {
	switch {
	case l.state == resting:
		l.dial()
	case l.state == dialling && l.end.Established():
		l.state = greeting
		l.deadline.Reset(10*l.readTimeout() - l.profile.DialTimeout)
	case l.state == connected:
		l.Closed()
	default:
		l.host.run.ungreeted = l.host.run.loop.Now()
		l.Closed()
	}
}

func (l *library) readTimeout() time.Duration { return l.timeout * 2 / 3 }

func (l *library) dial() {
	h := l.host
	l.conn++
	l.end = h.run.net.Dial(&h.node, &h.run.ensemble.Server(l.ring[l.index]).Node, l)
	hello := ensemble.Hello{Resume: l.session != 0, Session: l.session, Timeout: l.timeout, Seen: l.witness.Seen}
	l.end.Send(hello.Message(znode.Caller{Client: h.id, Conn: l.conn}))
	if l.profile.DialTimeout > 0 {
		l.state = dialling
		l.deadline.Reset(l.profile.DialTimeout)
	} else {
		l.state = greeting
		l.deadline.Reset(l.timeout / time.Duration(len(l.ring)))
	}
}

// Closed gives up the connection, or the attempt at one.
func (l *library) Closed() {
	wasConnected := l.state == connected
	l.stop()
	if wasConnected {
		l.host.feed(client.Input{Kind: client.Disconnected})
	}
	l.fail(&l.sent, znode.ConnectionLoss)
	if rule := l.profile.Queued; rule == client.FailEachAttempt || rule == client.FailOnDisconnect && wasConnected {
		l.fail(&l.queued, znode.ConnectionLoss)
	}
	l.rest(l.host.run.loop.Within(l.profile.RedialJitter))
	l.host.flush()
}

func (l *library) fail(calls *[]*client.Call, err znode.Code) {
	for _, call := range *calls {
		l.host.feed(client.Input{Kind: client.Replied, ID: call.Caller.Call, Err: err})
	}
	*calls = (*calls)[:0]
}

func (l *library) submit(call *client.Call) {
	switch {
	case call.Fired(): // it ended with its session
	case l.state == connected:
		l.sent = append(l.sent, call)
		l.send(&call.Call)
	default:
		l.queued = append(l.queued, call)
	}
}

func (l *library) send(call *znode.Call) {
	call.Caller.Client, call.Caller.Conn = l.host.id, l.conn
	l.end.Send(ensemble.Message{Kind: ensemble.Request, Call: call})
	if !l.profile.FixedPing {
		l.pinger.Reset(l.timeout / 3)
	}
}

func (l *library) ping() {
	l.end.Send(ensemble.Message{Kind: ensemble.Ping})
	l.pinger.Reset(l.timeout / 3)
}

// Receive implements network.Handler.
func (l *library) Receive(m *ensemble.Message) {
	h := l.host
	switch m.Kind {
	case ensemble.Connected:
		l.greeted(m.Session, m.Timeout)
	case ensemble.Notification:
		l.witness.Notified(m.Event)
		h.feed(client.Input{Kind: client.Notified, Event: m.Event})
	case ensemble.Response:
		l.replied(m.Call)
	default:
	}
	if l.state == connected {
		l.deadline.Reset(l.readTimeout())
	}
	h.flush()
}

func (l *library) replied(call *znode.Call) {
	l.witness.Replied(call)
	if call.Op == znode.SetWatches {
		return
	}
	l.sent = slices.Delete(l.sent, 0, 1)
	in := client.Input{Kind: client.Replied, ID: call.Caller.Call, Err: call.Reply.Err}
	if in.Err.Answered() {
		in.Reply = &call.Reply
	}
	l.host.feed(in)
	l.host.run.injector.reach(l.host.id, call, faults.Replied)
}

func (l *library) greeted(session znode.SessionID, timeout time.Duration) {
	h := l.host
	if timeout == 0 {
		l.stop()
		h.feed(client.Input{Kind: client.Expired})
		return
	}
	l.state, l.session, l.timeout = connected, session, timeout
	l.server, l.tried = l.ring[l.index], 0
	l.pinger.Reset(timeout / 3)

	watches := h.process().Handle().WatchList()
	l.witness.Reconnected(watches != nil)
	ahead := 0
	if watches != nil && !l.profile.WatchesFirst {
		ahead = int(h.run.loop.Below(int64(len(l.queued) + 1)))
	}
	for _, call := range l.queued[:ahead] {
		l.submit(call)
	}
	if watches != nil {
		watches.Since = l.witness.Seen
		l.send(&znode.Call{Request: znode.Request{Op: znode.SetWatches, Watches: watches}})
	}
	for _, call := range l.queued[ahead:] {
		l.submit(call)
	}
	l.queued = l.queued[:0]
	h.feed(client.Input{Kind: client.Connected, Session: session, Timeout: timeout})
}
