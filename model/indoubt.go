package model

// inDoubt is the writes from broken connections that may still commit, oldest
// first. Those of one session commit in order or not at all.
type inDoubtList = list[writeInDoubt]

type writeInDoubt struct {
	call    *call
	session ordinal
	// outlastsSync is set if its connection had resumed the session. It may then have gone to a
	// new leader, of which the client has seen nothing, and a deposed one may answer the sync.
	outlastsSync bool
}

// dropInDoubt removes a session's writes, apart from those in the tail.
func (t *table) dropInDoubt(writes, tail *inDoubtList, session ordinal) *inDoubtList {
	return t.inDoubtLists.remove(writes, tail, func(w writeInDoubt) bool { return w.session == session })
}

// syncInDoubt removes the writes that the leader must have committed or refused before it answers a session's sync.
func (t *table) syncInDoubt(writes *inDoubtList, session ordinal) *inDoubtList {
	return t.inDoubtLists.remove(writes, nil, func(w writeInDoubt) bool { return w.session == session && !w.outlastsSync })
}

// inDoubtCases lists the situations that a connection's end can leave, when the
// first sent of the calls have gone out on it. In the n'th, from 0, the first n
// writes among those that have no answer may still commit.
func (t *table) inDoubtCases(l *local, sent int) []clientState {
	s := l.clientState
	all := []clientState{s}
	for i := int(l.served); i < sent && l.conn == connected; i++ {
		if c := l.node.calls[i]; c.request.Op.IsWrite() {
			s.inDoubt = t.inDoubtLists.append(s.inDoubt, writeInDoubt{c, s.session, s.resumed})
			all = append(all, s)
		}
	}
	return all
}
