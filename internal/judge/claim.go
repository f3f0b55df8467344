package judge

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
)

// This file finds the cause of a failure in which a client took the lock wrongly, from what its claim to the lock rested on.

// The causes for a holder without a live node of its own.
const (
	nodeOfEarlierSession cause = "node-of-earlier-session"
	nodeOfOtherThread    cause = "node-of-other-thread"
	nodeDeletedByRival   cause = "node-deleted-by-rival"
	nodeDeletedByOwner   cause = "node-deleted-by-owner"
	nodeDeletedOutside   cause = "node-deleted-from-outside"
	noNode               cause = "no-node"
)

// flaws has those causes, the most telling first. A lock that keeps no ephemeral node has noNode in every hold.
var flaws = []cause{nodeOfEarlierSession, nodeDeletedByRival, nodeDeletedOutside, nodeOfOtherThread, nodeDeletedByOwner, noNode}

// The causes for a holder that had a live node, and should have waited for an older one.
const (
	numbersRanOut   cause = "numbers-ran-out"
	downgrade       cause = "downgrade"
	readFailed      cause = "read-failed"
	misreadQueue    cause = "misread-queue"
	holdsAtLimit    cause = "holds-at-limit"
	didNotWait      cause = "did-not-wait"
	didNotListAgain cause = "did-not-list-again"
	didNotList      cause = "did-not-list"
)

var oversights = []cause{numbersRanOut, downgrade, readFailed, misreadQueue, holdsAtLimit, didNotWait, didNotListAgain, didNotList}

// claim is what a hold rested on at one moment.
type claim struct {
	acquireRef
	// flaw is empty if the hold had a live node, which is then node.
	flaw cause
	node node
}

// holdAt finds the acquire whose success is an entry of the history.
func (l *lockRules) holdAt(entry int) (found acquireRef) {
	latest := -1
	for i := range l.contenders {
		c := &l.contenders[i]
		for n := range c.attempts {
			if t := &c.attempts[n]; t.heldEntry > latest && t.heldEntry != 0 && t.heldEntry <= entry {
				found, latest = acquireRef{c, n + 1}, t.heldEntry
			}
		}
	}
	return found
}

// nodesOf lists the nodes that a client had made before an entry of the history, the newest first.
func (l *lockRules) nodesOf(c *contender, entry int) []node {
	nodes := slices.DeleteFunc(slices.Concat(l.nodes, l.removed), func(n node) bool { return n.owner != c || n.madeEntry > entry })
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(b.zxid, a.zxid) })
	return nodes
}

// claimAt says what a hold rested on when an entry of the history was written.
func (l *lockRules) claimAt(h acquireRef, entry int) claim {
	for h.id > 1 && h.acquires.At(h.id).Reentry { // it rests on the hold around it
		inner := h.acquires.At(h.id)
		for h.id--; h.id > 1 && h.acquires.At(h.id).Thread != inner.Thread; {
			h.id--
		}
	}
	a, made := h.acquires.At(h.id), l.nodesOf(h.contender, entry)
	own := l.newestInEachDirectory(made, func(n *node) bool { return n.id == h.id })
	// It may have taken over a node that was there when it began, and most likely one of its own thread's.
	for _, anyThread := range []bool{false, true} {
		if len(own) == 0 {
			own = l.newestInEachDirectory(made, func(n *node) bool {
				return !n.goneBy(h.attempt(h.id).askedEntry) && (anyThread || n.acquire().Thread == a.Thread)
			})
		}
	}
	found := claim{acquireRef: h, flaw: noNode}
	for _, n := range own {
		flaw := n.removal
		switch {
		case n.goneBy(entry) && flaw == nodeDeletedByOwner && found.flaw != noNode:
			continue // it has only queued with that one
		case n.goneBy(entry):
		case n.session != a.Session:
			flaw = nodeOfEarlierSession
		case n.acquire().Thread != a.Thread:
			flaw = nodeOfOtherThread
		default:
			flaw = ""
		}
		if found.flaw, found.node = flaw, n; flaw != "" && flaw != nodeDeletedByOwner {
			break
		}
	}
	if a.Session == 0 {
		found.flaw = nodeOfEarlierSession
	}
	return found
}

// newestInEachDirectory picks from nodes that are in order, the newest first. It leaves out those that are no part of the lock.
func (l *lockRules) newestInEachDirectory(nodes []node, wanted func(*node) bool) (picked []node) {
	for _, n := range nodes {
		if wanted(&n) && !slices.ContainsFunc(picked, n.isBeside) && l.isPartOfLock(&n) {
			picked = append(picked, n)
		}
	}
	return picked
}

