package znode

import (
	"cmp"
	"time"
)

// Server is ZooKeeper as one server with no network: a tree, and the watches of each
// connection. It is a value until it has connections. The zero Server is a new ensemble.
type Server struct {
	Tree Tree
	// Zxid is that of the last write. The next write takes the one after it.
	Zxid  Zxid
	conns []*Conn
}

// Conn is one connection to a Server.
type Conn struct {
	Session SessionID
	// Events are the watch events that the server has sent, for the caller to take.
	Events []Event
	// Closed is set once the session has ended.
	Closed  bool
	watches WatchTable
	logins  *Logins
}

// Connect opens a connection. The session's earlier connections stay open, as they would on other servers.
func (s *Server) Connect(session SessionID) *Conn {
	conn := &Conn{Session: session}
	s.conns = append(s.conns, conn)
	return conn
}

// Do fills in a call's reply, sends the watch events that come before it, and returns
// the changes to the tree. The connection, if it is not nil, gets any watch that the call sets.
func (s *Server) Do(call *Call, from *Conn) (changes []Event) {
	if s.Tree.root == nil {
		s.Tree = Empty()
	}
	if from != nil {
		from.logins = call.Logins
	}
	switch {
	case call.Op.IsWrite():
		s.Zxid++
		// Nodes' times only rise, by a second for each zxid.
		stamp := Stamp{Session: call.Session, Logins: call.Logins, Zxid: s.Zxid, Committed: s.Zxid - 1, UnixMilli: 1000 * int64(s.Zxid)}
		s.Tree, call.Reply, changes = s.Tree.Write(&call.Request, stamp, nil)
		for _, conn := range s.conns {
			if !conn.Closed {
				for i, change := range changes {
					conn.Events = append(conn.Events, call.Reply.Audible(i, conn.watches.Trigger(change, nil), conn.logins)...)
				}
				conn.Closed = call.Op == CloseSession && conn.Session == call.Session
			}
		}
	case call.Op == ResumeSession:
	case from == nil:
		new(WatchTable).Serve(s.Tree, call, nil)
	default:
		from.Events = from.watches.Serve(s.Tree, call, from.Events)
	}
	call.Reply.Zxid = s.Zxid
	return changes
}

// SessionLimits are the shortest and longest timeouts that a server grants. One left at zero takes ZooKeeper's default.
func SessionLimits(tick, shortest, longest time.Duration) (time.Duration, time.Duration) {
	return cmp.Or(shortest, 2*tick), cmp.Or(longest, 20*tick)
}
