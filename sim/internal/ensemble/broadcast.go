package ensemble

import (
	"time"

	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/zk/znode"
)

// broadcast is an established leader's pipeline of writes. The outstanding
// proposals are the part of its log that it has not applied.
type broadcast struct {
	proposed znode.Zxid
	// ahead is the tree with every proposal applied. Each new write is checked against it.
	ahead      znode.Tree
	overcounts znode.Overcounts
	// acks has one entry for each outstanding proposal.
	acks     []members
	ownAcked int
	syncs    []waitingSync
}

// waitingSync is a follower's sync, answered once `after` has committed.
type waitingSync struct {
	after znode.Zxid
	end   *End
	call  *znode.Call
}

// request handles what a follower has forwarded.
func (l *leader) request(from *learner, call *znode.Call, timeout time.Duration) {
	if call.Op != znode.Sync {
		l.propose(call, from.id, timeout)
		return
	}
	l.syncs = append(l.syncs, waitingSync{l.proposed, from.end, call})
	l.answerSyncs()
}

func (l *leader) answerSyncs() {
	for len(l.syncs) > 0 && l.syncs[0].after <= l.server.zxid {
		l.syncs[0].end.Send(Message{Kind: Synced, Call: l.syncs[0].call})
		l.syncs = l.syncs[1:]
	}
}

// propose turns a write into a txn. One that fails takes a zxid all the same.
// The timeout is that of the session, when the write creates one.
func (l *leader) propose(call *znode.Call, origin ID, timeout time.Duration) {
	s := l.server
	if s.e.config.FirstSequence != 0 {
		l.startNumbers(&call.Request)
	}
	l.proposed++
	txn := s.e.memory.txns.New()
	txn.Zxid, txn.Call, txn.Origin, txn.Tree, txn.timeout = l.proposed, call, origin, l.ahead, timeout
	if refusal := l.admit(txn); refusal != znode.OK {
		call.Reply = znode.Reply{Err: refusal, Zxid: txn.Zxid}
	} else {
		l.overcounts.Commit(s.zxid)
		stamp := znode.Stamp{
			Session: call.Session, Logins: call.Logins, Zxid: txn.Zxid, Committed: s.zxid, Overcounts: l.overcounts,
			UnixMilli: s.date().Milliseconds(), AllowsTTL: s.e.config.AllowsTTL, Memory: &s.e.memory.nodes,
		}
		txn.Tree, call.Reply, txn.Changes = l.ahead.Write(&call.Request, stamp, txn.oneChange[:0])
		l.ahead = txn.Tree
		l.overcounts.Follow(call.Op, txn.Zxid, txn.Changes)
	}
	l.acks = append(l.acks, 0)
	s.disk.append(txn)
	for _, f := range l.learners {
		if f.forwarding && !f.observes {
			f.propose(txn)
		}
	}
}

// startNumbers moves the counter of a directory that is about to get its first child, a sequential one, as if many had come and gone before.
func (l *leader) startNumbers(request *znode.Request) {
	for i := range request.Ops {
		l.startNumbers(&request.Ops[i])
	}
	if request.Op != znode.Create || !request.Sequential() {
		return
	}
	dir, _ := znode.Split(request.Path)
	if node := l.ahead.Find(dir); node != nil && node.Stat().Cversion == 0 {
		l.propose(&znode.Call{Request: znode.Request{Op: znode.SetCounter, Path: dir, Version: l.server.e.config.FirstSequence}}, 0, 0)
	}
}

func (f *learner) propose(txn *Txn) {
	if f.owed == 0 {
		f.owed, f.owedSince = txn.Zxid, f.leader.server.Node.Clock.Now()
	}
	f.end.Send(Message{Kind: Proposal, Txn: txn})
}

func (l *leader) ackOwnLog() {
	s := l.server
	for l.phase == established && l.ownAcked < s.disk.acknowledgeable() {
		l.ownAcked++
		l.ack(s.id, s.disk.log[l.ownAcked-1].Zxid)
	}
}

// ack counts one server's ack, and commits the proposals that have a majority, in zxid order.
func (l *leader) ack(from ID, zxid znode.Zxid) {
	s := l.server
	if zxid <= s.zxid {
		return
	}
	l.acks[zxid-s.zxid-1].add(from)
	for len(l.acks) > 0 && s.e.isQuorum(l.acks[0]) {
		l.acks = slab.Without(l.acks, 0)
		txn := s.disk.log[s.applied]
		l.announce(txn)
		s.applyNext()
		l.answerSyncs()
		if len(txn.Changes) > 0 {
			l.sweeper.schedule()
		}
	}
}

// announce tells the followers that a txn has committed, and then sends it to the observers.
func (l *leader) announce(txn *Txn) {
	for _, f := range l.learners {
		if f.forwarding && !f.observes {
			f.end.Send(Message{Kind: Commit, Zxid: txn.Zxid})
		}
	}
	if l.server.e.config.Observers > 0 {
		l.inform(txn)
	}
}
