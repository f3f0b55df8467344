package znode

import (
	"math"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"
)

// Stamp is what the leader adds to a write.
type Stamp struct {
	// Session is 0 for a write of the leader's own or of a fault's, which no ACL stops.
	Session SessionID
	Logins  *Logins
	Zxid    Zxid
	// Committed is the leader's newest commit; later changes are in its pipeline.
	Committed Zxid
	// Overcounts are the directories that cannot be deleted, even if they are empty.
	Overcounts Overcounts
	UnixMilli  int64
	// AllowsTTL is the servers' setting extendedTypesEnabled.
	AllowsTTL bool
	// Memory, if set, is where the new nodes go.
	Memory *Memory
}

// Write applies a write. It returns the new tree and the reply, and appends to
// changes what happened to each node, in the order in which watches hear of it.
// A write that fails changes nothing.
func (t Tree) Write(request *Request, stamp Stamp, changes []Event) (Tree, Reply, []Event) {
	w := writer{tree: t, stamp: stamp, changes: changes, drafts: newDrafts(stamp.Memory)}
	reply := w.apply(request)
	reply.Zxid, reply.guarded = stamp.Zxid, w.guarded
	if reply.Failure() != OK {
		return t, reply, changes
	}
	return w.tree, reply, w.changes
}

type writer struct {
	tree    Tree
	stamp   Stamp
	changes []Event
	guarded *guardedChange
	drafts  drafts
}

// changed adds to the changes. The parent is nil unless it has changed too.
func (w *writer) changed(change Event, node, parent *Node) {
	if node.terms != nil || parent != nil && parent.terms != nil {
		w.guarded = &guardedChange{w.guarded, len(w.changes), node, parent}
	}
	w.changes = append(w.changes, change)
}

func (w *writer) apply(request *Request) Reply {
	switch request.Op {
	case Create:
		return w.create(request)
	case Multi:
		return w.multi(request.Ops)
	case SetACL:
		return w.setACL(request)
	case CreateSession:
		return Reply{}
	case CloseSession:
		for _, path := range w.tree.Ephemerals(w.stamp.Session) {
			w.remove(path)
		}
		return Reply{}
	default:
		return w.update(request)
	}
}

// update applies the writes that act on a node that must exist.
func (w *writer) update(request *Request) Reply {
	path := request.Path
	node := w.tree.Find(path)
	switch {
	case request.Op == Delete && (reserved(path) || node == nil && !splittable(path)),
		(request.Op == SetData || request.Op == Check) && node == nil && !ValidPath(path, false):
		return Reply{Err: BadArguments}
	case request.Op == Delete && !w.mayDelete(path),
		request.Op == SetData && w.forbids(node, zk.PermWrite), request.Op == Check && w.forbids(node, zk.PermRead):
		return Reply{Err: NoAuth}
	case node == nil:
		return Reply{Err: NoNode}
	case request.Op == SetCounter:
		changed := *node
		if request.Version < 0 || request.Version > node.created {
			changed.created = request.Version
		}
		w.tree = w.tree.with(path, &changed, &w.drafts)
	case request.Version != AnyVersion && request.Version != node.version:
		return Reply{Err: BadVersion}
	case request.Op == SetData:
		return w.setData(path, node, request.Data)
	case request.Op == Check:
	case len(node.children) > 0 || w.stamp.Overcounts.index(path) >= 0:
		return Reply{Err: NotEmpty}
	case request.Op == SweepContainer && node.owner != 0: // it does not check that the node is still a container
		return Reply{Err: BadVersion}
	default:
		w.remove(path)
	}
	return Reply{}
}

// forbids reports whether there is a node, and its ACL denies the writer a permission.
func (w *writer) forbids(node *Node, permission int32) bool {
	return node != nil && w.stamp.Session != 0 && !node.allows(w.stamp.Logins, permission)
}

func (w *writer) mayDelete(path string) bool {
	dir, _ := Split(path)
	return !w.forbids(w.tree.Find(dir), zk.PermDelete)
}

// setACL fires no watch.
func (w *writer) setACL(request *Request) Reply {
	node := w.tree.Find(request.Path)
	acl, valid := resolveACL(request.Terms, w.stamp.Logins)
	switch {
	case !ValidPath(request.Path, false):
		return Reply{Err: BadArguments}
	case !valid:
		return Reply{Err: InvalidACL}
	case node == nil:
		return Reply{Err: NoNode}
	case w.forbids(node, zk.PermAdmin):
		return Reply{Err: NoAuth}
	case request.Version != AnyVersion && request.Version != node.termsOrDefault().version:
		return Reply{Err: BadVersion}
	}
	node = node.WithACL(acl, node.termsOrDefault().version+1)
	w.tree = w.tree.with(request.Path, node, &w.drafts)
	return Reply{Node: node}
}

