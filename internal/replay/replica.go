package replay

import (
	"errors"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Replica is a Cluster that is one abstract server. The zero Replica is ready for use.
type Replica struct{ znode.Server }

type replicaConn struct {
	*znode.Conn
	replica *Replica
}

// Connect implements Cluster.
func (r *Replica) Connect(_ int, session znode.SessionID, resume bool) (Conn, Answer, error) {
	conn, request := replicaConn{r.Server.Connect(session), r}, znode.Request{Op: znode.CreateSession}
	if resume {
		request.Op = znode.ResumeSession
	}
	answer, err := conn.Do(request)
	return conn, answer, err
}

// Interfere implements Cluster.
func (r *Replica) Interfere(request znode.Request, session znode.SessionID) (Answer, error) {
	return replicaConn{&znode.Conn{Session: session}, r}.Do(request)
}

func (c replicaConn) Do(request znode.Request) (Answer, error) {
	if c.Closed {
		return Answer{}, errors.New("its connection has been closed")
	}
	call := &znode.Call{Request: request, Session: c.Session}
	return Answer{Call: call, Changes: c.replica.Do(call, c.Conn)}, nil
}

func (c replicaConn) TakeEvents() (events []znode.Event) {
	events, c.Events = c.Events, nil
	return events
}
