package ensemble

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/loop"
)

// tracker is the leader's table of live sessions. No other server expires any.
type tracker struct {
	ordered []*trackedSession
	// byID is nil until there are more than fewSessions.
	byID  map[znode.SessionID]*trackedSession
	timer loop.Timer
	// few saves ordered its allocations while it is short.
	few [fewSessions]*trackedSession
}

type trackedSession struct {
	id      znode.SessionID
	timeout time.Duration
	// touched is on the leader's clock.
	touched time.Duration
	// owner is the only server that may write for the session, or 0 for any.
	owner ID
}

// fewSessions are quicker to look through than to find by hash.
const fewSessions = 8

func (t *tracker) live(id znode.SessionID) *trackedSession {
	if t.byID != nil {
		return t.byID[id]
	}
	for i := len(t.ordered) - 1; i >= 0; i-- {
		if t.ordered[i].id == id {
			return t.ordered[i]
		}
	}
	return nil
}

func (t *tracker) add(session *trackedSession) {
	t.ordered = append(t.ordered, session)
	if t.byID != nil {
		t.byID[session.id] = session
	} else if len(t.ordered) > fewSessions {
		t.byID = map[znode.SessionID]*trackedSession{}
		for _, each := range t.ordered {
			t.byID[each.id] = each
		}
	}
}

func (t *tracker) remove(id znode.SessionID) {
	delete(t.byID, id)
	t.ordered = slices.DeleteFunc(t.ordered, func(s *trackedSession) bool { return s.id == id })
}

// trackSessions reads the sessions from the log. A new leader cannot know when
// they were last heard from, so each gets a whole new timeout.
func (l *leader) trackSessions() {
	l.sessions.ordered = l.sessions.few[:0]
	l.sessions.timer.Init(&l.server.Node.Clock, l.expireSilent)
	for _, session := range pastOf(l.server.disk.log).sessions {
		l.open(session.id, session.timeout, 0)
	}
	for _, txn := range l.server.disk.log {
		l.track(txn, 0)
	}
}

// track follows a txn that creates or closes a session, and reports whether it did.
func (l *leader) track(txn *Txn, owner ID) bool {
	switch id := txn.Call.Session; txn.Call.Op {
	case znode.CreateSession:
		l.open(id, txn.timeout, owner)
	case znode.CloseSession:
		l.sessions.remove(id)
	default:
		return false
	}
	return true
}

func (l *leader) open(id znode.SessionID, timeout time.Duration, owner ID) {
	now := l.server.Node.Clock.Now()
	session := l.server.e.memory.tracked.New()
	*session = trackedSession{id: id, timeout: timeout, touched: now, owner: owner}
	l.sessions.add(session)
	l.sessions.timer.Hasten(l.expiry(session) - now)
}

// admit decides whether a txn's session may write.
func (l *leader) admit(txn *Txn) znode.Code {
	if l.track(txn, txn.Origin) || txn.Call.Session == 0 || skipsSessionCheck(&txn.Call.Request) {
		return znode.OK
	}
	return l.checkOwner(txn.Call.Session, txn.Origin)
}

// skipsSessionCheck is true of the writes that are answered on any connection, and
// change nothing. A server reads a create's mode before it checks the session,
// and checks a multi's only by way of its operations.
func skipsSessionCheck(request *znode.Request) bool {
	if request.Op == znode.Multi {
		return len(request.Ops) == 0 || skipsSessionCheck(&request.Ops[0])
	}
	return request.Op == znode.Create && !request.KnownMode()
}

// checkOwner is what keeps a request from a session's old connection from
// taking effect after one from its new connection.
func (l *leader) checkOwner(id znode.SessionID, server ID) znode.Code {
	session := l.sessions.live(id)
	switch {
	case session == nil:
		return znode.SessionExpired
	case session.owner != 0 && session.owner != server:
		return znode.SessionMoved
	default:
		session.owner = server
		return znode.OK
	}
}

func (l *leader) touch(id znode.SessionID) *trackedSession {
	session := l.sessions.live(id)
	if session != nil {
		session.touched = l.server.Node.Clock.Now()
	}
	return session
}

// revalidate moves a session to a server, and gives it the timeout of its new
// handshake. It returns that timeout, or 0 if the session has ended.
func (l *leader) revalidate(id znode.SessionID, server ID, timeout time.Duration) time.Duration {
	session := l.touch(id)
	if session == nil {
		return 0
	}
	session.owner, session.timeout = server, timeout
	l.sessions.timer.Hasten(l.expiry(session) - session.touched)
	return timeout
}

// expiry is the first tick after the session's time has run out.
func (l *leader) expiry(session *trackedSession) time.Duration {
	tick := l.server.e.config.Tick
	return ((session.touched+session.timeout)/tick + 1) * tick
}

func (l *leader) expireSilent() {
	now := l.server.Node.Clock.Now()
	for i := 0; i < len(l.sessions.ordered); {
		session := l.sessions.ordered[i]
		if left := l.expiry(session) - now; left > 0 {
			l.sessions.timer.Hasten(left)
			i++
		} else {
			l.expire(session)
		}
	}
}

func (l *leader) expire(session *trackedSession) bool {
	if session != nil {
		l.propose(&znode.Call{Request: znode.Request{Op: znode.CloseSession}, Session: session.id}, 0, 0)
	}
	return session != nil
}
