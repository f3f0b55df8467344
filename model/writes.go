package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

// writeKey identifies a shared write: a change to the tree, or an operation on the store. Without reductions, every move counts as one.
type writeKey struct {
	call    *call
	session ordinal
	// releases is set for any write of a client that has begun to release an exclusive hold.
	releases bool
	// pastToken is the client's highest finished fencing token, which this write moves into the shared state.
	pastToken tokenRank

	// accesses is set for an operation on the store, and store is then the data after it.
	accesses bool
	store    workload.Store
	// unreducedTo is the target of a local move that counts as a shared write only because reductions are off.
	unreducedTo *local
}

// sharedWrite is a write, its effect on the tree, and the set of local states that the client may be in afterwards.
type sharedWrite struct {
	writeKey
	effect *effect
	after  *set
}

// sharedWrites lists the shared writes that the members of a closure can make. Ends of sessions are handled by afterSessionEnd.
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
				if m.input.timer == i { // the move fired the Access timer, and not one that the step polls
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
	return slices.ContainsFunc(p.acquires, func(a judge.Acquire) bool { return a.ReleasesExclusively() })
}

// eachSessionEnd calls f with each member's move for the end of a session that owns nodes.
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

// afterSessionEnd returns the client's set after a session that owns nodes has ended, or nil if it cannot end.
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

// mayEndFreely reports whether a session can end at no cost in faults, because a cheapest member has abandoned it or is in an outage.
func (t *table) mayEndFreely(s *set, session ordinal) bool {
	return slices.ContainsFunc(s.members, func(m member) bool {
		l := t.at(m)
		return m.cost() == s.least && (l.outage || !l.uses(session))
	})
}
