package ensemble

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/loop"
)

// phase is how far a leader, or one of its followers, has come. A leader enters
// a phase once a majority has, and a follower is answered once the leader has.
type phase uint8

const (
	dialled     phase = iota
	introduced        // FOLLOWERINFO sent; for the leader, the epoch is chosen
	epochAcked        // ACKEPOCH sent; for the leader, the epoch is its currentEpoch
	established       // NEWLEADER acknowledged; for the leader, it serves
)

// leader is a server's state from winning an election until it loses its quorum.
type leader struct {
	server   *Server
	phase    phase
	epoch    uint32
	reached  [established + 1]members
	learners []*learner
	// timer limits how long each phase may take. Once established, it fires every half tick.
	timer     loop.Timer
	halfTicks int

	broadcast
	sessions tracker
	sweeper  sweeper
	// fewLearners saves learners its allocations in a small ensemble.
	fewLearners [4]*learner
}

// learner is the leader's side of one follower's or observer's connection.
type learner struct {
	leader   *leader
	id       ID
	observes bool
	end      *End
	phase    phase
	lastZxid znode.Zxid
	// forwarding is set once the follower has been sent the history. From then on it gets each new proposal.
	forwarding bool
	heard      time.Duration
	// owed is a proposal that it has yet to acknowledge, sent at owedSince.
	owed      znode.Zxid
	owedSince time.Duration
	stall     *Stall // nil unless its messages are being held up
}

func (s *Server) lead() {
	l := s.e.memory.leaders.New()
	l.server, l.epoch, l.learners = s, max(s.acceptedEpoch+1, s.e.config.FirstZxid.Epoch()), l.fewLearners[:0]
	l.timer.Init(&s.Node.Clock, l.onTimer)
	l.timer.Reset(s.ticks(s.e.config.InitLimit))
	for p := range l.reached {
		l.reached[p].add(s.id)
	}
	s.leader = l
	s.become(Leading)
	l.advance()
}

func (l *leader) stop() {
	l.timer.Stop()
	l.sweeper.timer.Stop()
	l.sessions.timer.Stop()
	for _, f := range l.learners {
		f.end.Close()
	}
}

func (l *leader) accept(end *End, from ID) *learner {
	if i := slices.IndexFunc(l.learners, func(f *learner) bool { return f.id == from }); i >= 0 {
		l.learners[i].drop()
	}
	f := l.server.e.memory.learners.New()
	f.leader, f.id, f.observes, f.end = l, from, l.server.e.observes(from), end
	l.learners = append(l.learners, f)
	return f
}

func (f *learner) drop() {
	f.end.Close()
	f.leader.learners = slices.DeleteFunc(f.leader.learners, func(other *learner) bool { return other == f })
}

func (f *learner) Closed() { f.drop() }

func (f *learner) Receive(m *Message) {
	if !f.stalls(m) {
		f.handle(m)
	}
}

func (f *learner) handle(m *Message) {
	l := f.leader
	s := l.server
	f.heard = s.Node.Clock.Now()
	switch m.Kind {
	case FollowerInfo, ObserverInfo:
		if l.phase < introduced {
			l.epoch = max(l.epoch, m.Epoch+1)
		}
		f.reach(introduced, true)
	case AckEpoch:
		theirs, ours := candidate{epoch: m.Epoch, zxid: m.Zxid}, candidate{epoch: s.currentEpoch, zxid: s.zxid}
		if l.phase < epochAcked && !m.Again && s.e.compareHistory(theirs, ours) > 0 {
			f.drop()
			return
		}
		f.lastZxid = m.Zxid
		f.reach(epochAcked, !m.Again)
	case AckNewLeader:
		f.reach(established, true)
	case Ack:
		if m.Zxid >= f.owed {
			f.owed = 0
		}
		l.ack(f.id, m.Zxid)
	case Pong:
		for _, session := range m.Touched {
			l.touch(session)
		}
	case Request:
		l.request(f, m.Call, m.Timeout)
	case Revalidate:
		f.end.Send(Message{
			Kind: Revalidated, Call: m.Call, Session: m.Call.Session, Timeout: l.revalidate(m.Call.Session, f.id, m.Timeout),
		})
	default:
	}
}

