package ensemble

import (
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/loop"
)

// The winner may not be listening yet, so a follower dials it several times.
const (
	leaderDials     = 5
	leaderDialPause = 100 * time.Millisecond
)

// follower is a server's state from losing an election until it loses its leader. An observer has the same.
type follower struct {
	server *Server
	leader ID
	end    *End // nil between dials
	dials  int
	phase  phase
	epoch  uint32
	// timer is the read timeout, or the pause before the next dial.
	timer loop.Timer
	// history is the length of the log at NEWLEADER, or -1 before it. acked is
	// how much of the log the leader has been told is on disk.
	history, acked int
}

func (s *Server) follow(leader ID) {
	f := s.e.memory.followers.New()
	f.server, f.leader, f.history = s, leader, -1
	f.timer.Init(&s.Node.Clock, f.onTimer)
	s.follower = f
	if s.e.observes(s.id) {
		s.become(Observing)
	} else {
		s.become(Following)
	}
	f.dial()
}

func (f *follower) dial() {
	s := f.server
	f.dials++
	f.end = s.e.net.Dial(&s.Node, &s.e.Server(f.leader).Node, f)
	hello := FollowerInfo
	if s.role == Observing {
		hello = ObserverInfo
	}
	f.end.Send(Message{Kind: hello, From: s.id, Epoch: s.acceptedEpoch})
	f.timer.Reset(s.ticks(s.e.config.InitLimit))
}

func (f *follower) stop() {
	f.timer.Stop()
	if f.end != nil {
		f.end.Close()
	}
}

func (f *follower) onTimer() {
	if f.end == nil {
		f.dial()
	} else {
		f.server.leaveQuorum()
	}
}

func (f *follower) Closed() {
	if f.phase == dialled && f.dials < leaderDials {
		f.end = nil
		f.timer.Reset(leaderDialPause)
	} else {
		f.server.leaveQuorum()
	}
}

func (f *follower) Receive(m *Message) {
	s := f.server
	if f.history >= 0 {
		f.timer.Reset(s.ticks(s.e.config.SyncLimit))
	} else {
		f.timer.Reset(s.ticks(s.e.config.InitLimit))
	}
	switch m.Kind {
	case Ping:
		f.end.Send(Message{Kind: Pong, Touched: s.takeTouched()})
	case Proposal:
		s.disk.append(m.Txn)
		f.acknowledge()
	case Commit:
		f.commit(m.Zxid)
	case Inform:
		f.learn(m.Txn)
	case Synced:
		m.Call.Reply = znode.Reply{Path: m.Call.Path, Zxid: s.zxid}
		s.e.observer.Served(m.Call, s.id)
		s.complete(m.Call)
	case Revalidated:
		s.finishResume(m.Call, m.Timeout)
	default:
		f.join(m)
	}
}

// join takes the follower through discovery and synchronisation.
func (f *follower) join(m *Message) {
	s := f.server
	switch m.Kind {
	case LeaderInfo:
		if m.Epoch < s.acceptedEpoch {
			s.leaveQuorum()
			return
		}
		f.end.Send(Message{Kind: AckEpoch, Epoch: s.currentEpoch, Zxid: s.zxid, Again: m.Epoch == s.acceptedEpoch})
		s.acceptedEpoch, f.phase = m.Epoch, epochAcked
	case Diff:
		s.disk.append(m.Txns...)
	case Trunc:
		kept, _ := upTo(s.disk.log, m.Zxid)
		s.disk.replace(s.disk.log[:kept])
		s.disk.snapshot = min(s.disk.snapshot, m.Zxid)
		s.applyAll()
	case Snap:
		// A snapshot brings the leader's zxid, which may be the start of its epoch. In a later election,
		// this server then beats one that has the same log but no such snapshot.
		s.disk.replace(m.Txns)
		s.applyAll()
		s.zxid, s.disk.snapshot = m.Zxid, m.Zxid
	case NewLeader:
		reached := s.zxid
		s.applyAll()
		s.zxid = max(s.zxid, reached)
		f.epoch, f.history = m.Epoch, len(s.disk.log)
		f.acknowledge()
	case UpToDate:
		s.e.commitApplied(s)
		s.election.choice.epoch = f.epoch
		s.startServing()
	}
}

// acknowledge tells the leader what has reached the disk: first the history,
// after which the new epoch is this server's currentEpoch, and then each proposal.
func (f *follower) acknowledge() {
	s := f.server
	durable := s.disk.acknowledgeable()
	if f.history < 0 || durable < f.history {
		return
	}
	if f.phase < established {
		f.phase, f.acked, s.currentEpoch = established, f.history, f.epoch
		f.end.Send(Message{Kind: AckNewLeader})
	}
	for ; f.acked < durable && s.role == Following; f.acked++ {
		f.end.Send(Message{Kind: Ack, Zxid: s.disk.log[f.acked].Zxid})
	}
}

func (f *follower) commit(zxid znode.Zxid) {
	s := f.server
	if s.applied == len(s.disk.log) || s.disk.log[s.applied].Zxid != zxid {
		s.e.monitor.breach("%v is told to commit %v, which is not next in its log", s.id, zxid)
		return
	}
	s.applyNext()
}
