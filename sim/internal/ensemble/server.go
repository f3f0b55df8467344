package ensemble

import (
	"fmt"
	"math/bits"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/network"
)

// Role is where a server stands in the protocol.
type Role uint8

// The roles.
const (
	Down Role = iota
	// Leaving is between two quorums: the server flushes its log before it votes.
	Leaving
	Looking
	Following
	Leading
	Observing
)

func (r Role) String() string {
	return [...]string{"DOWN", "LEAVING", "LOOKING", "FOLLOWING", "LEADING", "OBSERVING"}[r]
}

// shutdownTime is how long a server takes to stop its request processors.
const shutdownTime = 20 * time.Millisecond

// Server is one member of the ensemble.
type Server struct {
	Node Node
	id   ID
	e    *Ensemble

	// What survives a crash.
	disk                        disk
	acceptedEpoch, currentEpoch uint32
	sessionsCreated             int64

	role    Role
	serving bool
	// tree is the result of the log's first `applied` txns. zxid is the last of
	// them, or the start of a new leader's epoch.
	applied int
	tree    znode.Tree
	zxid    znode.Zxid

	leaving  loop.Timer
	election election
	leader   *leader   // while Leading
	follower *follower // while Following or Observing
	sessions []*localSession
	events   []znode.Event // scratch
}

func (s *Server) init(e *Ensemble, id ID) {
	*s = Server{
		e: e, id: id, Node: s.Node, disk: disk{log: s.disk.log[:0]}, election: election{peers: s.election.peers},
		sessions: s.sessions[:0], events: s.events,
	}
	// Ticks fall on each server's own monotonic clock, which starts anywhere.
	s.Node.Reset(id.String(), loop.NewClock(e.loop, e.loop.Within(e.config.Tick)))
	s.disk.init(s)
	s.election.init(s)
	s.leaving.Init(&s.Node.Clock, s.lookIfFlushed)
}

// ID is the server's myid.
func (s *Server) ID() ID { return s.id }

// Role is the server's role.
func (s *Server) Role() Role { return s.role }

// Serving reports whether the server accepts clients.
func (s *Server) Serving() bool { return s.serving }

// Epoch is the epoch of the last leader that the server synchronised with.
func (s *Server) Epoch() uint32 { return s.currentEpoch }

// Tree is the data that the server would answer reads from.
func (s *Server) Tree() znode.Tree { return s.tree }

// Zxid is the last zxid that the server has applied, or the start of its epoch if that is later.
func (s *Server) Zxid() znode.Zxid { return s.zxid }

// Log is the server's log, which the caller must not change.
func (s *Server) Log() []*Txn { return s.disk.log }

func (s *Server) String() string {
	if s.serving {
		return fmt.Sprintf("%v, serves epoch %d from zxid %v", s.role, s.currentEpoch, s.zxid)
	}
	return s.role.String()
}

// SlowDisk adds extra to each fsync from now on; a negative extra takes it back.
func (s *Server) SlowDisk(extra time.Duration) { s.disk.extra += extra }

// Start boots a server that is down.
func (s *Server) Start() {
	if s.role == Down {
		s.Node.Accept = s.accept
		s.zxid = s.disk.snapshot
		s.look()
	}
}

// Crash kills the server. Whatever it had not synced is lost.
func (s *Server) Crash() {
	if s.role == Down {
		return
	}
	s.Node.Accept = nil
	s.Node.Crash()
	s.stop(Down)
	s.leaving.Stop()
	s.election.reset()
	s.disk.crash()
}

func (s *Server) accept(end *End, first *Message) network.Handler[Message] {
	switch {
	case first.Kind == Vote:
		return s.election.accept(end, first.From)
	case (first.Kind == FollowerInfo || first.Kind == ObserverInfo) && s.role == Leading:
		return s.leader.accept(end, first.From)
	case first.Kind == Connect && s.serving:
		c := s.e.memory.conns.New()
		c.server, c.end = s, end
		return c
	default:
		return nil
	}
}

// leaveQuorum gives up leading, following or observing, and goes back to the election.
func (s *Server) leaveQuorum() {
	pause := shutdownTime
	if s.role == Observing {
		pause += s.e.loop.Within(longestObserverPause)
	}
	s.stop(Leaving)
	s.leaving.Reset(pause)
}

func (s *Server) stop(next Role) {
	s.closeClients()
	if s.leader != nil {
		s.leader.stop()
	}
	if s.follower != nil {
		s.follower.stop()
	}
	s.leader, s.follower, s.serving = nil, nil, false
	s.become(next)
}

func (s *Server) become(role Role) {
	s.role = role
	s.e.changed(s)
}

func (s *Server) startServing() {
	s.serving = true
	s.e.changed(s)
}

// lookIfFlushed enters the election only once the log is on disk, since a vote must not rest on txns that a
// crash could still take away.
func (s *Server) lookIfFlushed() {
	if !s.leaving.Armed() && s.disk.flushed() {
		s.look()
	}
}

// look enters the election with the whole log applied, committed or not.
func (s *Server) look() {
	ownEpoch := s.zxid
	s.applyAll()
	s.zxid = max(s.zxid, ownEpoch)
	s.become(Looking)
	s.election.begin()
}

// applyAll rebuilds the tree from the whole log, while no client is connected.
func (s *Server) applyAll() {
	s.applied, s.tree, s.zxid = len(s.disk.log), znode.Empty(), 0
	if s.applied > 0 {
		last := s.disk.log[s.applied-1]
		s.tree, s.zxid = last.Tree, last.Zxid
	}
}

// applyNext applies the next txn of the log, which is now committed.
func (s *Server) applyNext() {
	txn := s.disk.log[s.applied]
	s.e.commit(s, s.applied)
	s.applied++
	s.tree, s.zxid = txn.Tree, txn.Zxid
	s.tellClients(txn)
}

func (s *Server) logSynced() {
	switch s.role {
	case Leaving:
		s.lookIfFlushed()
	case Following, Observing:
		s.follower.acknowledge()
	case Leading:
		s.leader.ackOwnLog()
	}
}

func (s *Server) ticks(n int) time.Duration { return time.Duration(n) * s.e.config.Tick }

// members is a set of servers.
type members uint32

const maxServers = 30

func (m *members) add(id ID)    { *m |= 1 << id }
func (m *members) remove(id ID) { *m &^= 1 << id }

// isQuorum counts only the voters.
func (e *Ensemble) isQuorum(m members) bool {
	voters := members(1)<<(e.config.Servers+1) - 1
	return bits.OnesCount32(uint32(m&voters)) >= e.quorum
}
