package model

import (
	"errors"

	"github.com/zksim/zksim/internal/director"
	"github.com/zksim/zksim/internal/znode"
)

// cluster is a director.Cluster with no servers: one tree, and the watches on it.
type cluster struct {
	tree znode.Tree
	zxid znode.Zxid
	// conns has each session's newest connection, in a fixed order.
	conns []*conn
}

type conn struct {
	cluster *cluster
	session znode.SessionID
	watches znode.Watches
	events  []znode.Event
	closed  bool
}

func (c *cluster) close(session znode.SessionID) {
	for _, conn := range c.conns {
		conn.closed = conn.closed || conn.session == session
	}
}

func (c *cluster) Connect(_ int, session znode.SessionID, resume bool) (director.Conn, director.Answer, error) {
	c.close(session)
	added := &conn{cluster: c, session: session}
	c.conns = append(c.conns, added)
	if resume {
		answer, err := added.Do(znode.Request{Op: znode.ResumeSession})
		return added, answer, err
	}
	answer, err := c.Interfere(znode.Request{Op: znode.CreateSession}, session)
	return added, answer, err
}

func (c *cluster) Interfere(request znode.Request, session znode.SessionID) (director.Answer, error) {
	if c.zxid++; c.zxid == 1 {
		c.tree = znode.Empty()
	}
	answer := director.Answer{Call: &znode.Call{Request: request, Session: session}}
	stamp := stampAfter(c.zxid-1, session)
	c.tree, answer.Call.Reply, answer.Changes = c.tree.Write(&request, stamp, nil)
	for _, conn := range c.conns {
		for i := 0; i < len(answer.Changes) && !conn.closed; i++ {
			conn.events = conn.watches.Trigger(answer.Changes[i], conn.events)
		}
	}
	if request.Op == znode.CloseSession {
		c.close(session)
	}
	return answer, nil
}

func (c *conn) Do(request znode.Request) (director.Answer, error) {
	call := &znode.Call{Request: request, Session: c.session}
	switch {
	case c.closed:
		return director.Answer{}, errors.New("its connection has been closed")
	case request.Op.IsWrite():
		return c.cluster.Interfere(request, c.session)
	case request.Op != znode.ResumeSession:
		c.events = c.watches.Serve(c.cluster.tree, call, c.events)
	}
	call.Reply.Zxid = c.cluster.zxid
	return director.Answer{Call: call}, nil
}

func (c *conn) NextEvent() (event znode.Event, ok bool) {
	if ok = len(c.events) > 0; ok {
		event, c.events = c.events[0], c.events[1:]
	}
	return event, ok
}
