package realzk

import (
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// journal is all that is known of the cluster's side of a run. Its times come from the run's
// loop, and say only in which order zksim saw things. The cluster's own order is in the zxids.
type journal struct {
	// entries are the calls, and the beginnings and ends of sessions.
	entries []*entry
	conns   []*connection
	// living lists the sessions that are not known to have ended.
	living []znode.SessionID
	// closes are the clients' own requests to end their sessions. They are no entries, since a survey finds each end anyway.
	closes []*entry
}

// entry is one call.
type entry struct {
	call *znode.Call
	// conn is nil for the end of a session, and for zksim's own reads of the tree after the run.
	conn *connection
	// answered is zero if the reply never came. eventsBefore counts the watch events that came on conn before the reply.
	sent, answered time.Duration
	eventsBefore   int
}

// connection is a client's connection whose handshake a server accepted.
type connection struct {
	handshake *entry
	server    ensemble.ID
	events    []notice
}

// notice is a watch event, and when it came.
type notice struct {
	znode.Event
	at time.Duration
}

func (j *journal) add(call *znode.Call, conn *connection, now time.Duration) *entry {
	added := &entry{call: call, conn: conn, sent: now}
	if call.Op == znode.CloseSession && conn != nil {
		j.closes = append(j.closes, added)
	} else {
		j.entries = append(j.entries, added)
	}
	return added
}

// creditCloses gives each end of a session to the client whose request is known to have caused it. Any other counts as an expiry.
func (j *journal) creditCloses() {
	for _, asked := range j.closes {
		for _, end := range j.entries {
			if asked.answered != 0 && end.call.Op == znode.CloseSession && end.call.Reply.Zxid == asked.call.Reply.Zxid {
				end.call.Caller, end.answered = asked.call.Caller, min(end.answered, asked.answered)
			}
		}
	}
}

func (j *journal) connect(handshake *entry, server ensemble.ID) *connection {
	handshake.conn = &connection{handshake: handshake, server: server}
	j.conns = append(j.conns, handshake.conn)
	if handshake.call.Op == znode.CreateSession {
		j.entries = append(j.entries, handshake)
		j.living = append(j.living, handshake.call.Session)
	}
	return handshake.conn
}
