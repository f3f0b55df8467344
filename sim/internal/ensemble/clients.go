package ensemble

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
)

// clientConn is a server's side of a client's connection. Watches live and die with it.
type clientConn struct {
	server    *Server
	end       *End
	session   *localSession
	handshake *znode.Call
	watches   znode.WatchTable
	// logins are those of its latest call.
	logins *znode.Logins
}

// localSession is a session that has connected to this server. Its requests run
// in order, also across its connections: a read waits for the writes before it.
type localSession struct {
	id      znode.SessionID
	timeout time.Duration
	conn    *clientConn // the newest, or nil
	queue   []queuedCall
	touched bool
	oneCall [1]queuedCall
}

type queuedCall struct {
	conn *clientConn // nil if nobody is left to answer
	call *znode.Call // nil for a ping
	// atLeader is set when the answer will come by way of the leader.
	atLeader bool
	// admitted is set on a read that came while its session was live. It is answered even if a close follows it.
	admitted bool
}

func (c *clientConn) Receive(m *Message) {
	s := c.server
	if m.Kind == Connect {
		s.connect(c, m)
		return
	}
	if s.role == Leading {
		s.leader.touch(c.session.id)
	} else {
		c.session.touched = true
	}
	if m.Call != nil {
		m.Call.Session, c.logins = c.session.id, m.Call.Logins
	}
	s.submit(c, m.Call)
}

func (c *clientConn) Closed() { c.close() }

func (c *clientConn) close() {
	c.end.Close()
	if c.session != nil && c.session.conn == c {
		c.session.conn = nil
	}
}

func (s *Server) closeClients() {
	for _, session := range s.sessions {
		if session.conn != nil {
			session.conn.close()
		}
	}
	s.sessions = s.sessions[:0]
}

func (s *Server) session(id znode.SessionID) *localSession {
	for _, session := range s.sessions {
		if session.id == id {
			return session
		}
	}
	return nil
}

func (s *Server) forget(session *localSession) {
	if session.conn != nil {
		session.conn.close()
	}
	s.sessions = slices.DeleteFunc(s.sessions, func(other *localSession) bool { return other == session })
}

// takeTouched lists the sessions heard from since the leader's last ping.
func (s *Server) takeTouched() (touched []znode.SessionID) {
	for _, session := range s.sessions {
		if session.touched {
			session.touched = false
			if touched == nil {
				touched = s.e.memory.touched.Make(len(s.sessions))[:0]
			}
			touched = append(touched, session.id)
		}
	}
	return touched
}

func (s *Server) connect(c *clientConn, m *Message) {
	// Serving a client that has seen more than this server would take it back in time.
	if m.Zxid > s.zxid {
		c.close()
		return
	}
	call := m.Call
	if call.Op == znode.CreateSession && call.Session == 0 {
		s.sessionsCreated++
		call.Session = znode.SessionID(int64(s.id)<<56 | s.sessionsCreated)
	}
	session := s.session(call.Session)
	if session == nil {
		session = s.e.memory.sessions.New()
		session.id, session.queue = call.Session, session.oneCall[:0]
		s.sessions = append(s.sessions, session)
	} else if session.conn != nil {
		session.conn.close()
	}
	session.conn, c.session, c.handshake = c, session, call
	session.timeout = min(max(m.Timeout, s.e.config.MinSession), s.e.config.MaxSession)
	switch {
	case call.Op == znode.CreateSession:
		s.submit(c, call)
	case s.role == Leading:
		s.queueProposals(session)
		s.finishResume(call, s.leader.revalidate(session.id, s.id, session.timeout))
	default:
		s.follower.end.Send(Message{Kind: Revalidate, Call: call, Timeout: session.timeout})
	}
}

// queueProposals makes a session that comes to the leader wait for its outstanding writes.
// The leader's pipeline holds them all, also those that a follower forwarded.
func (s *Server) queueProposals(session *localSession) {
	session.queue = session.queue[:0] // anything else in it came on a connection that has closed
	for _, txn := range s.disk.log[s.applied:] {
		if txn.Call.Session == session.id {
			session.queue = append(session.queue, queuedCall{call: txn.Call, atLeader: true})
		}
	}
}

