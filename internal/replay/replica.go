package replay

import (
	"errors"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Replica is a Cluster with no servers: one tree, and the watches on it.
type Replica struct {
	// Zxid counts the writes.
	Zxid  znode.Zxid
	tree  znode.Tree
	conns []*replicaConn
}

type replicaConn struct {
	replica *Replica
	session znode.SessionID
	watches znode.Watches
	events  []znode.Event
	closed  bool
}

// StampAfter is what a Replica gives the write that follows zxid. Nodes' times only rise, a second at a time.
func StampAfter(zxid znode.Zxid, session znode.SessionID) znode.Stamp {
	return znode.Stamp{Session: session, Zxid: zxid + 1, Committed: zxid, UnixMilli: 1000 * int64(zxid+1)}
}

// Connect implements Cluster. The session's earlier connections stay open, as on another server.
func (r *Replica) Connect(_ int, session znode.SessionID, resume bool) (Conn, Answer, error) {
	added := &replicaConn{replica: r, session: session}
	r.conns = append(r.conns, added)
	request := znode.Request{Op: znode.CreateSession}
	if resume {
		request.Op = znode.ResumeSession
	}
	answer, err := added.Do(request)
	return added, answer, err
}

// Interfere implements Cluster.
func (r *Replica) Interfere(request znode.Request, session znode.SessionID) (Answer, error) {
	r.Zxid++
	if r.Zxid == 1 {
		r.tree = znode.Empty()
	}
	answer := Answer{Call: &znode.Call{Request: request, Session: session}}
	r.tree, answer.Call.Reply, answer.Changes = r.tree.Write(&request, StampAfter(r.Zxid-1, session), nil)
	for _, conn := range r.conns {
		for i := 0; i < len(answer.Changes) && !conn.closed; i++ {
			conn.events = conn.watches.Trigger(answer.Changes[i], conn.events)
		}
		conn.closed = conn.closed || request.Op == znode.CloseSession && conn.session == session
	}
	return answer, nil
}

func (c *replicaConn) Do(request znode.Request) (Answer, error) {
	call := &znode.Call{Request: request, Session: c.session}
	switch {
	case c.closed:
		return Answer{}, errors.New("its connection has been closed")
	case request.Op.IsWrite():
		return c.replica.Interfere(request, c.session)
	case request.Op != znode.ResumeSession:
		c.events = c.watches.Serve(c.replica.tree, call, c.events)
	}
	call.Reply.Zxid = c.replica.Zxid
	return Answer{Call: call}, nil
}

func (c *replicaConn) NextEvent() (event znode.Event, ok bool) {
	ok = len(c.events) > 0
	if ok {
		event, c.events = c.events[0], c.events[1:]
	}
	return event, ok
}