// isPartOfLock is false of a node that nobody lists or collides with, such as a marker.
func (l *lockRules) isPartOfLock(n *node) bool {
	return l.isNoticed(n) || slices.ContainsFunc(n.owner.calls, func(call *znode.Call) bool {
		id := call.Caller.Acquire
		// After a fault a listing may be a search for the node, unless the acquire has been told where that is.
		knowsNode := id == n.id && call.Caller.Call > n.create.Call && !n.replyLost()
		looks := call.Op == znode.GetChildren && id != 0 && (knowsNode || !n.owner.attempt(id).lostPlace)
		return (looks || id != 0 && n.owner.acquires.At(id).Thread != n.acquire().Thread) && Notices(&call.Request, n.path)
	})
}

func (l *lockRules) causeOf(v *history.Violation) cause {
	var claims []claim
	for _, entry := range v.Events {
		moment := entry
		if v.Property == history.Exclusion {
			moment = v.Events[len(v.Events)-1]
		}
		claims = append(claims, l.claimAt(l.holdAt(entry), moment))
	}
	for _, flaw := range flaws {
		if slices.ContainsFunc(claims, func(c claim) bool { return c.flaw == flaw }) {
			return flaw
		}
	}
	if v.Property == history.Fencing {
		return whyTokenFails(claims[0], claims[1])
	}
	if !l.renumbering && slices.ContainsFunc(claims, func(c claim) bool { return c.attempt(c.id).downgrades }) {
		return downgrade
	}
	// The holder with the newest node could have seen all the others.
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Compare(b.node.zxid, a.node.zxid) })
	return l.whyItWentAhead(claims[0])
}

// whyTokenFails is the cause for two holds with live nodes, of which the later has no higher token.
func whyTokenFails(earlier, later claim) cause {
	before, err1 := strconv.ParseInt(znode.SequenceDigits(earlier.node.path), 10, 64)
	after, err2 := strconv.ParseInt(znode.SequenceDigits(later.node.path), 10, 64)
	if err1 == nil && err2 == nil && after-before == later.acquires.At(later.id).Token-earlier.acquires.At(earlier.id).Token {
		return "numbers-start-again"
	}
	return "token-does-not-rise"
}

// whyItWentAhead is the cause for a holder that had a live node, and should have waited for an older one. It goes by its last look at the queue.
func (l *lockRules) whyItWentAhead(h claim) cause {
	t := h.attempt(h.id)
	switch {
	case l.renumbering:
		return numbersRanOut
	case t.downgrades:
		return downgrade
	}
	dir, _ := znode.Split(h.node.path)
	for _, call := range slices.Backward(h.calls[:t.callsAtHold]) {
		parent, _ := znode.Split(call.Path)
		lists := call.Op == znode.GetChildren && call.Path == dir
		switch {
		case call.Caller.Acquire != h.id || call.Op.IsWrite() || !lists && (parent != dir || call.Path == h.node.path):
		case slices.Contains(h.lost[:t.lostAtHold], call.Caller.Call):
			return readFailed
		case lists && (!call.Watch || !t.limit.reached):
			return misreadQueue
		case t.limit.reached && t.watchesAtHold:
			return holdsAtLimit
		case t.watchesAtHold:
			return didNotWait
		default:
			return didNotListAgain
		}
	}
	return didNotList
}

// whyItOvertook is the cause of a failure of fairness, in which a hold has just begun.
func (l *lockRules) whyItOvertook(h acquireRef) cause {
	entry := h.attempt(h.id).heldEntry
	c := l.claimAt(h, entry)
	isOlder := func(n node) bool { return n.zxid < c.node.zxid && !n.goneBy(entry) && n.isBeside(c.node) }
	isLookalike := func(n node) bool { return isOlder(n) && c.node.hasLookalike(&n) }
	switch {
	case c.flaw != "" && c.flaw != noNode:
		return c.flaw
	case c.flaw == "" && (c.node.id != c.id || slices.ContainsFunc(slices.Concat(l.nodes, l.removed), isLookalike)) || l.anyWaitsWithEarlierNode():
		return nodeOfEarlierAcquire
	case c.flaw == "" && slices.ContainsFunc(slices.Concat(l.nodes, l.removed), isOlder):
		return l.whyItWentAhead(c)
	default:
		return "overtakes"
	}
}

const nodeOfEarlierAcquire cause = "node-of-earlier-acquire"

// anyWaitsWithEarlierNode reports whether a waiter has set a watch without making a node, and had one left over when it began.
// The delete that was meant for that node may yet take its place away.
func (l *lockRules) anyWaitsWithEarlierNode() bool {
	for w := range l.waiters {
		a := w.acquires.At(w.id)
		isLeftOver := func(n node) bool {
			return n.owner == w.contender && n.id < w.id && n.acquire().Thread == a.Thread && !n.goneBy(w.attempt(w.id).askedEntry) &&
				n.acquire().State == GaveUp
		}
		watches := func(call *znode.Call) bool { return call.Caller.Acquire == w.id && call.Watch }
		if !a.MadeNode && slices.ContainsFunc(w.calls, watches) && (slices.ContainsFunc(l.nodes, isLeftOver) || slices.ContainsFunc(l.removed, isLeftOver)) {
			return true
		}
	}
	return false
}
