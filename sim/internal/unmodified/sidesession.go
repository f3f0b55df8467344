package unmodified

import (
	"slices"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/remote"
)

// A client may have a connection besides its lock's: one for its settings, one that reports on the queue, or one that
// a failed build has leaked. No hold rests on the session of that, and its end tells the lock nothing.

// sessionUse tells the sessions of a client's lock from its others.
type sessionUse struct {
	// hasSeveral is set once the client has had two sessions connected at once.
	hasSeveral bool
	// readers have made any call about the lock's nodes, and writers have written one.
	// besideWriter are the sessions that have been connected at the same time as a writer.
	readers, writers, besideWriter []znode.SessionID
}

// isSideSession reports whether, as far as is known, the client has a session for something other than its lock.
func (c *goClient) isSideSession(session znode.SessionID) bool {
	if !c.hasSeveral || len(c.readers) == 0 || slices.Contains(c.writers, session) {
		return false
	}
	return slices.Contains(c.besideWriter, session) || !slices.Contains(c.readers, session) && session != c.Link().Session
}

// noteConcurrentSessions updates hasSeveral and besideWriter from the connections that are open now.
func (c *goClient) noteConcurrentSessions() {
	for session := range c.Sessions {
		for other := range c.Sessions {
			if other == session || c.KnowsEnded(other) || slices.Contains(c.retired, other) {
				continue
			}
			c.hasSeveral = true
			if slices.Contains(c.writers, other) {
				addOnce(&c.besideWriter, session)
			}
		}
	}
}

// noteUse comes before a call is sent. The acquire is the one that is under way, or 0.
func (c *goClient) noteUse(line *remote.Line, request *znode.Request, acquire int) {
	if acquire != 0 {
		c.run.places.learn(request)
	}
	if slices.Contains(c.writers, line.Session) || !c.run.places.concern(request) {
		return
	}
	isFirstUse := addOnce(&c.readers, line.Session)
	if request.Op.IsWrite() {
		isFirstUse = addOnce(&c.writers, line.Session)
		c.noteConcurrentSessions()
	}
	if isFirstUse && c.hasSeveral && line.Session != c.Link().Session && !c.isSideSession(line.Session) {
		c.Follow(line)
	}
}

// addOnce appends a value unless the list has it, and reports whether it did.
func addOnce[S ~[]T, T comparable](list *S, value T) bool {
	isMissing := !slices.Contains(*list, value)
	if isMissing {
		*list = append(*list, value)
	}
	return isMissing
}

// places are where the acquires of a run have made ephemeral nodes.
type places []place

// place is a node's directory and name. The name is empty for a sequential node, since any child of the directory may be a rival's.
type place struct{ dir, name string }

func (p *places) learn(request *znode.Request) {
	for i := range request.Ops {
		p.learn(&request.Ops[i])
	}
	if request.Op != znode.Create || !request.Ephemeral() {
		return
	}
	dir, name := znode.Split(request.Path)
	if request.Sequential() {
		name = ""
	}
	addOnce(p, place{dir, name})
}

// concern reports whether a request is about such a node, or about its directory.
func (p places) concern(request *znode.Request) bool {
	if request.Path == "" {
		return slices.ContainsFunc(request.Ops, func(op znode.Request) bool { return p.concern(&op) })
	}
	dir, name := znode.Split(request.Path)
	return slices.ContainsFunc(p, func(at place) bool {
		return at.dir == request.Path || at.dir == dir && (at.name == "" || at.name == name)
	})
}
