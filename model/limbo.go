package model

// limbo is the writes from broken connections that may still commit, oldest
// first. Those of one session commit in order or not at all.
type limbo = list[lateWrite]

type lateWrite struct {
	call    *call
	session ordinal
	// outlastsSync is set if its connection had resumed the session. It may then have gone to a
	// new leader, of which the client has seen nothing, and a deposed one may answer the sync.
	outlastsSync bool
}

// dropLimbo removes a session's writes, apart from those in the tail.
func (t *table) dropLimbo(writes, tail *limbo, session ordinal) *limbo {
	return t.limbos.remove(writes, tail, func(w lateWrite) bool { return w.session == session })
}

// syncLimbo removes the writes that the leader must have committed or refused before it answers a session's sync.
func (t *table) syncLimbo(writes *limbo, session ordinal) *limbo {
	return t.limbos.remove(writes, nil, func(w lateWrite) bool { return w.session == session && !w.outlastsSync })
}

// strandings lists the situations that a connection's end can leave, when the
// first sent of the calls have gone out on it. In the n'th, from 0, the first n
// writes among those that have no answer may still commit.
func (t *table) strandings(l *local, sent int) []situation {
	s := l.situation
	all := []situation{s}
	for i := int(l.served); i < sent && l.link == connected; i++ {
		if c := l.node.calls[i]; c.request.Op.IsWrite() {
			s.limbo = t.limbos.append(s.limbo, lateWrite{c, s.session, s.resumed})
			all = append(all, s)
		}
	}
	return all
}