func (f *learner) reach(p phase, counts bool) {
	l := f.leader
	f.phase = p
	if counts {
		l.reached[p].add(f.id)
	}
	if l.phase >= p {
		f.answer()
	} else {
		l.advance()
	}
}

// advance enters each phase that a majority has reached.
func (l *leader) advance() {
	s := l.server
	for l.phase < established && s.e.isQuorum(l.reached[l.phase+1]) {
		l.phase++
		l.timer.Reset(s.ticks(s.e.config.InitLimit))
		switch l.phase {
		case introduced:
			s.acceptedEpoch = l.epoch
		case epochAcked:
			s.currentEpoch = l.epoch
			s.e.monitor.claimEpoch(s)
		default:
			l.establish()
		}
		for _, f := range l.learners {
			if f.phase == l.phase {
				f.answer()
			}
		}
	}
}

func (f *learner) answer() {
	switch f.phase {
	case introduced:
		f.end.Send(Message{Kind: LeaderInfo, Epoch: f.leader.epoch})
	case epochAcked:
		f.synchronise()
	default:
		f.end.Send(Message{Kind: UpToDate})
	}
}

// synchronise sends the follower a DIFF, TRUNC or SNAP to match the leader's log, and then the outstanding proposals.
func (f *learner) synchronise() {
	l := f.leader
	s := l.server
	history := s.disk.log[:s.applied]
	shared, found := upTo(history, f.lastZxid)
	// No txn has the zxid that starts an epoch, but a follower at that zxid has every earlier txn.
	atStart := f.lastZxid == s.e.startOf(f.lastZxid.Epoch())
	switch last := lastZxid(history); {
	case found || f.lastZxid == s.zxid || atStart && 0 < shared && shared < len(history):
		f.end.Send(Message{Kind: Diff, Txns: slices.Clone(history[shared:])})
	case f.lastZxid > last && !atStart:
		f.end.Send(Message{Kind: Trunc, Zxid: last})
	default:
		f.end.Send(Message{Kind: Snap, Txns: slices.Clone(history), Zxid: s.zxid})
	}
	f.end.Send(Message{Kind: NewLeader, Epoch: l.epoch})
	if f.forwarding = true; f.observes {
		return
	}
	for i, txn := range s.disk.log[s.applied:] {
		// The follower is about to drop its copy of this proposal, so its earlier ack no longer counts.
		l.acks[i].remove(f.id)
		f.propose(txn)
	}
}

func (l *leader) establish() {
	s := l.server
	s.e.monitor.checkNothingLost(s)
	s.e.commitApplied(s)
	s.zxid = s.e.startOf(l.epoch)
	s.election.choice.epoch = l.epoch
	l.broadcast = broadcast{proposed: s.zxid, ahead: s.tree, ownAcked: s.applied}
	l.trackSessions()
	l.sweeper.start(l)
	l.timer.Reset(s.e.config.Tick / 2)
	s.startServing()
}

// onTimer gives up a phase that took too long. Once established, it pings every
// half tick and checks for a quorum every tick.
func (l *leader) onTimer() {
	s := l.server
	if l.phase < established {
		s.leaveQuorum()
		return
	}
	now := s.Node.Clock.Now()
	var live members
	live.add(s.id)
	for i := len(l.learners) - 1; i >= 0; i-- {
		if f := l.learners[i]; f.overdue(now) {
			f.drop()
		} else if f.forwarding {
			live.add(f.id)
		}
	}
	l.halfTicks++
	if l.halfTicks%2 == 0 && !s.e.isQuorum(live) {
		s.leaveQuorum()
		return
	}
	for _, f := range l.learners {
		if f.forwarding {
			f.end.Send(Message{Kind: Ping})
		}
	}
	l.timer.Reset(s.e.config.Tick / 2)
}

func (f *learner) overdue(now time.Duration) bool {
	s := f.leader.server
	if f.phase < established {
		return now-f.heard > s.ticks(s.e.config.InitLimit)
	}
	limit := s.ticks(s.e.config.SyncLimit)
	return now-f.heard > limit || f.owed != 0 && now-f.owedSince > limit
}
