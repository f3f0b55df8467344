package model

// inDoubtList has a client's writes in doubt, oldest first: those whose connection broke before the reply, and which may still
// commit. The writes of one session commit in order or not at all.
type inDoubtList = list[writeInDoubt]

type writeInDoubt struct {
	call    *call
	session ordinal
	// outlastsSync is set if the write was sent on a resumed connection. It may then have gone to a new leader that the client has
	// seen nothing from, while a deposed leader answers the client's sync, so the sync does not settle it.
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

// inDoubtCases lists the states that a broken connection can leave, given how many calls had been sent on it. In the case with
// index n, the first n unanswered writes are in doubt and the rest are lost.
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

// leavesNewestInDoubt reports whether the last of the calls that were sent is among the writes in doubt, in the case with index n.
func (l *local) leavesNewestInDoubt(sent, n int) bool {
	for _, c := range l.node.calls[l.served : sent-1] {
		if c.request.Op.IsWrite() {
			n--
		}
	}
	return n > 0
}
