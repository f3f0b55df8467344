package live

import (
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// ledger is what a replay must know and no reply says: which recorded session
// a real one stands for, and what kind each node is.
type ledger struct {
	recorded   map[znode.SessionID]znode.SessionID
	ephemerals []ownedNode
	containers []string
}

type ownedNode struct {
	path  string
	owner znode.SessionID
}

func (l *ledger) opened(recorded, here znode.SessionID) {
	if l.recorded == nil {
		l.recorded = map[znode.SessionID]znode.SessionID{}
	}
	l.recorded[here] = recorded
}

// disguise gives a reply's nodes their recorded owners.
func (l *ledger) disguise(reply *znode.Reply) {
	for i := range reply.Results {
		l.disguise(&reply.Results[i])
	}
	if reply.Node == nil {
		return
	}
	stat := reply.Node.Stat()
	if owner, known := l.recorded[znode.SessionID(stat.EphemeralOwner)]; known {
		// It has no children, being ephemeral.
		stat.EphemeralOwner = int64(owner)
		reply.Node = znode.Observed(&stat, reply.Node.Data(), nil)
	}
}

// enter takes note of a write that has been answered, and returns its changes to the tree.
func (l *ledger) enter(call *znode.Call) (changes []znode.Event) {
	switch {
	case call.Reply.Failure() != znode.OK:
	case call.Op == znode.CloseSession:
		for _, node := range l.ephemerals {
			if node.owner == call.Session {
				changes = append(changes, znode.Event{Type: znode.NodeDeleted, Path: node.path})
			}
		}
		l.ephemerals = slices.DeleteFunc(l.ephemerals, func(node ownedNode) bool { return node.owner == call.Session })
	case call.Op == znode.Multi:
		for i, op := range call.Ops {
			changes = append(changes, l.enter(&znode.Call{Request: op, Reply: call.Reply.Results[i], Session: call.Session})...)
		}
	case call.Op == znode.Create:
		if call.Ephemeral() {
			l.ephemerals = append(l.ephemerals, ownedNode{call.Reply.Path, call.Session})
		} else if call.Flags == zk.FlagContainer {
			l.containers = append(l.containers, call.Reply.Path)
		}
		return []znode.Event{{Type: znode.NodeCreated, Path: call.Reply.Path}}
	case call.Op == znode.Delete:
		l.ephemerals = slices.DeleteFunc(l.ephemerals, func(node ownedNode) bool { return node.path == call.Path })
		l.containers = slices.DeleteFunc(l.containers, func(path string) bool { return path == call.Path })
		return []znode.Event{{Type: znode.NodeDeleted, Path: call.Path}}
	case call.Op == znode.SetData:
		return []znode.Event{{Type: znode.NodeDataChanged, Path: call.Path}}
	}
	return changes
}
