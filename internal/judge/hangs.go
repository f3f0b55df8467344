package judge

import (
	"slices"

	"github.com/zksim/zksim/internal/zk/znode"
)

const (
	waitsAfterExpiry   cause = "waits-after-expiry"
	neverFinishes      cause = "never-finishes"
	watchesMissingNode cause = "watches-missing-node"
)

// causesOfHang names what is wrong with each thread that is stuck through a fault of its own. The others only wait for those, or for an orphan.
func (l *lockRules) causesOfHang(besidePermit bool) (causes []cause) {
	for i := range l.contenders {
		c := &l.contenders[i]
		for id := c.over + 1; id <= len(c.acquires); id++ {
			if why := l.whyStuck(c, id); why != "" {
				causes = append(causes, why)
			}
		}
	}
	if len(causes) > 0 {
		return causes
	}
	for i := range l.nodes {
		if n := &l.nodes[i]; l.isInTheWay(n) {
			return []cause{l.whyLeftBehind(n)}
		}
	}
	switch {
	case slices.ContainsFunc(l.contenders, l.failsSinceRelease):
		return []cause{releaseFailed}
	case slices.ContainsFunc(l.contenders, l.watchesPersistentTicket):
		return []cause{"behind-persistent-node"}
	case !l.anyWaits():
		return []cause{neverFinishes}
	case slices.ContainsFunc(l.contenders, func(c contender) bool { return len(c.waiting) > 0 && !c.idle }):
		return []cause{"keeps-trying"}
	case besidePermit && slices.ContainsFunc(l.contenders, func(c contender) bool {
		return slices.ContainsFunc(c.acquires, func(a Acquire) bool { return a.State == Holding })
	}):
		return []cause{"permit-unused"}
	case l.renumbering:
		return []cause{numbersRanOut}
	default:
		return []cause{"deadlock"}
	}
}

func (l *lockRules) anyWaits() bool {
	return slices.ContainsFunc(l.contenders, func(c contender) bool { return len(c.waiting) > 0 })
}

// whyStuck is empty unless nothing that another thread could do would let an acquire or its release return.
func (l *lockRules) whyStuck(c *contender, id int) cause {
	a := c.acquires.At(id)
	switch {
	case a.State == Releasing:
		return "release-never-returns"
	case a.State != Waiting:
		return ""
	case c.handleDead:
		return waitsAfterExpiry
	case !c.idle || slices.ContainsFunc(l.nodes, func(n node) bool {
		return n.owner == c && n.acquire().Thread == a.Thread && l.isInTheWay(&n) && (c.sleepsOnWatch(id) || c.hasWatched(id, n.path))
	}):
		return ""
	}
	var watches []znode.Watch
	if len(c.Threads) == 1 || c.sleepsOnWatch(id) { // otherwise they may be another thread's
		watches = c.watchesOf(id)
	}
	var onMissing bool
	for _, watch := range watches {
		isOwn := slices.ContainsFunc(l.nodes, func(n node) bool { return n.path == watch.Path && n.acquire() == a })
		isRivals := func(n node) bool { return n.path == watch.Path }
		switch {
		case isOwn:
		case watch.Kind == znode.ChildWatch || slices.ContainsFunc(l.nodes, isRivals) || l.isPersistentTicket(watch.Path):
			return ""
		case watch.Kind == znode.ExistWatch && slices.ContainsFunc(l.removed, isRivals):
			onMissing = true
		}
	}
	switch {
	case onMissing:
		return watchesMissingNode
	case !a.MadeNode && slices.ContainsFunc(c.acquires[c.over:], func(other Acquire) bool { return other.Thread != a.Thread && !other.Over() }):
		return "" // it may be waiting for a thread of its own process
	case l.election && id > c.beforeCrash+1 && c.acquires.At(id-1).Lost && !a.MadeNode && !l.hasCurrentNode(c):
		return "does-not-stand-again"
	case l.lostNodeToExpiry(c, id):
		return waitsAfterExpiry
	default:
		return "waits-without-watch"
	}
}

// lostNodeToExpiry reports whether an acquire's node has gone with its session, and the acquire has made no other.
func (l *lockRules) lostNodeToExpiry(c *contender, id int) bool {
	return !l.hasPlace(c, id) && slices.ContainsFunc(l.removed, func(n node) bool { return n.owner == c && n.id == id && n.removal == nodeOfEarlierSession })
}

// isInTheWay reports whether a node keeps others waiting though its client has lost track of it. That may be an orphan,
// or a node for which a waiter of the same thread, even the acquire that made it, is waiting.
func (l *lockRules) isInTheWay(n *node) bool {
	awaited := slices.ContainsFunc(n.owner.waiting, func(id int) bool {
		return slices.ContainsFunc(n.owner.watchesOf(id), func(w znode.Watch) bool { return w.Path == n.path })
	})
	switch a := n.acquire(); {
	case n.id <= n.owner.beforeCrash || !awaited && !l.isPartOfLock(n):
		return false
	case a.Over() || n.superseded:
		// A later acquire may have taken it over, but of two such nodes it takes only one.
		return n.leftBehind() || awaited || !n.owner.idle || n.replyLost() && l.duplicateOf(n) != nil
	default:
		return n.replyLost() && (a.State == Waiting && znode.SequenceDigits(n.path) == "" || l.duplicateOf(n) != nil)
	}
}

// failsSinceRelease reports whether a thread has failed to release the lock, and has then failed in every try to acquire it.
func (l *lockRules) failsSinceRelease(c contender) bool {
	const manyTries = 3
	tries := make([]int, len(c.Threads)) // the failed ones since each thread's last hold, or -1 once that has been met
	for _, a := range slices.Backward(c.acquires) {
		switch {
		case tries[a.Thread] < 0:
		case a.State == GaveUp:
			tries[a.Thread]++
		case a.State == Released && a.Err != "" && tries[a.Thread] >= manyTries:
			return l.Unfinished(c.id)
		case a.State == Released:
			tries[a.Thread] = -1
		}
	}
	return false
}

func (l *lockRules) isPersistentTicket(path string) bool {
	return znode.SequenceDigits(path) != "" && slices.Contains(l.persistent, path)
}

func (l *lockRules) watchesPersistentTicket(c contender) bool {
	return slices.ContainsFunc(c.watches, func(w watch) bool { return c.awaitedBy(&w) != 0 && l.isPersistentTicket(w.Path) })
}
