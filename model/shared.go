package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/internal/zk/znode"
)

// tree is a version of the znode tree. Versions that the recipe cannot tell apart are interned as one.
type tree struct {
	znode.Tree
	id int
	// zxid is that of the last write that a stat could show.
	zxid      znode.Zxid
	sweepable []string
}

// effect is what a write does to a tree.
type effect struct {
	result  znode.Tree
	zxid    znode.Zxid
	changes []znode.Event
	// ephemerals are the paths among the changes that now belong to the writer.
	ephemerals []string
	// next and change are the interned forms of result and changes. search.share sets them.
	next   *tree
	change *change
}

// change is a list of changes to the tree; nil is none.
type change struct {
	id     int
	events []znode.Event
}

func (c *change) list() []znode.Event {
	if c == nil {
		return nil
	}
	return c.events
}

// zxidGap leaves room for the writes that no stat shows, so that a recipe reads the same zxids when a path is replayed.
const zxidGap = 100

// apply has the abstract server answer a request. The effect is nil if the tree stays as it is.
// Watches are part of each client's state, so fireWatches fires them later, from the effect's changes.
func (t *tree) apply(request *znode.Request, session znode.SessionID, looks client.Looks) (znode.Reply, *effect) {
	server, call := znode.Server{Tree: t.Tree, Zxid: t.zxid + zxidGap - 1}, znode.Call{Request: *request, Session: session}
	changes := server.Do(&call, nil)
	if len(changes) == 0 {
		return call.Reply, nil
	}
	e := &effect{result: server.Tree, zxid: t.zxid, changes: changes}
	for _, c := range changes {
		if looks.Stats != 0 && (looks.ParentStats || !e.showsOnlyInAParent(c)) {
			e.zxid = server.Zxid
		}
		if node := e.result.Find(c.Path); c.Type == znode.NodeCreated && node != nil && node.Stat().EphemeralOwner != 0 {
			e.ephemerals = append(e.ephemerals, c.Path)
		}
	}
	return call.Reply, e
}

// showsOnlyInAParent reports whether a change leaves its zxid only in the stat of a node that has had children.
func (e *effect) showsOnlyInAParent(c znode.Event) bool {
	node := e.result.Find(c.Path)
	return c.Type == znode.NodeDeleted || c.Type == znode.NodeDataChanged && node != nil && node.Stat().Cversion != 0
}

// remove deletes nodes, as the end of a session or a sweep does.
func (t *tree) remove(paths []string, looks client.Looks) *effect {
	deletion := func(path string) znode.Request {
		return znode.Request{Op: znode.Delete, Path: path, Version: znode.AnyVersion}
	}
	request := znode.Request{Op: znode.Multi, Ops: xslices.Map(paths, deletion)}
	_, e := t.apply(&request, 0, looks)
	return e
}

// sharedState is all that one client can change and another can observe.
type sharedState struct {
	tree *tree
	// ownedNodes lists the ephemeral nodes, oldest first. Their owners are kept here and not in the tree, so that symmetry can swap clients.
	ownedNodes []ownedNode
	store      workload.Store
	sweeps     uint8
	// pastToken is the highest fencing token of any finished hold.
	pastToken tokenRank
}

// maxSweeps bounds the leader's rounds of removing empty containers, which come a minute apart.
const maxSweeps = 1

func (w *sharedState) maySweep() bool { return w.sweeps < maxSweeps && len(w.tree.sweepable) > 0 }

// ownedNode is an ephemeral node, with the client, session and acquire that created it.
type ownedNode struct {
	path    string
	client  int // from 0
	session ordinal
	acquire int
}

// owned has the bit of each of a client's sessions that has a node.
func (w *sharedState) owned(client int) (sessions uint8) {
	for _, c := range w.ownedNodes {
		if c.client == client {
			sessions |= 1 << c.session
		}
	}
	return sessions
}

// nodesOf lists a session's nodes in the order in which its end deletes them.
func (w *sharedState) nodesOf(client int, session ordinal) []string {
	return slices.DeleteFunc(w.tree.Ephemerals(znode.AnySession), func(path string) bool {
		return !slices.ContainsFunc(w.ownedNodes, func(c ownedNode) bool { return c.path == path && c.client == client && c.session == session })
	})
}

// with returns the shared state after an effect. Any new ephemeral nodes belong to owner.
func (w sharedState) with(e *effect, owner ownedNode) sharedState {
	w.tree = e.next
	w.ownedNodes = slices.DeleteFunc(slices.Clone(w.ownedNodes), func(c ownedNode) bool {
		return slices.Contains(e.changes, znode.Event{Type: znode.NodeDeleted, Path: c.path})
	})
	for _, owner.path = range e.ephemerals {
		w.ownedNodes = append(w.ownedNodes, owner)
	}
	return w
}

func (c ownedNode) sameAcquire(other ownedNode) bool {
	return c.client == other.client && c.session == other.session && c.acquire == other.acquire
}
