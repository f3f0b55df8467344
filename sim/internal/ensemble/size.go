package ensemble

import "github.com/zksim/zksim/internal/zk/znode"

// These are roughly the bytes of the headers of TCP, IP and ZooKeeper together, and of a stat.
const headerBytes, statBytes = 90, 68

// Size is about how many bytes the message takes on the wire.
func (m *Message) Size() int {
	size := headerBytes + len(m.Event.Path) + 12*len(m.Touched)
	switch m.Kind {
	case Request:
		size += requestSize(&m.Call.Request)
	case Response:
		size += replySize(m.Call)
	case Proposal, Inform:
		size += requestSize(&m.Txn.Call.Request)
	}
	for _, txn := range m.Txns {
		size += headerBytes + requestSize(&txn.Call.Request)
	}
	return size
}

func requestSize(r *znode.Request) int {
	size := len(r.Path) + len(r.Data)
	for i := range r.Ops {
		size += requestSize(&r.Ops[i])
	}
	return size
}

func replySize(call *znode.Call) int {
	switch node := call.Reply.Node; {
	case node == nil:
		return 0
	case call.Op == znode.GetData:
		return statBytes + len(node.Data())
	case call.Op == znode.GetChildren:
		return statBytes + node.ListingSize()
	default:
		return statBytes + len(call.Reply.Path)
	}
}
