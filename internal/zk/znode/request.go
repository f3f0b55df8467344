// Package znode is ZooKeeper's data model: the requests, the tree that they act
// on, the rules for watches, and a Server that joins them. It has no clock and no
// event loop, so that every engine can share it.
package znode

// FirstZxid is the zxid just before the first transaction of an epoch.
func FirstZxid(epoch uint32) Zxid { return Zxid(epoch) << 32 }

// AnyVersion makes a write unconditional.
const AnyVersion = -1

// Reply answers a Request.
type Reply struct {
	Err Code
	// Count answers a GetAllChildrenNumber.
	Count int32
	// Zxid is the write's own or, for a read, the last that the answering server had applied.
	Zxid Zxid
	// Path is the name that a create chose.
	Path string
	// Node is the node that was read or written, as it was at that moment.
	Node *Node
	// Results are those of the operations of a Multi or a MultiRead. For a GetEphemerals each has the Path of a node, and for a WhoAmI "scheme:user".
	Results []Reply
	guarded *guardedChange
}

// Failure is the reply's error or, for a multi, that of the operation that failed.
func (r *Reply) Failure() Code {
	for i := range r.Results {
		if r.Results[i].Err != OK {
			return r.Results[i].Err
		}
	}
	return r.Err
}

// Caller says where a call came from. Servers carry it along without reading
// it, so that an engine can tie what the ensemble did to what a client asked.
type Caller struct {
	Client  int // from 1; 0 is not a client of the workload
	Conn    int // counts that client's connections, from 1
	Call    int // counts that client's calls, from 1; 0 is the client library's own
	Acquire int // the acquire on whose behalf the call is made, or 0
	// Lingering marks a call of a thread that an earlier acquire has started, and that may only be cleaning up after that one.
	Lingering bool
}

// Call is a request on its way, with room for the reply. It is sent at most once.
type Call struct {
	Request
	Reply  Reply
	Caller Caller
	// Session and Logins are those of the connection that the call was sent on.
	Session SessionID
	Logins  *Logins
}
