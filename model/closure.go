package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
)

// environment is the part of the shared state that one client's moves depend on: the tree, and which of its sessions own nodes.
type environment struct {
	tree  *tree
	owned uint8
}

// closure is a set that contains every local state that its members can reach in an environment without a shared write.
type closure struct {
	*set
	environment
	// terminal lists the members that are stuck here or can loop for ever, cheapest first.
	terminal []member
	// polling has a bit for each acquire that can wait in such a loop, in a client that no fault has struck.
	polling uint64
	// sharedWrites caches the shared writes that the members can make, for each value of the store seen so far.
	sharedWrites []storeWrites
}

type storeWrites struct {
	store        workload.Store
	sharedWrites []*sharedWrite
}

type closureKey struct {
	*set
	environment
}

// closureInput is a set, and a change to the tree that has yet to fire its members' watches.
type closureInput struct {
	from   *set
	change *change
}

type advanceKey struct {
	closureInput
	environment
	allowance int
}

// numbers is the key in a form that is quick to hash.
func (k *advanceKey) numbers() [4]int32 {
	change := -1
	if k.change != nil {
		change = k.change.id
	}
	return [4]int32{int32(k.from.id), int32(change), int32(k.tree.id), int32(k.allowance)<<8 | int32(k.owned)}
}

// advance returns the closure of a set after a change to the tree. Results are cached.
func (t *table) advance(key advanceKey) *closure {
	v, known := t.advances[key.numbers()]
	if !known {
		v = t.close(key, nil)
		t.advances[key.numbers()] = v
	}
	return v
}

// origin records how a closure reached a member: by a move from another member or, if move is nil, from the previous set. raw is
// the member before collapseInert.
type origin struct {
	from, raw localID
	move      *move
}

// close finds every local state that the members of a set can reach without a shared write. That covers reads from a lagging
// server: such a member read before the change and has not moved since. If origins is not nil, close records how it reached each.
func (t *table) close(key advanceKey, origins map[localID]origin) *closure {
	t.visits++
	known := t.slots.len
	visit := func(o origin, cost int) {
		if cost > key.allowance {
			return
		}
		id := t.collapseInert(o.raw, key.allowance-cost, key.owned)
		if s := t.slot(id); s.visit != t.visits || cost < int(s.cost) {
			s.visit, s.cost = t.visits, uint8(cost)
			t.waiting[cost] = append(t.waiting[cost], id)
			if origins != nil {
				origins[id] = o
			}
		}
	}
	afterChange := t.afterChange(key.change)
	for m := range key.from.members() {
		visit(origin{from: m.id(), raw: afterChange(m.id())}, m.cost())
	}

	t.members = t.members[:0]
	var terminal []member
	for cost := range t.waiting {
		for queue := &t.waiting[cost]; len(*queue) > 0; {
			// The newest comes first, since its process may still be parked. For the shortest paths, the oldest does.
			id, last := (*queue)[0], len(*queue)-1
			if origins == nil {
				id, *queue = (*queue)[last], (*queue)[:last]
			} else {
				*queue = (*queue)[1:]
			}
			if int(t.slot(id).cost) != cost {
				continue
			}
			t.limits.check()
			t.members = append(t.members, memberOf(id, cost))
			if origins != nil && !t.without.sets {
				t.eachMove(id, key.environment, cost < key.allowance, func(m *move) { visit(origin{id, m.to, m}, cost+m.cost()) })
			}
			var all hop
			t.eachGroup(id, key.environment, cost < key.allowance, func(g group, a *answer) {
				for _, h := range t.hops(id, g, a) {
					if all |= h; !t.without.sets {
						visit(origin{raw: h.to()}, cost+h.cost())
					}
				}
			})
			t.pastStepBound = t.pastStepBound || t.traitsOf(id).pastStepBound
			if all&inevitable == 0 && t.isTerminal(id, key.environment) {
				terminal = append(terminal, memberOf(id, cost))
			}
		}
	}
	t.limits.spend(closureWork + len(t.members) + localWork*int(t.slots.len-known))
	s := t.set(t.members)
	return t.closures.get(closureKey{s, key.environment}, func(int) *closure {
		v := &closure{set: s, environment: key.environment, terminal: terminal}
		t.findCycles(v)
		slices.SortStableFunc(v.terminal, func(a, b member) int { return a.cost() - b.cost() })
		return v
	})
}

// afterChange returns a function that fires the watches of a local. It is a relinker.
func (t *table) afterChange(c *change) func(localID) localID {
	relink := t.relinker(func(s link) (link, fault, bool) { return t.fireWatches(s, c.list()), noFault, true })
	return func(id localID) localID {
		id, _, _ = relink(id)
		return id
	}
}

// isTerminal reports whether a local state with no inevitable move also has no shared write to make and no abandoned session to end.
func (t *table) isTerminal(id localID, in environment) bool {
	if t.traitsOf(id).question != 0 && t.answer(t.traitsOf(id).question, in.tree).input != nil {
		return false
	}
	l := t.load(id)
	return !l.awaitsExpiry(in) && l.violated == 0 && (t.halted(&l) || l.node.timerOf(client.Access) < 0)
}

// awaitsExpiry reports whether the client has nodes in a session that it no longer uses, and which must therefore end.
func (s *link) awaitsExpiry(in environment) bool {
	for session := ordinal(1); session <= s.session; session++ {
		if in.owned&(1<<session) != 0 && !s.uses(session) {
			return true
		}
	}
	return false
}