// splittable is the only check that a server makes on a path before it looks for the parent.
func splittable(path string) bool { return strings.Contains(path, "/") && !hasNUL(path) }

func reserved(path string) bool {
	return path == "/" || path == "/zookeeper" || path == "/zookeeper/config" || path == "/zookeeper/quota"
}

func (w *writer) create(request *Request) Reply {
	path := request.Path
	dir, _ := Split(path)
	parent := w.tree.Find(dir)
	acl, valid := resolveACL(request.Terms, w.stamp.Logins)
	switch {
	case request.HasTTL() && !w.stamp.AllowsTTL:
		return Reply{Err: Unimplemented}
	case !splittable(path) || !request.KnownMode():
		return Reply{Err: BadArguments}
	case !valid:
		return Reply{Err: InvalidACL}
	case parent == nil:
		return Reply{Err: NoNode}
	case w.forbids(parent, zk.PermCreate):
		return Reply{Err: NoAuth}
	case !ValidPath(path, request.Sequential()):
		return Reply{Err: BadArguments}
	}

	// The stored counter sticks at its limit, but the leader's record of pending
	// changes wraps, so creates that share the pipeline get negative numbers.
	overflow := parent.overflow
	if parent.pzxid <= w.stamp.Committed {
		overflow = 0
	}
	if request.Sequential() {
		path = withSuffix(path, parent.created+int32(overflow))
	}
	_, name := Split(path)
	switch {
	case name == "" || parent.index(name) >= 0:
		return Reply{Err: NodeExists}
	case parent.owner != 0:
		return Reply{Err: NoChildrenForEphemerals}
	}

	node := w.drafts.newNode(content{
		name: name, data: request.Data, container: request.Flags == zk.FlagContainer,
		czxid: w.stamp.Zxid, mzxid: w.stamp.Zxid, ctime: w.stamp.UnixMilli, mtime: w.stamp.UnixMilli,
	})
	if request.Ephemeral() {
		node.owner = w.stamp.Session
	}
	if request.Terms != nil {
		node.terms = &nodeTerms{Terms: Terms{ACL: acl, TTL: request.Terms.TTL}}
	}
	parent = parent.withChild(node, &w.drafts)
	parent.pzxid = w.stamp.Zxid
	if parent.created < math.MaxInt32 {
		parent.created++
	} else {
		parent.overflow = overflow + 1
	}
	w.tree = w.tree.with(dir, parent, &w.drafts)
	w.changed(Event{Type: NodeCreated, Path: path}, node, parent)
	return Reply{Path: path, Node: node}
}

// withSuffix formats n as Java's %010d does, without the cost of fmt.
func withSuffix(path string, n int32) string {
	var buffer [11]byte
	digits := strconv.AppendInt(buffer[:0], int64(n), 10)
	if n < 0 {
		return path + string(digits)
	}
	return path + "0000000000"[len(digits):] + string(digits)
}

func (w *writer) setData(path string, node *Node, data []byte) Reply {
	changed, c := *node, *node.content
	c.data, c.mzxid, c.mtime = data, w.stamp.Zxid, w.stamp.UnixMilli
	c.version++
	changed.content = &c
	w.tree = w.tree.with(path, &changed, &w.drafts)
	w.changed(Event{Type: NodeDataChanged, Path: path}, node, nil)
	return Reply{Node: &changed}
}

func (w *writer) remove(path string) {
	dir, name := Split(path)
	parent := w.tree.Find(dir)
	i := parent.index(name)
	w.changed(Event{Type: NodeDeleted, Path: path}, parent.children[i], parent)
	parent = parent.withoutChild(i, &w.drafts)
	if parent.pzxid <= w.stamp.Committed {
		parent.overflow = 0 // the creates that it counts have left the pipeline
	}
	parent.pzxid = w.stamp.Zxid
	w.tree = w.tree.with(dir, parent, &w.drafts)
}

func (w *writer) multi(ops []Request) Reply {
	results := w.drafts.memory.results.Make(len(ops))
	for i := range ops {
		results[i] = w.apply(&ops[i])
		if results[i].Err == OK {
			continue
		}
		clear(results[:i])
		for later := i + 1; later < len(ops); later++ {
			results[later].Err = RuntimeInconsistency
		}
		break
	}
	return Reply{Results: results}
}
