package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

// writeKey identifies a shared write: a change to the tree, or an operation on the store. Without sets, every move counts as one.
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
	// unreducedTo is 1 more than the target of a local move that counts as a shared write only because sets are off.
	unreducedTo localID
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
	var after [][]member
	numbers, i := map[writeKey]int{}, -1
	t.eachSharedWrite(v, store, func(key writeKey, e *effect, from member, m move) {
		if i < 0 || sharedWrites[i].writeKey != key { // neighbours mostly make the same write
			known := false
			if i, known = numbers[key]; !known {
				i, numbers[key] = len(after), len(after)
				sharedWrites, after = append(sharedWrites, &sharedWrite{writeKey: key, effect: e}), append(after, nil)
			}
		}
		after[i] = append(after[i], memberOf(m.to, from.cost()+m.cost()))
	})
	for i, d := range sharedWrites {
		d.after = t.set(after[i])
	}
	v.sharedWrites = append(v.sharedWrites, storeWrites{store, sharedWrites})
	return sharedWrites
}

type writeFunc func(key writeKey, e *effect, from member, m move)

func (t *table) eachSharedWrite(v *closure, store workload.Store, f writeFunc) {
	for from := range v.members() {
		r := *t.traitsOf(from.id())
		if r.question != 0 {
			if a := t.answer(r.question, v.tree); a.effect != nil {
				l := t.at(from)
				key := writeKey{call: l.node.calls[l.served], session: l.session, releases: l.node.isReleasing(), pastToken: l.pastToken}
				f(key, a.effect, from, move{to: t.find(l.node.id, t.afterWrite(t.slot(l.id).link, key.call, a)), action: serve})
			}
		}
		if r.writesUnasked {
			t.eachUnaskedWrite(from, v.tree, store, f)
		}
		if t.without.sets {
			t.eachMove(from.id(), v.environment, from.cost() < maxAllowance, func(m *move) { f(writeKey{unreducedTo: m.to + 1}, nil, from, *m) })
		}
	}
}

// written is what the latest write of a link has made of it.
type written struct {
	answer *answer
	link   uint32
}

// afterWrite is the number of a link once its next call has changed the tree. An answer with an effect belongs to one call.
func (t *table) afterWrite(link uint32, c *call, a *answer) uint32 {
	w := itemOf(&t.written, link)
	if w.answer != a {
		s := t.post(t.fireWatches(t.served(t.links.values[link], c, a.input), a.effect.changes), a.input)
		s.pastToken = 0
		t.noteCommit(&s, c)
		*w = written{a, t.linkNumber(s)}
	}
	return w.link
}

// eachUnaskedWrite calls f for a member's writes in doubt, and for its operation on the store.
func (t *table) eachUnaskedWrite(from member, on *tree, store workload.Store, f writeFunc) {
	l := t.at(from)
	for writes := l.inDoubt; writes != nil && l.violated == 0; writes = writes.rest {
		late := &writes.first
		if a := t.answer(t.ask(question{call: late.call, session: late.session}), on); a.effect != nil {
			s := t.fireWatches(l.link, a.effect.changes)
			key := writeKey{call: late.call, session: late.session, releases: l.node.isReleasing(), pastToken: s.pastToken}
			s.inDoubt, s.pastToken = t.settleInDoubt(s.inDoubt, writes.rest, *late), 0
			if l.node.life == 0 && l.node.waitsWithoutKnownNode(late.call.acquire) { // a restarted process numbers its acquires anew
				t.noteCommit(&s, late.call)
			}
			f(key, a.effect, from, move{to: t.local(clientState{l.node, s}), action: commitInDoubt, late: late})
		}
	}
	if i := l.node.timerOf(client.Access); i >= 0 && !l.isMidStep() && !t.halted(&l) {
		for _, m := range t.signal(nil, &l, l.clientState, signal{kind: client.TimerFired, timer: i, store: store}, move{}) {
			key := writeKey{accesses: true, store: store}
			if m.input.timer == i { // the move fired the Access timer, and not one that the step polls
				key.store = m.outcome.store
			}
			f(key, nil, from, m)
		}
	}
}

// isReleasing reports whether the client has begun to release an exclusive hold.
func (p *progress) isReleasing() bool {
	return slices.ContainsFunc(p.acquires, func(a judge.Acquire) bool { return a.ReleasesExclusively() })
}

// eachSessionEnd calls f with each member's move for the end of a session that owns nodes.
func (t *table) eachSessionEnd(s *set, session ordinal, changes []znode.Event, f func(from member, m move)) {
	relink := t.relinker(func(l link) (link, fault, bool) { return t.expiry(l, session, changes) })
	for from := range s.members() {
		to, fault, possible := relink(from.id())
		if m := (move{to: to, fault: fault, action: endSession, session: session}); possible && from.cost()+m.cost() <= t.budget {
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
	for m := range s.members() {
		if m.cost() != s.least {
			continue
		}
		if l := &t.links.values[t.slot(m.id()).link]; l.outage || !l.uses(session) {
			return true
		}
	}
	return false
}
