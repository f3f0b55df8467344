package ensemble

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
)

// past sums up the log before a committed txn. Together with that txn's tree, it serves as a snapshot.
type past struct {
	txns int
	// sessions are those that were open.
	sessions []openSession
}

type openSession struct {
	id      znode.SessionID
	timeout time.Duration
}

func pastOf(log []*Txn) past {
	if len(log) == 0 || log[0].past == nil {
		return past{}
	}
	return *log[0].past
}

// after returns the summary extended by more txns.
func (p past) after(txns []*Txn) *past {
	sessions := slices.Clone(p.sessions)
	for _, txn := range txns {
		switch id := txn.Call.Session; txn.Call.Op {
		case znode.CreateSession:
			sessions = append(sessions, openSession{id, txn.timeout})
		case znode.CloseSession:
			sessions = slices.DeleteFunc(sessions, func(s openSession) bool { return s.id == id })
		}
	}
	return &past{p.txns + len(txns), sessions}
}

// Compact forgets all but the newest keep committed txns, which must be at least one, so that
// an ensemble can run for ever. A server that is behind keeps its log until a later call, and
// may need a snapshot to catch up. It must be called between events, and not by an Observer.
func (e *Ensemble) Compact(keep int) {
	m := &e.monitor
	n := len(m.committed) - keep
	if n <= 0 {
		return
	}
	m.committed[n].past = pastOf(m.committed).after(m.committed[:n])
	m.committed, m.dropped = slices.Delete(m.committed, 0, n), m.dropped+n
	for i := range e.servers {
		s := &e.servers[i]
		if n := m.dropped - s.disk.dropped; s.serving && n < min(s.applied, s.disk.synced) {
			s.dropOldest(n)
		}
	}
}

// dropOldest shortens a serving server's log, and adjusts every index into it.
func (s *Server) dropOldest(n int) {
	d := &s.disk
	d.log, d.dropped = slices.Delete(d.log, 0, n), d.dropped+n
	d.synced, d.syncing, s.applied = d.synced-n, d.syncing-n, s.applied-n
	if s.leader != nil {
		s.leader.ownAcked -= n
	} else {
		s.follower.acked, s.follower.history = s.follower.acked-n, max(s.follower.history-n, 0)
	}
}
