package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/zk/znode"
)

type tristate uint8

const (
	unknown tristate = iota
	no
	yes
)

// collapseInert discards the process of an inert client, so that states which differ only in its past become one. That is sound
// because isInert has tried all its futures, and what others can still observe (its sessions and highest token) is kept.
// It is off for the registry, whose clients never stop watching.
func (t *table) collapseInert(l *local, allowance int, owned uint8) *local {
	if t.unreduced {
		return l
	}
	s := l.clientState
	if l.conn != crashed && l.conn != finished {
		if !t.isInert(l, allowance) {
			return l
		}
		s = clientState{node: noProcess, conn: finished, session: l.session, ended: l.ended, pastToken: max(l.pastToken, l.token)}
		if !l.uses(l.session) {
			s.session++ // the client has abandoned that session, and will have a new one or none
		}
	}
	if owned == 0 && s.inDoubt == nil {
		s.session, s.ended = 0, 0
	}
	if s == l.clientState {
		return l
	}
	return t.local(s)
}

// isInert reports whether l goes idle without another call, hold or failure in every future, whatever happens to the tree.
func (t *table) isInert(l *local, allowance int) bool {
	if l.conn == crashed {
		return l.inDoubt == nil
	}
	n := l.node
	if len(n.calls) > int(l.served+l.failing) || l.inDoubt != nil || l.instantHold != nil || t.halted(l) || t.config.Spec().KeepsWatching || n.isBusy() {
		return false
	}
	if l.inert[allowance] == unknown {
		l.inert[allowance] = no
		if n.idle || t.allFuturesInert(l, allowance) {
			l.inert[allowance] = yes
		}
	}
	return l.inert[allowance] == yes
}

func (n *node) isBusy() bool {
	return len(n.acquires) == 0 || slices.ContainsFunc(n.acquires, func(t judge.Acquire) bool { return t.State <= judge.Holding }) ||
		n.timerOf(client.Access) >= 0 || n.timerOf(client.Think) >= 0
}

// allFuturesInert tries every move of l, every fault within the allowance, and every event that its watches could deliver.
func (t *table) allFuturesInert(l *local, allowance int) bool {
	moves := t.inertMoves(l)
	if len(moves) == 0 {
		return false
	}
	if allowance > 0 {
		moves = slices.Concat(moves, t.faultyMoves(l))
	}
	if (allowance > 0 || l.outage) && l.uses(l.session) {
		moves = slices.Concat(moves, t.unobservedExpiry(l))
	}
	for _, w := range l.node.watches {
		for kind := znode.NodeCreated; kind <= znode.NodeChildrenChanged; kind++ {
			if event := (znode.Event{Type: kind, Path: w.Path}); w.Hears(event) {
				moves = t.signal(slices.Clip(moves), l, l.clientState, signal{kind: client.Notified, event: event}, move{})
			}
		}
	}
	return !slices.ContainsFunc(moves, func(m move) bool { return !t.isInert(m.to, allowance-m.cost()) })
}

// inertMoves lists the moves that take an inert client towards idle.
func (t *table) inertMoves(l *local) []move {
	moves := slices.Clip(t.freeMoves(l))
	if s := l.clientState; s.conn == disconnected && !s.isMidStep() && !s.hasEnded(s.session) {
		s.conn, s.outage, s.outageFailures, s.armed = connected, false, 0, nil
		moves = t.signal(moves, l, s, signal{kind: client.Connected, session: s.session}, move{action: resume})
	}
	return moves
}
