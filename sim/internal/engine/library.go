package engine

import (
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// library is a simulated Library: it dials, pings, times out and redials, by the rules of its profile.
type library struct {
	host    *Host
	profile *client.Profile
	link    Link
	// ring is the servers in this client's order. tried counts the dials since
	// the last one that worked, or in kazoo's loop since the first.
	ring         []ensemble.ID
	index, tried int
	end          *ensemble.End
	// lapPause is the next one, before any jitter.
	lapPause time.Duration

	timeout time.Duration
	witness ensemble.Witness
	// queued calls wait for a connection, and sent ones for their replies.
	queued, sent []*client.Call
	// deadline ends the current state; while connected it is the read timeout.
	deadline, pinger loop.Timer
	// refusing is set while calls fail for want of a session. They wait in refused for
	// refuser, since Submit may not feed the host.
	refusing bool
	refused  []*client.Call
	refuser  loop.Timer
}

func (l *library) init(h *Host) *library {
	*l = library{
		host: h, profile: client.ProfileOf(h.run.Config.Recipe(h.ID).Profile),
		ring: h.Ring(l.ring[:0]), queued: l.queued[:0], sent: l.sent[:0], witness: l.witness,
	}
	l.deadline.Init(&h.Node.Clock, l.onDeadline)
	l.pinger.Init(&h.Node.Clock, l.ping)
	l.lapPause = l.profile.LapPause
	if l.profile.RefusesExpired {
		l.refuser.Init(&h.Node.Clock, l.refuse)
	}
	return l
}

func (l *library) Link() *Link { return &l.link }

func (l *library) Drop(atOnce bool) {
	l.end.Break()
	if atOnce {
		l.Closed()
	}
}

func (l *library) Open() {
	l.Stop()
	r := l.host.run
	l.link.Session, l.timeout = 0, r.regime.requested
	l.witness.Reset(&r.ensemble)
	if keepsLap := l.profile.CarriesCalls || l.profile.MaxLapPause > 0; !keepsLap || l.link.Conn == 0 {
		// A new handle starts anywhere in its ring, and its first lap is a whole one.
		l.index, l.tried = int(r.Loop.Below(int64(len(l.ring)))), -1
	}
	if r.Meter != nil && l.link.Conn == 0 {
		l.index = -1
	}
	l.rest(0)
}

func (l *library) Stop() {
	if l.end != nil {
		l.end.Close()
	}
	l.link.State, l.end = Stopped, nil
	l.deadline.Stop()
	l.pinger.Stop()
}

// rest moves on to the next server, after a pause.
func (l *library) rest(pause time.Duration) {
	l.index = (l.index + 1) % len(l.ring)
	l.tried++
	lapped := l.tried > 0 && l.tried%len(l.ring) == 0
	if lapped {
		pause += l.endLap()
	}
	l.link.State = resting
	l.deadline.Reset(pause)
	if lapped && l.profile.Queued == client.FailEachLap {
		l.host.Fail(&l.queued, znode.NoServer)
	}
}

// endLap returns the pause before the next.
func (l *library) endLap() time.Duration {
	if l.profile.MaxLapPause == 0 {
		return l.lapPause
	}
	r := l.host.run
	pause := l.lapPause*6/10 + r.Loop.Within(l.lapPause*8/10)
	l.lapPause, l.ring = min(2*pause, l.profile.MaxLapPause), l.host.Ring(l.ring[:0])
	r.redial = max(r.redial, r.Loop.Now()+pause)
	return pause
}

func (l *library) onDeadline() {
	switch {
	case l.link.State == resting:
		l.dial()
	case l.link.State == dialling && l.end.Established():
		l.link.State = Greeting
		l.deadline.Reset(10*l.readTimeout() - l.profile.DialTimeout)
	case l.link.State == Connected:
		l.Closed()
	default:
		l.host.run.ungreeted = l.host.run.Loop.Now()
		l.Closed()
	}
}

func (l *library) readTimeout() time.Duration { return l.timeout * 2 / 3 }

func (l *library) dial() {
	h := l.host
	l.link.Conn++
	l.refusing = false
	l.end = h.run.Net.Dial(&h.Node, &h.run.ensemble.Server(l.ring[l.index]).Node, l)
	hello := ensemble.Hello{Resume: l.link.Session != 0, Session: l.link.Session, Timeout: l.timeout, Seen: l.witness.Seen}
	call := h.run.hellos.New()
	call.Caller = znode.Caller{Client: h.ID, Conn: l.link.Conn}
	l.end.Send(hello.Message(call))
	if l.profile.DialTimeout > 0 {
		l.link.State = dialling
		l.deadline.Reset(l.profile.DialTimeout)
	} else {
		l.link.State = Greeting
		l.deadline.Reset(l.timeout / time.Duration(len(l.ring)))
	}
}

// Closed gives up the connection, or the attempt at one.
func (l *library) Closed() {
	wasConnected := l.link.State == Connected
	l.Stop()
	if wasConnected {
		l.host.Disconnect(l.profile, &l.sent)
	}
	l.host.Fail(&l.sent, znode.ConnectionLoss)
	if l.profile.Queued.FailsAtClose(wasConnected) {
		l.host.Fail(&l.queued, znode.ConnectionLoss)
	}
	l.rest(l.host.run.Loop.Within(l.profile.RedialJitter))
	l.host.Flush()
}

func (l *library) Submit(call *client.Call) {
	switch {
	case call.Fired(): // it ended with its session
	case l.link.State == Connected:
		l.sent = append(l.sent, call)
		l.send(&call.Call)
	case l.refusing:
		l.refused = append(l.refused, call)
		l.refuser.Reset(0)
	default:
		l.queued = append(l.queued, call)
	}
}

func (l *library) refuse() {
	l.host.Fail(&l.refused, znode.SessionExpired)
	l.host.Flush()
}

func (l *library) send(call *znode.Call) {
	call.Caller.Client, call.Caller.Conn = l.host.ID, l.link.Conn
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
		h.Feed(client.Input{Kind: client.Notified, Event: m.Event})
	case ensemble.Response:
		l.replied(m.Call)
	default:
	}
	if l.link.State == Connected {
		l.deadline.Reset(l.readTimeout())
	}
	h.Flush()
}

