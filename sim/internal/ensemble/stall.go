package ensemble

import (
	"slices"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Stall holds up all that one follower sends its leader, and ends in the leader's race.
//
// In ZooKeeper, the thread that reads from a follower moves a session to that follower as soon as it reads the
// handshake, but only queues a forwarded write. Another thread checks the write against the session's owner.
// So a write passes that check if a handshake of its session is behind it on the same link, wherever the session
// has been meanwhile. Outside a Stall, the simulated leader takes each message in turn, and the race never happens.
type Stall struct {
	// OnHandshake is called for each session that tries to resume at the follower. It must not call back in.
	OnHandshake func(znode.SessionID)

	learner *learner
	held    []Message
}

// Intercept is offered each write that a follower forwards, as it reaches the leader.
// It may return a new Stall, which then begins with that write. It must not call back in.
type Intercept func(call *znode.Call, follower ID) *Stall

// stalls reports whether a message has been held up.
func (f *learner) stalls(m *Message) bool {
	if intercept := f.leader.server.e.Intercept; f.stall == nil && intercept != nil && m.Kind == Request && m.Call.Op.IsWrite() {
		f.stall = intercept(m.Call, f.id)
	}
	s := f.stall
	if s == nil {
		return false
	}
	s.learner, s.held = f, append(s.held, *m)
	if m.Kind == Revalidate {
		s.OnHandshake(m.Call.Session)
	}
	return true
}

// End gives the leader what was held up: first what the reading thread handles itself, and then the requests.
// It is all lost if the follower's connection has ended meanwhile.
func (s *Stall) End() {
	f := s.learner
	l := f.leader
	if f.stall = nil; l.server.leader != l || !slices.Contains(l.learners, f) {
		return
	}
	for i := range s.held {
		if m := &s.held[i]; m.Kind != Request {
			f.handle(m)
		}
	}
	for i := range s.held {
		if m := &s.held[i]; m.Kind == Request {
			l.server.e.monitor.raced = append(l.server.e.monitor.raced, m.Call)
			f.handle(m)
		}
	}
}
