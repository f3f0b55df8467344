package engine

import (
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Servers is the ensemble, as the faults and the supervisor need it.
type Servers interface {
	Size() int
	// Node is the server's machine on the run's network.
	Node(ensemble.ID) *ensemble.Node
	Role(ensemble.ID) ensemble.Role
	// Leading is the serving leader of the newest epoch, or 0.
	Leading() ensemble.ID
	// Sweeping reports whether an empty container has yet to be removed.
	Sweeping() bool
	// Untidy reports whether there may be an ephemeral node that the stage has not been told of.
	Untidy() bool

	Crash(ensemble.ID)
	Start(ensemble.ID)
	SlowDisk(id ensemble.ID, extra time.Duration)
	// Rewired says that a cut or a lag on the network has changed.
	Rewired()
	// Expire ends a session, and Disturb makes a write from outside. They report whether they could.
	Expire(znode.SessionID) bool
	Disturb(znode.Request) bool
}

// simulated is the Servers of a simulated ensemble.
type simulated struct{ *ensemble.Ensemble }

func (s simulated) Node(id ensemble.ID) *ensemble.Node { return &s.Server(id).Node }
func (s simulated) Role(id ensemble.ID) ensemble.Role  { return s.Server(id).Role() }
func (s simulated) Sweeping() bool                     { return len(s.Leader().Tree().Sweepable()) > 0 }
func (s simulated) Untidy() bool                       { return false }
func (s simulated) Crash(id ensemble.ID)               { s.Server(id).Crash() }
func (s simulated) Start(id ensemble.ID)               { s.Server(id).Start() }
func (s simulated) Rewired()                           {}

func (s simulated) SlowDisk(id ensemble.ID, extra time.Duration) { s.Server(id).SlowDisk(extra) }

func (s simulated) Leading() ensemble.ID {
	if leader := s.Leader(); leader != nil {
		return leader.ID()
	}
	return 0
}

func (s simulated) Disturb(request znode.Request) bool {
	call := s.Interfere(request, 0)
	return call != nil && call.Reply.Err == znode.OK
}
