package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// The causes of an orphan.
const (
	createReplyLost   cause = "create-reply-lost"
	createNotFound    cause = "create-not-found"
	limitDuringCreate cause = "limit-during-create"
	keptAfterLimit    cause = "kept-after-limit"
	keptAfterError    cause = "kept-after-error"
	cleanupFailed     cause = "cleanup-failed"
	releaseFailed     cause = "release-failed"
	keptAfterLoss     cause = "kept-after-loss"
	keptAfterRelease  cause = "kept-after-release"
)

var orphanCauses = []cause{
	createReplyLost, createNotFound, limitDuringCreate, keptAfterLimit, keptAfterError, cleanupFailed, releaseFailed, keptAfterLoss, keptAfterRelease,
}

// aftermath is what a client did about a node after it had asked for it.
type aftermath struct {
	// next is the acquire's first call after the create, other than a sync.
	next *znode.Call
	// used is set if the acquire named the node, and listed and missed if it was given a listing with the node or without it.
	used, listed, missed bool
	// wentOn is set if the acquire made another call after such a listing with the node.
	wentOn bool
	// deleteLost is set if a delete of the node had no reply.
	deleteLost bool
}

func (n *node) aftermath() (a aftermath) {
	dir, name := znode.Split(n.path)
	// A client can name a node with a fixed name without knowing that it is its own.
	nameIsTelling := znode.SequenceDigits(n.path) != "" || !n.replyLost()
	deletes := func(r znode.Request) bool { return r.Op == znode.Delete && r.Path == n.path }
	searching, createdAgain := false, false
	for _, call := range n.owner.calls {
		if call.Caller.Call <= n.create.Call {
			continue
		}
		lost := n.owner.wasLost(call)
		own := call.Caller.Acquire == n.id
		// Another thread's delete of a fixed name was meant for an earlier node.
		a.deleteLost = a.deleteLost || lost && (own || nameIsTelling || n.acquire().State == Released) &&
			(deletes(call.Request) || slices.ContainsFunc(call.Ops, deletes))
		if own && call.Op != znode.Sync {
			a.next, a.wentOn = cmp.Or(a.next, call), a.listed
			a.used = a.used || call.Path == n.path && call.Op != znode.Create && nameIsTelling
		}
		lists := call.Op == znode.GetChildren && call.Path == dir
		if parent, _ := znode.Split(call.Unguarded().Path); call.Unguarded().Op == znode.Create && parent == dir && call.Reply.Failure() == znode.OK {
			createdAgain = true
		}
		// A library may go on searching after the acquire is over, in the background or as its next one begins.
		if searching = searching || lists && (own || call.Caller.Acquire == 0 || !createdAgain); searching && lists && !lost {
			shown := call.Reply.Node != nil && slices.Contains(call.Reply.Node.AppendChildren(nil), name)
			a.listed, a.missed = a.listed || own && shown, a.missed || !shown
		}
	}
	return a
}

// searchedFirst reports whether the client looked for the node before it did anything else about it.
func (a aftermath) searchedFirst() bool {
	if a.next == nil {
		return a.missed
	}
	return !a.next.Op.IsWrite() || a.next.Op == znode.Delete && a.missed
}

// failedUnsent reports whether an acquire ended with a call that never left go-zookeeper, and that no event of unmodified code shows.
func failedUnsent(a *Acquire) bool { return strings.Contains(a.Err, zk.ErrNoServer.Error()) }

// duplicateOf returns another node that n's acquire has made beside it, on the same session, or nil.
func (l *lockRules) duplicateOf(n *node) *node {
	for _, other := range slices.Concat(l.nodes, l.removed) {
		if other.acquire() == n.acquire() && other.zxid != n.zxid && other.session == n.session && n.isBeside(other) {
			return &other
		}
	}
	return nil
}

func (n *node) replyLost() bool { return slices.Contains(n.owner.lost, n.create.Call) }

// whyLeftBehind goes by whether the client knew of the node, whether it tried to delete it, and how the acquire ended.
func (l *lockRules) whyLeftBehind(n *node) cause {
	other := l.duplicateOf(n)
	if other != nil && other.replyLost() && !n.replyLost() { // it matters little which of the two has stayed
		n = other
	}
	a, t, did, duplicate := n.acquire(), n.owner.attempt(n.id), n.aftermath(), other != nil
	heldWithIt := t.heldEntry != 0 && n.madeEntry <= t.heldEntry
	found, replyLost := did.wentOn && !did.missed && did.searchedFirst(), n.replyLost()
	unknown := replyLost && (duplicate || !did.used && !heldWithIt && !found)
	switch {
	case a.State == Released && l.pilesUp(n) && !l.isPartOfLock(n): // it matters little how this one release went
		return keptAfterRelease
	case a.State == GaveUp && did.deleteLost && (!duplicate || !replyLost):
		return cleanupFailed
	case t.saidLimit && !duplicate && !did.missed && !did.used && !did.listed:
		return limitDuringCreate
	case unknown && !did.searchedFirst() && (did.next != nil || !failedUnsent(a)):
		return createReplyLost
	case unknown:
		return createNotFound
	case a.State == GaveUp && (t.saidLimit || t.limit.reached && !t.lostPlace):
		return keptAfterLimit
	case a.State == GaveUp || n.superseded && !heldWithIt:
		return keptAfterError
	case did.deleteLost || a.Err != "" || t.releaseUpset && !a.Lost:
		return releaseFailed
	case a.Lost:
		return keptAfterLoss
	default:
		return keptAfterRelease
	}
}
