package engine

import (
	"context"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Servers is the ensemble, as the faults and the supervisor need it.
type Servers interface {
	// Size counts the observers too, whose myids follow those of the Voters.
	Size() int
	Voters() int
	// Node is the server's machine on the run's network.
	Node(ensemble.ID) *ensemble.Node
	Role(ensemble.ID) ensemble.Role
	// Leading is the serving leader of the newest epoch, or 0.
	Leading() ensemble.ID
	// Sweeping reports whether an empty container has yet to be removed.
	Sweeping() bool
	// Untidy reports whether there may be an ephemeral node of which the judge has not been told.
	Untidy() bool

	Crash(ensemble.ID)
	Start(ensemble.ID)
	SlowDisk(id ensemble.ID, extra time.Duration)
	// Expire ends a session, and WriteFromOutside makes a write from outside. They report whether they could.
	Expire(znode.SessionID) bool
	WriteFromOutside(znode.Request) bool
}

// Cluster is real servers, for a caller that must not depend on how they are run.
type Cluster interface {
	Size() int
	Voters() int
	CanInject(faults.Kind) bool
	// Try lends it to one run, and tidies up afterwards.
	Try(ctx context.Context, play func(Trial) error) error
}

// Trial is a Cluster's side of one run. Its methods take the place of the run's BootServers, Over and Conclude.
type Trial interface {
	// Boot is given a function by which any goroutine can have the run's loop call another.
	Boot(run *Run, post func(func()))
	Done() bool
	// Conclude returns an UnjudgedError if the run neither passes nor fails.
	Conclude() (Report, error)
}

// simulated is the Servers of a simulated ensemble.
type simulated struct{ *ensemble.Ensemble }

func (s simulated) Node(id ensemble.ID) *ensemble.Node { return &s.Server(id).Node }
func (s simulated) Role(id ensemble.ID) ensemble.Role  { return s.Server(id).Role() }
func (s simulated) Sweeping() bool                     { return len(s.Leader().Tree().Sweepable()) > 0 }
func (s simulated) Untidy() bool                       { return false }
func (s simulated) Crash(id ensemble.ID)               { s.Server(id).Crash() }
func (s simulated) Start(id ensemble.ID)               { s.Server(id).Start() }

func (s simulated) SlowDisk(id ensemble.ID, extra time.Duration) { s.Server(id).SlowDisk(extra) }

func (s simulated) Leading() ensemble.ID {
	if leader := s.Leader(); leader != nil {
		return leader.ID()
	}
	return 0
}

func (s simulated) WriteFromOutside(request znode.Request) bool {
	call := s.Interfere(request, 0)
	return call != nil && call.Reply.Err == znode.OK
}

// Clients are the clients of a World, by number, as faults need them.
type Clients interface {
	// Target is nil for a client that has not started, or has been forgotten.
	Target(id int) Target
	// LockNode is the oldest node that a client has made for a lock, or "".
	LockNode(id int) string
	LockDirectory() string
}

// Target is one client, as faults need it.
type Target interface {
	Host() *ensemble.Node
	Alive() bool
	Link() *Link
	// Drop resets its connection. With atOnce, the client knows before it makes another call.
	Drop(atOnce bool)
	Crash(cause *faults.Fault)
	// Restart starts a new process in place of one that has crashed.
	Restart()
}

// Link is where a client's connection stands.
type Link struct {
	State LinkState
	// Conn numbers the connections, and Server is the last one that accepted.
	Conn    int
	Server  ensemble.ID
	Session znode.SessionID
}

// LinkState is how far a connection has come.
type LinkState uint8

// The states.
const (
	Stopped LinkState = iota
	resting
	dialling
	Greeting
	Connected
)
