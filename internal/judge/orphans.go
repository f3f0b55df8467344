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
	// wentOn is set if the acquire made another read in the node's directory after such a listing with the node.
	wentOn bool
	// createdMore is set if the acquire asked for another ephemeral node, there or elsewhere.
	createdMore bool
	// deleteLost is set if a delete of the node had no reply.
	deleteLost bool
}

func (n *node) aftermath() (a aftermath) {
	dir, name := znode.Split(n.path)
	// A client can name a node with a fixed name without knowing that it is its own.
	nameIsTelling := znode.SequenceDigits(n.path) != "" || !n.replyLost()
	searching := false
	var joined []string // the directories in which its thread has made a node since
	for _, call := range n.owner.calls {
		if call.Caller.Call <= n.create.Call {
			continue
		}
		lost := n.owner.wasLost(call)
		own := call.Caller.Acquire == n.id
		// Another thread's delete of a fixed name was meant for an earlier node.
		a.deleteLost = a.deleteLost || lost && (own || nameIsTelling || n.acquire().State == Released) && deletes(call, n.path)
		parent, _ := znode.Split(call.Unguarded().Path)
		creates := call.Unguarded().Op == znode.Create
		if own && call.Op != znode.Sync {
			a.next, a.createdMore = cmp.Or(a.next, call), a.createdMore || creates && call.Unguarded().Ephemeral()
			a.wentOn = a.wentOn || a.listed && !call.Op.IsWrite() && (call.Path == dir || parent == dir)
			a.used = a.used || call.Path == n.path && call.Op != znode.Create && nameIsTelling
		}
		id := call.Caller.Acquire
		if id != 0 && n.owner.acquires.At(id).Thread != n.acquire().Thread {
			continue
		}
		if creates && call.Reply.Failure() == znode.OK {
			joined = append(joined, parent)
		}
		// A library may go on searching after the acquire is over, in the background or as its next one begins, and in each of its directories.
		lists := call.Op == znode.GetChildren
		if searching = searching || lists && (own || id == 0 || !slices.Contains(joined, call.Path)); searching && lists && call.Path == dir && !lost {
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

// duplicateOf returns another node that n's acquire has made beside it on the same session, or has deleted in its place, or else nil.
func (l *lockRules) duplicateOf(n *node) *node {
	for _, other := range slices.Concat(l.nodes, l.removed) {
		if other.acquire() == n.acquire() && other.zxid != n.zxid && other.session == n.session && n.isBeside(other) ||
			n.hasLookalike(&other) && n.acquireDeletes(other.path) {
			return &other
		}
	}
	return nil
}

// hasLookalike reports whether other is a node that an earlier acquire of n's thread has lost track of, that has stood beside n,
// and whose name differs only in its number. A search by name cannot tell the two apart.
func (n *node) hasLookalike(other *node) bool {
	stem := func(path string) string { return strings.TrimSuffix(path, znode.SequenceDigits(path)) }
	return other.owner == n.owner && other.id < n.id && other.acquire().Thread == n.acquire().Thread && other.session == n.session &&
		other.replyLost() && !other.goneBy(n.madeEntry-1) && stem(other.path) == stem(n.path)
}

// acquireDeletes reports whether n's acquire has asked to delete a path, or a release has since.
func (n *node) acquireDeletes(path string) bool {
	return slices.ContainsFunc(n.owner.calls, func(call *znode.Call) bool {
		by := call.Caller
		return by.Call > n.create.Call && (by.Acquire == n.id || by.Acquire == 0) && deletes(call, path)
	})
}

func deletes(call *znode.Call, path string) bool {
	matches := func(r znode.Request) bool { return r.Op == znode.Delete && r.Path == path }
	return matches(call.Request) || slices.ContainsFunc(call.Ops, matches)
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
	case t.saidLimit && !duplicate && !did.createdMore && !did.missed && !did.used && !did.listed:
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