func (l *library) replied(call *znode.Call) {
	l.witness.Replied(call)
	if call.Op == znode.SetWatches {
		return
	}
	l.sent = slab.Without(l.sent, 0)
	in := client.Input{Kind: client.Replied, ID: call.Caller.Call, Err: call.Reply.Err}
	if in.Err.Answered() {
		in.Reply = &call.Reply
	}
	l.host.Feed(in)
	l.host.run.Reach(call, faults.Replied)
}

func (l *library) greeted(session znode.SessionID, timeout time.Duration) {
	h := l.host
	l.lapPause = l.profile.LapPause
	if timeout == 0 {
		l.Stop()
		l.refusing = l.profile.RefusesExpired
		h.Feed(client.Input{Kind: client.Expired})
		return
	}
	l.link.State, l.link.Session, l.timeout = Connected, session, timeout
	l.link.Server = l.ring[l.index]
	if l.profile.MaxLapPause == 0 {
		l.tried = 0
	}
	l.pinger.Reset(timeout / 3)

	watches := h.Process().Handle().WatchList()
	l.witness.Reconnected(watches != nil)
	ahead := 0
	if watches != nil && !l.profile.WatchesFirst {
		ahead = int(h.run.Loop.Below(int64(len(l.queued) + 1)))
	}
	for _, call := range l.queued[:ahead] {
		l.Submit(call)
	}
	if watches != nil {
		watches.Since = l.witness.Seen
		l.send(&znode.Call{Request: znode.Request{Op: znode.SetWatches, Watches: watches}})
	}
	for _, call := range l.queued[ahead:] {
		l.Submit(call)
	}
	l.queued = l.queued[:0]
	h.Feed(client.Input{Kind: client.Connected, Session: session, Timeout: timeout})
}