// finishResume answers a returning client. A zero timeout says that its session has ended.
func (s *Server) finishResume(call *znode.Call, timeout time.Duration) {
	session := s.session(call.Session)
	switch {
	case session == nil:
	case session.conn == nil && timeout == 0:
		s.forget(session)
	case session.conn == nil || session.conn.handshake != call:
	case timeout == 0:
		session.conn.end.Send(Message{Kind: Connected, Session: session.id})
		s.forget(session)
	default:
		session.conn.end.Send(Message{Kind: Connected, Session: session.id, Timeout: timeout})
		call.Reply.Zxid = s.zxid
		s.e.observer.Served(call, s.id)
	}
}

func (s *Server) submit(c *clientConn, call *znode.Call) {
	// A sync on the leader waits for nothing, so even a deposed leader answers it.
	atLeader := call != nil && (call.Op.IsWrite() || call.Op == znode.Sync && s.role != Leading)
	if !atLeader && len(c.session.queue) == 0 {
		s.serve(c, call, false)
		return
	}
	admitted := !atLeader && call != nil && s.role == Leading && s.leader.sessions.live(c.session.id) != nil
	c.session.queue = append(c.session.queue, queuedCall{c, call, atLeader, admitted})
	switch {
	case !atLeader:
	case s.role == Leading:
		s.leader.propose(call, s.id, c.session.timeout)
	default:
		s.follower.end.Send(Message{Kind: Request, Call: call, Timeout: c.session.timeout})
	}
}

// complete answers a call that has been to the leader, and then the reads behind it.
func (s *Server) complete(call *znode.Call) {
	session := s.session(call.Session)
	if session == nil || len(session.queue) == 0 || session.queue[0].call != call {
		return // the call was made before this server last left the quorum
	}
	if c := session.queue[0].conn; c != nil {
		c.respond(call)
	}
	done := 1
	for ; done < len(session.queue) && !session.queue[done].atLeader; done++ {
		read := &session.queue[done]
		s.serve(read.conn, read.call, read.admitted)
	}
	session.queue = append(session.queue[:0], session.queue[done:]...)
}

// serve answers a ping or a read from this server's own tree, however old.
func (s *Server) serve(c *clientConn, call *znode.Call, admitted bool) {
	if c.session.conn != c {
		return
	}
	if s.role == Leading {
		switch s.leader.checkOwner(c.session.id, s.id) {
		case znode.SessionExpired:
			if !admitted {
				return // it waits behind the session's close, which will end the connection
			}
		case znode.SessionMoved:
			c.close()
			return
		}
	}
	if call == nil {
		c.end.Send(Message{Kind: Pong})
		return
	}
	s.events = c.watches.Serve(s.tree, call, s.events[:0])
	c.notify(s.events)
	call.Reply.Zxid = s.zxid
	s.e.observer.Served(call, s.id)
	c.respond(call)
}

func (c *clientConn) respond(call *znode.Call) {
	switch {
	case call.Op == znode.CreateSession:
		c.end.Send(Message{Kind: Connected, Session: c.session.id, Timeout: c.session.timeout})
	case call.Reply.Err == znode.SessionMoved:
		c.close()
	default:
		c.end.Send(Message{Kind: Response, Call: call})
	}
}

func (c *clientConn) notify(events []znode.Event) {
	for _, event := range events {
		c.end.Send(Message{Kind: Notification, Event: event})
	}
}

// tellClients sends the events of a txn that was just applied, and then its reply.
func (s *Server) tellClients(txn *Txn) {
	for i, change := range txn.Changes {
		for _, session := range s.sessions {
			if c := session.conn; c != nil && !c.watches.Empty() {
				s.events = c.watches.Trigger(change, s.events[:0])
				c.notify(txn.Call.Reply.Audible(i, s.events, c.logins))
			}
		}
	}
	if txn.Origin == s.id || s.role == Leading {
		s.complete(txn.Call)
	}
	if txn.Call.Op == znode.CloseSession {
		if session := s.session(txn.Call.Session); session != nil {
			s.forget(session)
		}
	}
}
