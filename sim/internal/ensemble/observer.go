package ensemble

import "time"

// An observer joins a leader as a follower does, and serves clients in the same way. It differs in three things.
// No quorum counts it. It learns who leads only by asking the voters. And it is sent each txn once, when that has committed.

// longestObserverPause bounds the random pause between an observer's loss of its leader and its first question to the voters.
const longestObserverPause = 200 * time.Millisecond

// Voters is how many servers vote. Those with higher myids are observers.
func (e *Ensemble) Voters() int { return e.config.Servers }

func (e *Ensemble) observes(id ID) bool { return int(id) > e.config.Servers }

// answerObserver tells an observer the outcome of the last election. A voter does so even in the
// middle of the next one, so an observer may well go back to a leader that is dead.
func (el *election) answerObserver(observer *peer) {
	if s := el.server; s.role != Leaving {
		answer := el.ballot()
		if s.role == Looking {
			answer.candidate = el.former
		}
		observer.send(answer)
	}
}

// hearVoter is an observer's receive.
func (el *election) hearVoter(from *peer, b ballot) {
	if el.server.role != Looking {
		return
	}
	if b.role == Looking && b.round < el.round {
		// In ZooKeeper the two now answer each other without a pause, until the voter has a leader.
		// Asking again at the shortest interval stands for that.
		el.resend = firstResend
	}
	el.weigh(from, b)
}

// inform sends the observers a txn that has just committed.
func (l *leader) inform(txn *Txn) {
	for _, f := range l.learners {
		if f.forwarding && f.observes {
			f.end.Send(Message{Kind: Inform, Txn: txn})
		}
	}
}

// learn applies such a txn at once. Nothing waits for it to reach the disk.
func (f *follower) learn(txn *Txn) {
	f.server.disk.append(txn)
	f.commit(txn.Zxid)
}
