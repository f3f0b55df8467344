package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/zk/znode"
)

// collapseInert discards the process of an inert client, so that states which differ only in its past become one.
// It is off for the registry, whose clients never stop watching.
func (t *table) collapseInert(id localID, allowance int, owned uint8) localID {
	if !t.traitsOf(id).mayCollapse || t.without.inertClients || t.slot(id).node != noProcess.id && !t.isInert(id, allowance) {
		return id
	}
	l := t.load(id)
	s := l.link
	if l.node != noProcess {
		s = link{conn: finished, session: l.session, ended: l.ended, pastToken: max(l.pastToken, l.token)}
		if !l.uses(l.session) {
			s.session++ // the client has abandoned that session, and will have a new one or none
		}
	}
	if owned == 0 && s.inDoubt == nil {
		s.session, s.ended = 0, 0
	}
	return t.local(clientState{noProcess, s})
}

func (t *table) mayBeInert(l *local) bool {
	return (l.node.idle || !t.merging) && len(l.node.calls) <= int(l.served+l.failing) && l.inDoubt == nil && l.instantHold == nil && !t.halted(l) &&
		!t.config.Spec().KeepsWatching && !l.node.isBusy()
}

// isInert reports whether a client goes idle without another call, hold or failure in every future, whatever happens to the tree.
func (t *table) isInert(id localID, allowance int) bool {
	s, bit := t.slot(id), uint8(1)<<allowance
	if s.inertKnown&bit == 0 && t.traitsOf(id).mayCollapse {
		s.inertKnown |= bit
		if l := t.load(id); l.conn == crashed && l.inDoubt == nil || l.node != noProcess && (l.node.idle || t.allFuturesInert(&l, allowance)) {
			s.inert |= bit
		}
	}
	return s.inert&bit != 0
}

func (n *shape) isBusy() bool {
	return len(n.acquires) == 0 || slices.ContainsFunc(n.acquires, func(t judge.Acquire) bool { return t.State <= judge.Holding }) ||
		n.timerOf(client.Access) >= 0 || n.timerOf(client.Think) >= 0
}

// allFuturesInert tries every move of l, every fault within the allowance, and every event that its watches could deliver.
func (t *table) allFuturesInert(l *local, allowance int) bool {
	allHops := func(g group) bool {
		return !slices.ContainsFunc(t.hops(l.id, g, nil), func(h hop) bool { return !t.isInert(h.to(), allowance-h.cost()) })
	}
	allMoves := func(moves []move) bool {
		return !slices.ContainsFunc(moves, func(m move) bool { return !t.isInert(m.to, allowance) })
	}
	resumptions := t.resumptions(nil, l)
	if len(resumptions)+len(t.hops(l.id, freeGroup, nil)) == 0 || allowance > 0 && !allHops(faultyGroup) || !allHops(freeGroup) ||
		!allMoves(resumptions) || (allowance > 0 || l.outage) && l.uses(l.session) && !allHops(expiryGroup) {
		return false
	}
	for _, w := range l.node.watches.all() {
		for kind := znode.NodeCreated; kind <= znode.NodeChildrenChanged; kind++ {
			event := znode.Event{Type: kind, Path: w.Path}
			if w.Hears(event) && !allMoves(t.signal(nil, l, l.clientState, signal{kind: client.Notified, event: event}, move{})) {
				return false
			}
		}
	}
	return true
}

// resumptions appends the moves by which a client resumes its session, whatever the tree.
func (t *table) resumptions(moves []move, l *local) []move {
	if l.conn == disconnected && !l.isMidStep() && !l.hasEnded(l.session) {
		return t.resumeMoves(moves, l, nil, nil)
	}
	return moves
}
