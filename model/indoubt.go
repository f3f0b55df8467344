package model

// inDoubtList has a client's writes in doubt, oldest first: those whose connection broke before the reply, and which may still
// commit. The writes of one session commit in order or not at all, apart from those that are held up.
type inDoubtList = list[writeInDoubt]

type writeInDoubt struct {
	call    *call
	session ordinal
	// outlastsSync is set if the write was sent on a resumed connection. It may then have gone to a new leader that the client has
	// seen nothing from, while a deposed leader answers the client's sync, so the sync does not settle it.
	outlastsSync bool
	// heldUp is set by the fault overtaken-write, to a number that only the writes of that connection have. Later writes do not settle it.
	heldUp uint8
}

// dropInDoubt removes the writes of a session that has ended.
func (t *table) dropInDoubt(writes *inDoubtList, session ordinal) *inDoubtList {
	return t.inDoubtLists.remove(writes, nil, func(w writeInDoubt) bool { return w.session == session })
}

// settleInDoubt removes the writes, apart from those in the tail, that cannot commit once a write of their session has.
func (t *table) settleInDoubt(writes, tail *inDoubtList, by writeInDoubt) *inDoubtList {
	return t.inDoubtLists.remove(writes, tail, func(w writeInDoubt) bool { return w.session == by.session && (w.heldUp == 0 || w.heldUp == by.heldUp) })
}

// syncInDoubt removes the writes that the leader must have committed or refused before it answers a session's sync.
func (t *table) syncInDoubt(writes *inDoubtList, session ordinal) *inDoubtList {
	return t.inDoubtLists.remove(writes, nil, func(w writeInDoubt) bool { return w.session == session && !w.outlastsSync && w.heldUp == 0 })
}

// inDoubtCases lists the states that a broken connection can leave, given how many calls had been sent on it. In the case with
// index n, the first n unanswered writes are in doubt and the rest are lost.
func (t *table) inDoubtCases(l *local, sent int, f fault) []clientState {
	s, heldUp := l.clientState, uint8(0)
	for f == overtake && (heldUp == 0 || s.inDoubt.contains(func(w writeInDoubt) bool { return w.heldUp == heldUp })) {
		heldUp++
	}
	all := []clientState{s}
	for i := int(l.served); i < sent && l.conn == connected; i++ {
		if c := l.node.calls[i]; c.request.Op.IsWrite() {
			s.inDoubt = t.inDoubtLists.append(s.inDoubt, writeInDoubt{c, s.session, s.resumed, heldUp})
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
