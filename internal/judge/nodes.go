package judge

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// node is an ephemeral node that an acquire has made, and that is still there.
type node struct {
	path    string
	owner   *contender
	id      int // of the acquire
	session znode.SessionID
	made    time.Duration
	// create is the call that made it, at that zxid.
	create znode.Caller
	zxid   znode.Zxid
	// madeEntry and goneEntry are how long the history was when it was made and removed. removal is empty until then.
	madeEntry, goneEntry int
	removal              cause
	// superseded is set once its candidate has queued again in the same session, which takes no new acquire.
	superseded bool
}

// goneBy reports whether the node had been removed when an entry of the history was written.
func (n *node) goneBy(entry int) bool { return n.removal != "" && n.goneEntry <= entry }

// isBeside reports whether two nodes are in one directory.
func (n *node) isBeside(other node) bool {
	dir, _ := znode.Split(n.path)
	otherDir, _ := znode.Split(other.path)
	return dir == otherDir
}

func (n *node) acquire() *Acquire { return n.owner.acquires.At(n.id) }

// observeCommit follows a write of a client's, or one from outside if writer is nil.
func (l *lockRules) observeCommit(writer *contender, call *znode.Call, changes []znode.Event) {
	l.renumbering = l.renumbering || exhaustsNumbers(call)
	for _, change := range changes {
		// A change belongs to the acquire whose node it removes, or else the one that made the call, or else the one being released.
		id := call.Caller.Acquire
		if writer != nil && id == 0 {
			id = writer.releasing
		}
		var create *znode.Request
		switch change.Type {
		case znode.NodeDeleted:
			id = cmp.Or(l.removeNode(writer, call, change.Path), id)
		case znode.NodeCreated:
			create = createOf(call, change.Path)
			l.addNode(writer, call, create, change.Path)
		case znode.NodeDataChanged:
			if writer != nil && writer.Recipe.Fair && !slices.Contains(l.rewritten, change.Path) {
				l.rewritten = append(l.rewritten, change.Path)
			}
		default:
		}
		if call.Caller.Acquire != 0 {
			t := writer.attempt(call.Caller.Acquire)
			if t.wrote(create, change.Path, call.Reply.Zxid); t.heldFrom == 0 {
				t.lastWrite = l.now
			}
		}
		if id != 0 {
			l.checkHerd(writer, id, change)
		}
	}
}

// createOf is the call's request that made a node, which may be one of a multi's.
func createOf(call *znode.Call, path string) *znode.Request {
	for i := range call.Ops {
		if call.Reply.Results[i].Path == path {
			return &call.Ops[i]
		}
	}
	return &call.Request
}

func (l *lockRules) addNode(writer *contender, call *znode.Call, create *znode.Request, path string) {
	switch id := call.Caller.Acquire; {
	case writer == nil || create.Flags == zk.FlagContainer:
	case !create.Ephemeral():
		l.persistent = append(l.persistent, path)
	case id != 0:
		l.nodes = append(l.nodes, node{
			path: path, owner: writer, id: id, session: call.Session, made: l.now, create: call.Caller, zxid: call.Reply.Zxid, madeEntry: len(l.history),
		})
		if l.election {
			l.supersede()
		}
		writer.acquires.At(id).MadeNode = true
		writer.attempt(id).deleted = "" // it has made itself a new place
	}
}

// removeNode returns the ID of the acquire that made the node, if that was one of the writer's.
func (l *lockRules) removeNode(writer *contender, call *znode.Call, path string) (id int) {
	i := slices.IndexFunc(l.nodes, func(n node) bool { return n.path == path })
	if i < 0 {
		l.persistent = slices.DeleteFunc(l.persistent, func(other string) bool { return other == path })
		return 0
	}
	n := l.nodes[i]
	l.nodes = slices.Delete(l.nodes, i, i+1)
	switch n.goneEntry = len(l.history); {
	case call.Op == znode.CloseSession:
		n.removal = nodeOfEarlierSession
	case writer == nil:
		n.removal = nodeDeletedOutside
	case writer == n.owner && !writer.isOtherThread(call, n.acquire().Thread):
		n.removal = nodeDeletedByOwner
	default:
		n.removal = nodeDeletedByRival
	}
	if l.removed = append(l.removed, n); n.owner == writer {
		return n.id
	}
	if call.Op != znode.CloseSession {
		l.deletedByAnother(&n, writer, call)
	}
	return 0
}

// isOtherThread reports whether a call is known to be made for another of the client's threads than that one.
func (c *contender) isOtherThread(call *znode.Call, thread int) bool {
	if id := call.Caller.Acquire; id != 0 {
		return c.acquires.At(id).Thread != thread
	}
	ownIsLeaving := slices.ContainsFunc(c.acquires[c.over:], func(a Acquire) bool { return a.Thread == thread && a.State == Releasing })
	return c.releasing != 0 && !ownIsLeaving
}

// Node is an ephemeral node that an acquire has made.
type Node struct {
	Path    string
	Client  int
	Acquire *Acquire
	Session znode.SessionID
}

// Nodes yields those that are still there, oldest first.
func (j *Judge) Nodes() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		if l, isLock := j.rules.(*lockRules); isLock {
			for i := range l.nodes {
				if n := &l.nodes[i]; !yield(Node{n.path, n.owner.id, n.acquire(), n.session}) {
					return
				}
			}
		}
	}
}
