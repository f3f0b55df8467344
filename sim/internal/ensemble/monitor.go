package ensemble

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/internal/zk/znode"
)

// monitor checks ZooKeeper's guarantees against what the servers do. No server
// reads it. A breach is a bug in the simulator, not in the lock under test.
type monitor struct {
	first error
	// committed is the longest log that any server has treated as committed.
	committed []*Txn
	// dropped counts the txns that compaction has removed from the start of committed.
	dropped int
	epochs  []uint32
	// lastConn has the connection of each live session's newest write.
	lastConn map[znode.SessionID]int
	// raced are the calls that a Stall has let into the leader's race.
	raced []*znode.Call
}

func (m *monitor) breach(format string, args ...any) {
	if m.first == nil {
		m.first = fmt.Errorf(format, args...)
	}
}

// claimEpoch checks that an epoch has one leader.
func (m *monitor) claimEpoch(s *Server) {
	if slices.Contains(m.epochs, s.currentEpoch) {
		m.breach("%v is the second leader of epoch %d", s.id, s.currentEpoch)
	}
	m.epochs = append(m.epochs, s.currentEpoch)
}

// checkNothingLost checks that a new leader has all that earlier epochs committed.
func (m *monitor) checkNothingLost(s *Server) {
	for i, txn := range m.committed {
		i += m.dropped - s.disk.dropped
		if txn.Zxid.Epoch() < s.currentEpoch && (i >= len(s.disk.log) || s.disk.log[i] != txn) {
			m.breach("a committed write is lost: %v leads epoch %d without %v", s.id, s.currentEpoch, txn)
		}
	}
}

func (e *Ensemble) commitApplied(s *Server) {
	for i := range s.applied {
		e.commit(s, i)
	}
}

// commit notes that s treats the i'th txn of its log as committed, and checks
// that committed logs are prefixes of each other.
func (e *Ensemble) commit(s *Server, i int) {
	m, txn := &e.monitor, s.disk.log[i]
	switch i += s.disk.dropped - m.dropped; {
	case i < 0: // too old to compare
	case i < len(m.committed) && m.committed[i] == txn:
	case i < len(m.committed):
		m.breach("committed logs differ: %v has %v in place of %v", s.id, txn, m.committed[i])
	case i > len(m.committed) || s.role != Leading:
		m.breach("%v commits %v, which no leader has", s.id, txn)
	default:
		m.committed = append(m.committed, txn)
		m.checkConnectionOrder(txn)
		e.observer.Committed(txn)
	}
}

// checkConnectionOrder checks that a write from a broken connection does not
// take effect after one that its session sent on a later connection, unless by the leader's race.
func (m *monitor) checkConnectionOrder(txn *Txn) {
	call := txn.Call
	switch conn, last := call.Caller.Conn, m.lastConn[call.Session]; {
	case call.Op == znode.CloseSession:
		delete(m.lastConn, call.Session)
	case conn == last || conn == 0 || !call.Reply.Err.Answered() || skipsSessionCheck(&call.Request):
	case conn > last:
		m.lastConn[call.Session] = conn
	case !slices.Contains(m.raced, call):
		m.breach("%v overtook a write from a later connection of its session", txn)
	}
}
