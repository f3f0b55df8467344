package ensemble

import (
	"cmp"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/loop"
)

const (
	// finalizeWait is how long a server waits for a better vote once its choice has a majority.
	finalizeWait = 200 * time.Millisecond
	// On silence a server repeats its vote, at intervals that double.
	firstResend, longestResend = 200 * time.Millisecond, time.Minute
)

// candidate is a server and how much history it has.
type candidate struct {
	id    ID
	epoch uint32
	zxid  znode.Zxid
}

// compareHistory orders candidates by epoch, and then by zxid.
func (e *Ensemble) compareHistory(a, b candidate) int {
	if e.config.Flaw == RankByIDAlone {
		return 0
	}
	return cmp.Or(cmp.Compare(a.epoch, b.epoch), cmp.Compare(a.zxid, b.zxid))
}

func (e *Ensemble) beats(a, b candidate) bool {
	return cmp.Or(e.compareHistory(a, b), cmp.Compare(a.id, b.id)) > 0
}

// ballot is a server's vote. Its role is Down if no vote has been received.
type ballot struct {
	candidate
	round uint32
	role  Role
}

// agrees ignores rounds and zxids between servers that have already decided,
// since they may have reached the same leader by different ways.
func (b ballot) agrees(other ballot) bool {
	if b.role == Looking || other.role == Looking {
		return b.candidate == other.candidate && b.round == other.round
	}
	return b.id == other.id && b.epoch == other.epoch
}

// election is one server's side of Fast Leader Election.
type election struct {
	server *Server
	// round is the election's logical clock. Unlike the epoch, it is not saved to disk.
	round  uint32
	choice candidate
	// former is the leader that the server last had, or itself if it has had none since it started.
	former candidate
	peers  []peer // by id; the server's own entry holds its vote
	timer  loop.Timer
	resend time.Duration
	// finalizing is set while choice has a majority and the timer is finalizeWait.
	finalizing bool
}

// peer is another server, as the election sees it.
type peer struct {
	election *election
	id       ID
	end      *End
	// sent is the last ballot for the peer, repeated on each new connection.
	sent ballot
	// thisRound is its vote in our round, and decided is its notification that it already has a leader.
	thisRound, decided ballot
}

func (el *election) init(s *Server) {
	el.server = s
	if el.peers == nil {
		el.peers = make([]peer, len(s.e.servers)+1)
	}
	el.timer.Init(&s.Node.Clock, el.timeOut)
	el.reset()
}

func (el *election) reset() {
	el.round = 0
	el.timer.Stop()
	for id := range el.peers {
		el.peers[id] = peer{election: el, id: ID(id)}
	}
}

func (el *election) self() candidate {
	s := el.server
	if s.e.observes(s.id) {
		return candidate{} // any voter beats it
	}
	return candidate{s.id, s.currentEpoch, s.zxid}
}

func (el *election) begin() {
	if el.former = el.choice; el.round == 0 {
		el.former = el.self()
	}
	el.round++
	el.resend, el.finalizing = firstResend, false
	for id := range el.peers {
		el.peers[id].thisRound, el.peers[id].decided = ballot{}, ballot{}
	}
	el.choose(el.self())
	el.wait()
}

func (el *election) ballot() ballot { return ballot{el.choice, el.round, el.server.role} }

func (el *election) choose(choice candidate) {
	el.choice = choice
	el.peers[el.server.id].thisRound = el.ballot()
	el.broadcast()
}

func (el *election) broadcast() {
	for id := 1; id <= el.server.e.Voters(); id++ {
		if ID(id) != el.server.id {
			el.peers[id].send(el.ballot())
		}
	}
}

// wait sets the timer: to decide if the choice has a majority, or else to resend.
func (el *election) wait() {
	el.finalizing = el.hasQuorum(el.ballot(), func(p *peer) ballot { return p.thisRound })
	if el.finalizing {
		el.timer.Reset(finalizeWait)
	} else {
		el.timer.Reset(el.resend)
	}
}

func (el *election) timeOut() {
	if el.finalizing {
		el.decide()
		return
	}
	el.broadcast()
	el.resend = min(2*el.resend, longestResend)
	el.timer.Reset(el.resend)
}

func (el *election) receive(from *peer, b ballot) {
	switch s := el.server; {
	case s.e.observes(from.id):
		el.answerObserver(from)
	case s.e.observes(s.id):
		el.hearVoter(from, b)
	case s.role == Looking:
		if b.role == Looking && b.round < el.round {
			from.send(el.ballot())
		}
		el.weigh(from, b)
	case b.role == Looking && s.role != Leaving:
		from.send(el.ballot())
	}
}

// weigh takes a voter's ballot into account, while the server is looking for a leader.
func (el *election) weigh(from *peer, b ballot) {
	switch {
	case el.finalizing && !el.server.e.beats(b.candidate, el.choice):
		// Only a better vote reopens the contest; any other restarts the wait.
	case b.role == Looking:
		el.count(from, b)
	case el.joins(from, b):
		el.choice, el.round = b.candidate, b.round
		el.decide()
		return
	}
	el.wait()
}

// count records the vote of a peer that is also looking for a leader.
func (el *election) count(from *peer, b ballot) {
	e := el.server.e
	switch {
	case b.round < el.round:
		return
	case b.round > el.round:
		el.round = b.round
		for id := range el.peers {
			el.peers[id].thisRound = ballot{}
		}
		if e.beats(b.candidate, el.self()) {
			el.choose(b.candidate)
		} else {
			el.choose(el.self())
		}
	case e.beats(b.candidate, el.choice):
		el.choose(b.candidate)
	}
	from.thisRound = b
}

// joins records the notification of a peer that already has a leader, and reports whether a
// majority, with that leader among it, now names the same leader.
func (el *election) joins(from *peer, b ballot) bool {
	confirmedIn := func(tally func(*peer) ballot) bool {
		leads := tally(&el.peers[b.id]).role == Leading
		if b.id == el.server.id {
			leads = b.round == el.round
		}
		return leads && el.hasQuorum(b, tally)
	}
	from.decided = b
	if b.round == el.round {
		from.thisRound = b
		if confirmedIn(func(p *peer) ballot { return p.thisRound }) {
			return true
		}
	}
	return confirmedIn(func(p *peer) ballot { return p.decided })
}

func (el *election) hasQuorum(b ballot, tally func(*peer) ballot) bool {
	var backers members
	for id := range el.peers {
		if vote := tally(&el.peers[id]); vote.role != Down && vote.agrees(b) {
			backers.add(ID(id))
		}
	}
	return el.server.e.isQuorum(backers)
}

func (el *election) decide() {
	el.timer.Stop()
	if s := el.server; el.choice.id == s.id {
		s.lead()
	} else {
		s.follow(el.choice.id)
	}
}
