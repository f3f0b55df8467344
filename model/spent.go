package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

type tristate uint8

const (
	unknown tristate = iota
	no
	yes
)

// settle forgets the past of a client that can no longer do anything that
// matters, so that states which differ only in that past become one.
func (t *table) settle(l *local, allowance int, owned uint8) *local {
	if t.unreduced {
		return l
	}
	s := l.situation
	if l.link != crashed && l.link != finished {
		if !t.isSpent(l, allowance) {
			return l
		}
		s = situation{node: gone, link: finished, session: l.session, ended: l.ended, pastToken: max(l.pastToken, l.token)}
		if !l.uses(l.session) {
			s.session++ // as it will have one that is new, or none
		}
	}
	if owned == 0 && s.limbo == nil {
		s.session, s.ended = 0, 0
	}
	if s == l.situation {
		return l
	}
	return t.local(s)
}

// isSpent reports whether every future of l, whatever happens to the tree, is
// to go idle without another call, hold or failure.
func (t *table) isSpent(l *local, allowance int) bool {
	if l.link == crashed {
		return l.limbo == nil
	}
	n := l.node
	if len(n.calls) > int(l.served+l.failing) || l.limbo != nil || l.fleeting != nil || t.halted(l) || !t.config.TakesLocks() || n.isBusy() {
		return false
	}
	if l.spent[allowance] == unknown {
		l.spent[allowance] = no
		if n.idle || t.allSpent(l, allowance) {
			l.spent[allowance] = yes
		}
	}
	return l.spent[allowance] == yes
}

func (n *node) isBusy() bool {
	return len(n.tasks) == 0 || slices.ContainsFunc(n.tasks, func(t workload.Task) bool { return t.State <= workload.Holding }) ||
		n.timerOf(client.Access) >= 0 || n.timerOf(client.Think) >= 0
}

func (t *table) allSpent(l *local, allowance int) bool {
	moves := t.windDown(l)
	if len(moves) == 0 {
		return false
	}
	if allowance > 0 {
		moves = slices.Concat(moves, t.faultyMoves(l))
	}
	if (allowance > 0 || l.outage) && l.uses(l.session) {
		moves = slices.Concat(moves, t.quietExpiry(l))
	}
	for _, w := range l.node.watches {
		for kind := znode.NodeCreated; kind <= znode.NodeChildrenChanged; kind++ {
			if event := (znode.Event{Type: kind, Path: w.Path}); w.Hears(event) {
				moves = t.signal(slices.Clip(moves), l, l.situation, signal{kind: client.Notified, event: event}, move{})
			}
		}
	}
	return !slices.ContainsFunc(moves, func(m move) bool { return !t.isSpent(m.to, allowance-m.cost()) })
}

// windDown lists the moves that take a spent client towards its end.
func (t *table) windDown(l *local) []move {
	moves := slices.Clip(t.freeMoves(l))
	if s := l.situation; s.link == disconnected && !s.isOccupied() && !s.hasEnded(s.session) {
		s.link, s.outage, s.strikes, s.armed = connected, false, 0, nil
		moves = t.signal(moves, l, s, signal{kind: client.Connected, session: s.session}, move{action: resume})
	}
	return moves
}
