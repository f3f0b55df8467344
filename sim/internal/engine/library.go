package engine

import (
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// simLibrary is a simulated Library. It dials, pings, times out and redials with the
// timings of its profile, and leaves the fate of each call to a client.Connection.
type simLibrary struct {
	host    *Host
	profile *client.Profile
	link    Link
	conn    client.Connection
	// ring is the servers in this client's order, and index the one in use. tried counts
	// the dials since the last one that worked or, for kazoo, since the first.
	ring         []ensemble.ID
	index, tried int
	end          *ensemble.End
	// lapPause is the pause at the end of the current lap, before any jitter.
	lapPause time.Duration

	timeout time.Duration
	witness ensemble.Witness
	// expiresItself is set for a release that gives up a session. heard is when it last read from a server, or a server took its dial.
	expiresItself bool
	heard         time.Duration
	// pinged is set while a ping has had no answer, and unwritable once a write has failed.
	pinged, unwritable bool
	// deadline ends the current state; while connected it is the read timeout.
	// refuser fails the refused calls, since Submit may not feed the host.
	deadline, pinger, refuser loop.Timer
}

func (l *simLibrary) init(h *Host) Library {
	*l = simLibrary{
		host: h, profile: client.ProfileOf(h.run.Config.Recipe(h.ID).Profile),
		ring: h.Ring(l.ring[:0]), conn: l.conn, witness: l.witness,
	}
	l.conn.Reset(l.profile, h)
	l.deadline.Init(&h.Node.Clock, l.onDeadline)
	l.pinger.Init(&h.Node.Clock, l.ping)
	l.lapPause = l.profile.LapPause
	l.expiresItself = l.profile.MayExpireItself && !h.run.Steady && h.choices.library.Chance(50)
	if l.profile.Errors.AfterExpiry != znode.OK {
		l.refuser.Init(&h.Node.Clock, l.refuse)
	}
	return l
}

func (l *simLibrary) Link() *Link { return &l.link }

func (l *simLibrary) Drop(atOnce bool) {
	l.end.Break()
	if atOnce {
		l.Closed()
	}
}

func (l *simLibrary) Open() {
	l.Stop()
	r := l.host.run
	l.link.Session, l.timeout = 0, r.timings.requested
	l.witness.Reset(&r.ensemble)
	if keepsLap := l.profile.CarriesCalls || l.profile.MaxLapPause > 0; !keepsLap || l.link.Conn == 0 {
		// A new handle starts anywhere in its ring, and its first lap is a whole one.
		l.index, l.tried = int(l.host.choices.library.Int64N(int64(len(l.ring)))), -1
	}
	if r.Steady && l.link.Conn == 0 || r.Config.Sites.PreferOwn {
		l.index = -1
	}
	l.rest(0)
}

func (l *simLibrary) Stop() {
	if l.end != nil {
		l.end.Close()
	}
	l.link.State, l.end, l.pinged, l.unwritable = Stopped, nil, false, false
	l.deadline.Stop()
	l.pinger.Stop()
}

// rest moves on to the next server, after a pause.
func (l *simLibrary) rest(pause time.Duration) {
	l.index = (l.index + 1) % len(l.ring)
	l.tried++
	lapped := l.tried > 0 && l.tried%len(l.ring) == 0
	if lapped {
		pause += l.endLap()
	}
	l.link.State = resting
	l.deadline.Reset(pause)
	if lapped {
		l.conn.LapEnded()
	}
}

// endLap returns the pause before the next lap.
func (l *simLibrary) endLap() time.Duration {
	if l.profile.MaxLapPause == 0 {
		return l.lapPause
	}
	r := l.host.run
	pause := l.lapPause*6/10 + l.host.choices.library.Within(l.lapPause*8/10)
	l.lapPause, l.ring = min(2*pause, l.profile.MaxLapPause), l.host.Ring(l.ring[:0])
	r.redial = max(r.redial, r.Loop.Now()+pause)
	return pause
}

func (l *simLibrary) onDeadline() {
	switch {
	case l.sessionTimedOut():
		l.giveUpSession()
	case l.link.State == resting:
		l.dial()
	case l.link.State == dialling && l.end.Established():
		l.link.State = Greeting
		l.deadline.Reset(10*l.readTimeout() - l.profile.DialTimeout)
	case l.link.State == Connected:
		l.Closed()
	default:
		l.host.run.handshakeFailed = l.host.run.Loop.Now()
		l.Closed()
	}
}

func (l *simLibrary) readTimeout() time.Duration { return l.timeout * 2 / 3 }

// sessionTimedOut reports whether the client takes its session for expired, without a word from any server.
func (l *simLibrary) sessionTimedOut() bool {
	return l.expiresItself && l.link.Session != 0 && l.host.Node.Clock.Now()-l.heard >= l.timeout*4/3
}

func (l *simLibrary) giveUpSession() {
	h, connected := l.host, l.conn.Up()
	l.Stop()
	if connected { // only a stalled client misses its read timeout
		l.conn.Closed()
	}
	h.run.Events.Emit(event.Event{Kind: event.Remarked, Client: h.ID, Text: GivesUpSession})
	l.conn.Expired()
	h.Flush()
}

// GivesUpSession is the story's line for a client that expires its own session.
const GivesUpSession = "has reached no server for 4/3 of its timeout, and gives its session up, as Java's client does from 3.9.3"

func (l *simLibrary) dial() {
	h := l.host
	l.link.Conn++
	l.conn.Dialled()
	l.end = h.run.Net.Dial(&h.Node, &h.run.ensemble.Server(l.ring[l.index]).Node, l)
	if l.expiresItself && l.end.Reaches() { // even a server that does not serve takes the dial
		l.heard = h.Node.Clock.Now()
	}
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
func (l *simLibrary) Closed() {
	unwritable := l.unwritable
	if l.link.State == Connected && l.index > 0 && l.host.run.Config.Sites.PreferOwn {
		l.index = -1 // its own site may be back
	}
	l.Stop()
	if unwritable {
		l.conn.WriteFailed()
	} else {
		l.conn.Closed()
	}
	l.rest(l.host.choices.library.Within(l.profile.RedialJitter))
	l.host.Flush()
}

func (l *simLibrary) Submit(call *client.Call) {
	if call.Fired() {
		return // it ended with its session
	}
	if state := l.conn.Submit(call); state == client.InFlight {
		l.send(&call.Call)
		l.checkWrite()
	} else if state == client.Refused {
		l.refuser.Reset(0)
	}
}

// checkWrite lets the write of a call be the first to find that the connection has ended.
func (l *simLibrary) checkWrite() {
	if l.profile.Errors.Unwritten != znode.OK && l.end.Ended() && l.host.WritesMayFail() {
		l.unwritable = true
		l.end.Close()
		l.deadline.Reset(0)
	}
}

func (l *simLibrary) refuse() {
	l.conn.FailRefused()
	l.host.Flush()
}

func (l *simLibrary) send(call *znode.Call) {
	call.Caller.Client, call.Caller.Conn = l.host.ID, l.link.Conn
	l.end.Send(ensemble.Message{Kind: ensemble.Request, Call: call})
	if !l.profile.FixedPing {
		l.pinger.Reset(l.timeout / 3)
	}
}

func (l *simLibrary) ping() {
	if l.pinged && l.profile.NoReadTimeout {
		l.Closed()
		return
	}
	l.pinged = true
	l.end.Send(ensemble.Message{Kind: ensemble.Ping})
	l.pinger.Reset(l.timeout / 3)
}

// Receive implements network.Handler.
func (l *simLibrary) Receive(m *ensemble.Message) {
	h := l.host
	switch m.Kind {
	case ensemble.Connected:
		l.greeted(m.Session, m.Timeout)
	case ensemble.Notification:
		l.witness.Notified(m.Event)
		h.Notify(m.Event)
	case ensemble.Response:
		l.replied(m.Call)
	case ensemble.Pong:
		l.pinged = false
	default:
	}
	if l.expiresItself {
		l.heard = h.Node.Clock.Now()
	}
	if l.link.State == Connected && !l.profile.NoReadTimeout && !l.unwritable {
		l.deadline.Reset(l.readTimeout())
	}
	h.Flush()
}

func (l *simLibrary) replied(call *znode.Call) {
	l.witness.Replied(call)
	if call.Op == znode.SetWatches {
		return
	}
	l.conn.Remove(call.Caller.Call)
	in := client.Input{Kind: client.Replied, ID: call.Caller.Call, Err: call.Reply.Err}
	if in.Err.Answered() {
		in.Reply = &call.Reply
	}
	l.host.Feed(in)
	if l.host.run.Reach(call, faults.Replied) {
		l.host.struckAt = l.host.run.Loop.Now()
	}
}

// greeted takes the answer to the handshake, in which a zero timeout means that the session has expired.
func (l *simLibrary) greeted(session znode.SessionID, timeout time.Duration) {
	h := l.host
	l.lapPause = l.profile.LapPause
	if timeout == 0 {
		l.Stop()
		l.conn.Expired()
		return
	}
	l.link.State, l.link.Session, l.timeout = Connected, session, timeout
	l.link.Server = l.ring[l.index]
	if l.profile.MaxLapPause == 0 {
		l.tried = 0
	}
	l.deadline.Stop()
	l.pinger.Reset(timeout / 3)

	watches := h.Process().Handle().WatchList()
	l.witness.Reconnected(watches != nil)
	queued, ahead := l.conn.Connected(), 0 // ahead of setWatches
	if watches != nil && !l.profile.WatchesFirst {
		ahead = int(h.choices.library.Int64N(int64(len(queued) + 1)))
	}
	for _, call := range queued[:ahead] {
		l.Submit(call)
	}
	if watches != nil {
		watches.Since = l.witness.Seen
		l.send(&znode.Call{Request: znode.Request{Op: znode.SetWatches, Watches: watches}})
	}
	for _, call := range queued[ahead:] {
		l.Submit(call)
	}
	h.Feed(client.Input{Kind: client.Connected, Session: session, Timeout: timeout})
}
