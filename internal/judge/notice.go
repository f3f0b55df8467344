package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/recipes/scenario"
)

// checkNoticeInTime is the rule of late-notice, for a hold that is still silent as a successor's begins. A client notices a silent
// server after two thirds of a session timeout, so a lock has the last third in which to tell its holder.
func (l *lockRules) checkNoticeInTime(c *contender, a *Acquire, successor string) {
	known := l.now - c.cutOffAt
	switch {
	case l.HearsLate || !a.Losable || a.HasToken || c.isValid(a) || c.cutOffFrom != a.Session || a.Session == 0 || known <= c.timeout/3:
	case l.clockFailedSince(c.client, c.cutOffAt):
	case slices.ContainsFunc(c.acquires[a.ID:], func(later Acquire) bool { return later.Thread == a.Thread && !later.Over() }):
		// The thread is inside the lock, and so cannot be seen to heed the signal.
	case c.isAsking(l.now) && !c.callFailed: // the lock is checking, and has yet to get an answer or an error
	default:
		l.report("late-notice/silent-while-disconnected", fmt.Sprintf("%s has known for %v that it is disconnected, and its lost signal is still silent as %s takes the lock",
			c.thread(a.ID), known.Round(time.Millisecond), successor), blaming(c.thread(a.ID), successor))
	}
}

// checkDeletionNoticed checks, as a hold ends, that its lost signal has not stayed silent for a session timeout after its node was deleted.
func (l *lockRules) checkDeletionNoticed(c *contender, id int) {
	a, t := c.acquires.At(id), c.attempt(id)
	if !a.Losable || a.Lost || t.deleted == "" {
		return
	}
	if inCalls := c.busyBy(l.now) - t.busyAtDeletion; l.now-max(t.deletedAt, t.heldFrom, l.calmSince(c.client))-inCalls < c.timeout {
		return
	}
	// A node that nobody looks at, or that the acquire only queued with, may not matter to the hold.
	if l.isNoticed(&node{path: t.deleted, owner: c}) && (t.deletedAt >= t.heldFrom || !l.hasPlace(c, id)) {
		l.report("loss-notice/node-deleted", fmt.Sprintf("someone else has deleted %s's node %s, and its lost signal stays silent", c.thread(id), t.deleted),
			scenario.Blame{Threads: []string{c.thread(id)}, Nodes: []string{t.deleted}})
	}
}

func (l *lockRules) excuses(e *event.Event) bool {
	c := &l.contenders[e.Client-1]
	switch e.Kind {
	case event.Silent: // the call with which the lock checks has been held up
		return c.isAsking(l.now) || c.slowReply > 0 && l.now-c.slowReply < c.timeout
	case event.Lost: // a leader may step down when it likes, and a lock's lease may be over
		return l.election || e.Acquire.HasToken && l.now-c.attempt(e.Acquire.ID).began >= ShortestLease
	default:
		return false
	}
}
