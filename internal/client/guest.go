package client

import "github.com/zksim/zksim/internal/zk/znode"

// Guest is a lock that keeps connections of its own, as unmodified code does. Its
// process runs the workload, and only follows what the lock does on them.
type Guest interface {
	// KnowsEnded reports whether the lock has been told that a session is over, or has closed it.
	KnowsEnded(znode.SessionID) bool
	// Uses reports whether it has a connection with that session.
	Uses(znode.SessionID) bool
}

// GuestHost is a Host that may have a Guest.
type GuestHost interface{ Guest() Guest }

// Guest is the process's, or nil.
func (h *Handle) Guest() Guest { return h.p.Guest }

// Observe adds a call that the guest has made, which a Replied input with its
// session will end. It counts for the acquire under way or else, if leftover, for the last.
func (p *Process) Observe(request *znode.Request, leftover bool) znode.Caller {
	var task *Task
	if len(p.threads) > 0 {
		task = p.threads[0].task()
	}
	caller := p.newCall(request, task).Caller
	if task == nil && leftover {
		caller.Task = p.lastTask
	}
	return caller
}

// Uses reports whether the client is keeping a session alive.
func (p *Process) Uses(session znode.SessionID) bool {
	if p.Guest != nil {
		return p.Guest.Uses(session)
	}
	return !p.handle.dead && p.handle.session == session
}

// Forsaken reports whether the handle knows that one of its sessions is over.
func (h *Handle) Forsaken(session znode.SessionID) bool {
	if h.p.Guest != nil {
		return h.p.Guest.KnowsEnded(session)
	}
	return h.dead || h.session != session
}
