package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

// deedKey is something that a client does to the world: a write, or an operation
// on the store. Without reductions every move is one.
type deedKey struct {
	call    *call
	session ordinal
	// releases is set for any write of a client that has begun to release an exclusive hold.
	releases bool
	// pastToken passes from the client to the world.
	pastToken rank

	// accesses is set for an operation on the store, which it leaves as store.
	accesses bool
	store    workload.Store
	// alone is where a move leads that is a deed only for want of reductions.
	alone *local
}

// deed is a deedKey, and the situations that the client may be in once it is done.
type deed struct {
	deedKey
	effect *effect
	after  *set
}

// deeds lists what the members of a view can do to the world, apart from ending sessions.
func (t *table) deeds(v *view, store workload.Store) (deeds []*deed) {
	for _, known := range v.deeds {
		if known.store == store {
			return known.deeds
		}
	}
	after := map[deedKey][]member{}
	t.eachDeed(v, store, func(key deedKey, e *effect, from member, m move) {
		if after[key] == nil {
			deeds = append(deeds, &deed{deedKey: key, effect: e})
		}
		after[key] = append(after[key], memberOf(m.to, from.cost()+m.cost()))
	})
	for _, d := range deeds {
		d.after = t.set(after[d.deedKey])
	}
	v.deeds = append(v.deeds, storeDeeds{store, deeds})
	return deeds
}

type deedFunc func(key deedKey, e *effect, from member, m move)

func (t *table) eachDeed(v *view, store workload.Store, f deedFunc) {
	for _, from := range v.members {
		l := t.at(from)
		if c := t.nextCall(l); c != nil {
			if a := t.ask(c, l.session, v.tree); a.effect != nil {
				s := t.post(t.hear(t.served(l.situation, a.input), a.effect.changes), a.input)
				key := deedKey{call: c, session: l.session, releases: l.node.isReleasing(), pastToken: s.pastToken}
				s.pastToken = 0
				f(key, a.effect, from, move{to: t.local(s), action: serve})
			}
		}
		for writes := l.limbo; writes != nil && l.broken == 0; writes = writes.rest {
			late := &writes.first
			if a := t.ask(late.call, late.session, v.tree); a.effect != nil {
				s := t.hear(l.situation, a.effect.changes)
				key := deedKey{call: late.call, session: late.session, releases: l.node.isReleasing(), pastToken: s.pastToken}
				s.limbo, s.pastToken = t.dropLimbo(s.limbo, writes.rest, late.session), 0
				f(key, a.effect, from, move{to: t.local(s), action: commitLimbo, late: late})
			}
		}
		if i := l.node.timerOf(client.Access); i >= 0 && !l.isOccupied() && !t.halted(l) {
			for _, m := range t.signal(nil, l, l.situation, signal{kind: client.TimerFired, timer: i, store: store}, move{}) {
				key := deedKey{accesses: true, store: store}
				if m.input.timer == i { // and not a timer that the step looks at
					key.store = m.outcome.store
				}
				f(key, nil, from, m)
			}
		}
		if t.unreduced {
			t.eachMove(l, v.setting, from.cost() < maxAllowance, func(m *move) { f(deedKey{alone: m.to}, nil, from, *m) })
		}
	}
}

// isReleasing reports whether the client has begun to release an exclusive hold.
func (p *progress) isReleasing() bool {
	for _, task := range p.tasks {
		if task.Mode == history.Exclusive && (task.State == workload.Leaving || task.State == workload.Left) {
			return true
		}
	}
	return false
}

// eachEnding calls f with each member's move when a session that has nodes ends.
func (t *table) eachEnding(s *set, session ordinal, changes []znode.Event, f func(from member, m move)) {
	for _, from := range s.members {
		if m, possible := t.expiry(t.at(from), session, changes); possible && from.cost()+m.cost() <= maxAllowance {
			f(from, m)
		}
	}
}

type endingKey struct {
	from    *set
	session ordinal
	change  *change
}

// ending is the set after the end of a session that has nodes; nil if it cannot end.
func (t *table) ending(key endingKey) *set {
	return t.endings.get(key, func(int) *set {
		var after []member
		t.eachEnding(key.from, key.session, key.change.list(), func(from member, m move) {
			after = append(after, memberOf(m.to, from.cost()+m.cost()))
			t.struck[m.fault]++
		})
		if after == nil {
			return nil
		}
		return t.set(after)
	})
}

// mayEndFreely reports whether some member with the set's fewest faults has let go of a session.
func (t *table) mayEndFreely(s *set, session ordinal) bool {
	return slices.ContainsFunc(s.members, func(m member) bool {
		l := t.at(m)
		return m.cost() == s.least && (l.outage || !l.uses(session))
	})
}
