package model

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

// writeKey is something that a client does to the world: a write, or an operation
// on the store. Without reductions every move is one.
type writeKey struct {
	call    *call
	session ordinal
	// releases is set for any write of a client that has begun to release an exclusive hold.
	releases bool
	// pastToken passes from the client to the world.
	pastToken tokenRank

	// accesses is set for an operation on the store, which it leaves as store.
	accesses bool
	store    workload.Store
	// unreducedTo is where a move leads that is a deed only for want of reductions.
	unreducedTo *local
}

// sharedWrite is a deedKey, and the situations that the client may be in once it is done.
type sharedWrite struct {
	writeKey
	effect *effect
	after  *set
}

// sharedWrites lists what the members of a view can do to the world, apart from ending sessions.
func (t *table) sharedWrites(v *closure, store workload.Store) (sharedWrites []*sharedWrite) {
	for _, known := range v.sharedWrites {
		if known.store == store {
			return known.sharedWrites
		}
	}
	after := map[writeKey][]member{}
	t.eachSharedWrite(v, store, func(key writeKey, e *effect, from member, m move) {
		if after[key] == nil {
			sharedWrites = append(sharedWrites, &sharedWrite{writeKey: key, effect: e})
		}
		after[key] = append(after[key], memberOf(m.to, from.cost()+m.cost()))
	})
	for _, d := range sharedWrites {
		d.after = t.set(after[d.writeKey])
	}
	v.sharedWrites = append(v.sharedWrites, storeWrites{store, sharedWrites})
	return sharedWrites
}

type writeFunc func(key writeKey, e *effect, from member, m move)

func (t *table) eachSharedWrite(v *closure, store workload.Store, f writeFunc) {
	for _, from := range v.members {
		l := t.at(from)
		if c := t.nextCall(l); c != nil {
			if a := t.answerTo(c, l.session, v.tree); a.effect != nil {
				s := t.post(t.fireWatches(t.served(l.clientState, a.input), a.effect.changes), a.input)
				key := writeKey{call: c, session: l.session, releases: l.node.isReleasing(), pastToken: s.pastToken}
				s.pastToken = 0
				f(key, a.effect, from, move{to: t.local(s), action: serve})
			}
		}
		for writes := l.inDoubt; writes != nil && l.violated == 0; writes = writes.rest {
			late := &writes.first
			if a := t.answerTo(late.call, late.session, v.tree); a.effect != nil {
				s := t.fireWatches(l.clientState, a.effect.changes)
				key := writeKey{call: late.call, session: late.session, releases: l.node.isReleasing(), pastToken: s.pastToken}
				s.inDoubt, s.pastToken = t.dropInDoubt(s.inDoubt, writes.rest, late.session), 0
				f(key, a.effect, from, move{to: t.local(s), action: commitInDoubt, late: late})
			}
		}
		if i := l.node.timerOf(client.Access); i >= 0 && !l.isMidStep() && !t.halted(l) {
			for _, m := range t.signal(nil, l, l.clientState, signal{kind: client.TimerFired, timer: i, store: store}, move{}) {
				key := writeKey{accesses: true, store: store}
				if m.input.timer == i { // and not a timer that the step looks at
					key.store = m.outcome.store
				}
				f(key, nil, from, m)
			}
		}
		if t.unreduced {
			t.eachMove(l, v.environment, from.cost() < maxAllowance, func(m *move) { f(writeKey{unreducedTo: m.to}, nil, from, *m) })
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

// eachSessionEnd calls f with each member's move when a session that has nodes ends.
func (t *table) eachSessionEnd(s *set, session ordinal, changes []znode.Event, f func(from member, m move)) {
	for _, from := range s.members {
		if m, possible := t.expiry(t.at(from), session, changes); possible && from.cost()+m.cost() <= maxAllowance {
			f(from, m)
		}
	}
}

type sessionEndKey struct {
	from    *set
	session ordinal
	change  *change
}

// afterSessionEnd is the set after the end of a session that has nodes; nil if it cannot end.
func (t *table) afterSessionEnd(key sessionEndKey) *set {
	return t.sessionEnds.get(key, func(int) *set {
		var after []member
		t.eachSessionEnd(key.from, key.session, key.change.list(), func(from member, m move) {
			after = append(after, memberOf(m.to, from.cost()+m.cost()))
			t.faultCount[m.fault]++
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
