package realzk

import (
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/network"
)

// servers is an engine.Servers whose faults are real. Only local ones are given faults of their own.
type servers struct {
	trial *Trial
	local *localzk.Ensemble
	nodes []ensemble.Node
	// statuses are what the local servers last said. killed is known at once.
	statuses []localzk.Status
	killed   []bool
	epoch    uint32
	// newest is each session's latest connection.
	newest map[znode.SessionID]*gateway
	// tidy is set while the last survey, made once the clients had finished, shows no ephemeral node.
	tidy bool
}

func (t *Trial) newServers() *servers {
	n := t.cluster.Size()
	s := &servers{
		trial: t, local: t.cluster.local, nodes: make([]ensemble.Node, n), killed: make([]bool, n),
		newest: map[znode.SessionID]*gateway{},
	}
	for i := range s.nodes {
		id := ensemble.ID(i + 1)
		s.nodes[i].Reset(id.String(), loop.NewClock(&t.run.Loop, 0))
		s.nodes[i].Site = t.run.Config.SiteOfServer(i + 1)
		s.nodes[i].Accept = func(end *ensemble.End, _ *ensemble.Message) network.Handler[ensemble.Message] {
			return &gateway{trial: t, end: end, server: id}
		}
	}
	if s.local != nil {
		s.update(s.ask())
		s.rewire()
	}
	return s
}

// ask blocks, and may be called from any goroutine.
func (s *servers) ask() []localzk.Status {
	statuses := make([]localzk.Status, len(s.nodes))
	for i := range statuses {
		statuses[i] = s.local.Status(i + 1)
	}
	return statuses
}

func (s *servers) update(statuses []localzk.Status) {
	s.statuses = statuses
	if leader := s.Leading(); leader != 0 {
		epoch := znode.Zxid(statuses[leader-1].Zxid).Epoch()
		if epoch > s.epoch && s.epoch != 0 {
			s.trial.run.Elected(leader, epoch)
			for id := 1; id <= s.Size(); id++ { // real servers are not seen to step down, so an election stands for that
				if id != int(leader) {
					s.trial.run.Events.Emit(event.Event{Kind: event.SteppedDown, Server: id})
				}
			}
		}
		s.epoch = max(s.epoch, epoch)
	}
}

func (s *servers) Size() int                          { return len(s.nodes) }
func (s *servers) Voters() int                        { return s.trial.cluster.Voters() }
func (s *servers) Node(id ensemble.ID) *ensemble.Node { return &s.nodes[id-1] }
func (s *servers) Untidy() bool                       { return !s.tidy }

// Sweeping is false, since a real sweep may be a minute away. The judge sweeps for itself before it confirms a hang.
func (s *servers) Sweeping() bool { return false }

func (s *servers) Role(id ensemble.ID) ensemble.Role {
	switch {
	case s.killed[id-1]:
		return ensemble.Down
	case s.statuses[id-1].Mode == localzk.Leading:
		return ensemble.Leading
	case s.statuses[id-1].Mode == localzk.Following:
		return ensemble.Following
	case s.statuses[id-1].Mode == localzk.Observing:
		return ensemble.Observing
	default:
		return ensemble.Looking
	}
}

func (s *servers) Leading() (leader ensemble.ID) {
	if s.local == nil {
		return 1 // no fault picks it, and the surveys find out if there is none
	}
	for i, status := range s.statuses {
		if id := ensemble.ID(i + 1); s.Role(id) == ensemble.Leading && (leader == 0 || status.Zxid > s.statuses[leader-1].Zxid) {
			leader = id
		}
	}
	return leader
}

func (s *servers) Crash(id ensemble.ID) {
	s.killed[id-1] = true
	s.local.Kill(int(id))
}

func (s *servers) Start(id ensemble.ID) {
	s.killed[id-1], s.statuses = false, slices.Clone(s.statuses)
	s.statuses[id-1] = localzk.Status{}
	s.trial.Abort(s.local.Restart(int(id)))
}

// rewire makes the real links between the servers what the network says that they are.
func (s *servers) rewire() {
	run := s.trial.run
	for i := range s.nodes {
		for j := range s.nodes {
			if from, to := &s.nodes[i], &s.nodes[j]; i != j && s.local != nil {
				delay := run.Config.Network.Mean() + from.Lag + to.Lag
				if from.Site != to.Site {
					delay += run.Config.Sites.Between(from.Site, to.Site).Mean() - run.Config.Network.Mean()
				}
				s.local.SetLink(i+1, j+1, localzk.Link{Reset: run.Net.Refuses(from, to), Held: run.Net.Holds(from, to), Delay: delay})
			}
		}
	}
}

func (s *servers) Expire(session znode.SessionID) bool { return s.newest[session].expire() }

// Obstacle says why a kind of fault cannot be injected, or is empty.
func Obstacle(kind faults.Kind, local bool, servers int) string {
	switch {
	case kind == faults.SlowDisk || kind == faults.ClockSkew || kind.IsInterference():
		return "only the simulator has it"
	case kind == faults.OvertakenWrite:
		return "it is a race between a real leader's threads (a counterexample that has it can be replayed)"
	case !local && (kind == faults.CrashServer || kind == faults.Partition || kind == faults.LoseSite):
		return "it would harm the cluster, and so needs a local one"
	case kind == faults.Partition && servers == 1:
		return "it needs several servers"
	default:
		return ""
	}
}

// CanInject implements engine.Cluster.
func (c *Cluster) CanInject(kind faults.Kind) bool {
	return Obstacle(kind, c.IsLocal(), c.Size()) == ""
}

// The faults that need these two are refused beforehand.

func (s *servers) SlowDisk(ensemble.ID, time.Duration) { panic("a real disk cannot be slowed") }
func (s *servers) WriteFromOutside(znode.Request) bool {
	panic("a real cluster is not interfered with")
}
