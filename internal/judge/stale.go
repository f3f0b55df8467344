package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
)

// standing is what a hold rests on.
type standing struct {
	// label names that in the history. It is the hold's session, unless the hold was stale from its beginning.
	label string
	// stale is set once the hold no longer keeps others out, although its session may live.
	stale bool
	// deleted is its node that someone else deleted at deletedAt, unless the acquire has since been shown that the node is gone.
	deleted   string
	deletedAt time.Duration
	// busyAtDeletion is how long its client had spent in calls by then.
	busyAtDeletion time.Duration
	// byRival is set if another client of the lock made that deletion.
	byRival bool
}

// takeover tells an acquire that takes over a lease from one that deletes a rival's node as it cleans up.
type takeover struct {
	// lookedAt is when it first had an answer to a read after it last lost its place, or 0.
	lookedAt time.Duration
	// takeoverWrite is the number of the last write that it sent while it was waiting in good order.
	takeoverWrite int
}

// unknownSession is the session of a hold whose client already knew that its session was over.
// It never expires, so the hold counts as valid until its release.
const unknownSession = "known-ended"

// ShortestLease tells a lease that has run out from a mistake, which also shows in runs whose steps take microseconds.
const ShortestLease = 100 * time.Millisecond

// isLease reports whether a hold may rest on time: its lock says when it is over, and its token protects the data if that comes too late.
func (a *Acquire) isLease() bool { return a.HasToken && a.Losable }

func (c *contender) isValid(a *Acquire) bool {
	s := c.session(a.Session)
	return !c.attempt(a.ID).stale && (s == nil || !s.ended)
}

// restsOn returns the label of a hold that is about to be written into the history.
func (l *lockRules) restsOn(c *contender, id int) string {
	a, t := c.acquires.At(id), c.attempt(id)
	for outer := range c.holds {
		if o := c.attempt(outer.ID); outer != a && outer.Thread == a.Thread && o.stale {
			if t.stale = true; a.Reentry {
				return o.label
			}
		}
	}
	t.label = unknownSession
	if s := c.session(a.Session); s != nil {
		t.label = s.label
	}
	if t.stale = t.stale || t.deleted != "" && (!t.byRival || a.isLease()); t.stale {
		t.label = fmt.Sprintf("%s/%d", t.label, id)
		l.write(c.id, &history.Event{Process: c.thread(id), Type: history.Info, F: history.Expire, Session: t.label}, false)
	}
	return t.label
}

// makeStale ends the validity of a hold, and of the others that its thread has.
func (l *lockRules) makeStale(c *contender, a *Acquire) {
	for other := range c.holds {
		if other.Thread == a.Thread {
			c.attempt(other.ID).stale = true
		}
	}
	l.write(c.id, &history.Event{Process: c.thread(a.ID), Type: history.Info, F: history.Expire}, false)
}

// deletedByAnother follows the deletion of an acquire's node by a rival, or from outside if rival is nil.
// A rival is part of the lock, so its deletion excuses nothing, unless it is taking over a lease that has run out.
func (l *lockRules) deletedByAnother(n *node, rival *contender, call *znode.Call) {
	c := n.owner
	if n.id <= c.beforeCrash {
		return
	}
	takesOver := rival != nil && l.now-n.made >= ShortestLease &&
		call.Caller.Acquire != 0 && rival.attempt(call.Caller.Acquire).takeoverWrite == call.Caller.Call
	for i := n.id - 1; i < len(c.acquires); i++ {
		a, t := &c.acquires[i], &c.attempts[i]
		if a.Thread != n.acquire().Thread || a.State > Holding || a.Reentry || a.ID != n.id && a.MadeNode {
			continue
		}
		if t.losePlace(); rival == nil || takesOver && (a.State == Waiting || a.isLease()) {
			t.deleted, t.deletedAt, t.byRival, c.disturbed = n.path, l.now, rival != nil, true
			t.busyAtDeletion = c.busyBy(l.now)
			if a.State == Holding && !a.Lost {
				l.makeStale(c, a)
			}
		}
	}
}

func (t *attempt) losePlace() { t.lostPlace, t.lookedAt = true, 0 }

// waitsInGoodOrder reports whether an acquire is waiting, and is not giving up. If it has
// lost its connection or its node, it must since have looked again and then let time pass.
func (l *lockRules) waitsInGoodOrder(c *contender, id int) bool {
	t := c.attempt(id)
	recovered := !t.lostPlace || t.lookedAt != 0 && l.now-t.lookedAt >= ShortestLease
	return c.acquires.At(id).State == Waiting && !t.limit.reached && recovered
}

// learn withdraws the excuse of an acquire whose node has been deleted, once a reply shows it that the node is gone.
func (s *standing) learn(call *znode.Call, reply *znode.Reply) {
	if s.deleted == "" || s.stale || !Notices(&call.Request, s.deleted) {
		return
	}
	_, name := znode.Split(s.deleted)
	if reply.Err == znode.NoNode || call.Op == znode.GetChildren && call.Path != s.deleted && !slices.Contains(reply.Node.AppendChildren(nil), name) {
		s.deleted = ""
	}
}

// conflictingHolds lists the holds that leave no room for one that is beginning. Only locks with a lost signal need to know.
func (l *lockRules) conflictingHolds(successor *contender, next *event.Acquire) (earlier []acquireRef) {
	if l.evidence&SawLostSignal == 0 || next.Reentry {
		return nil
	}
	var occupancy Occupancy
	occupancy.Waiters[next.Mode]++
	for i := range l.contenders {
		c := &l.contenders[i]
		for a := range c.holds {
			if c != successor || a.Thread != c.acquires.At(next.ID).Thread {
				occupancy.Holders[a.Mode]++
				earlier = append(earlier, acquireRef{c, a.ID})
			}
		}
	}
	if occupancy.LeavesRoom(Permits(successor.Recipe)) {
		return nil
	}
	return earlier
}

// endLeases makes stale the leases whose holders could not see them run out, because of a pause or a wrong clock.
func (l *lockRules) endLeases(holds []acquireRef) {
	for _, h := range holds {
		if a := h.acquires.At(h.id); a.isLease() && h.isValid(a) && l.clockFailedSince(h.client, h.attempt(h.id).lastWrite) {
			l.makeStale(h.contender, a)
		}
	}
}
