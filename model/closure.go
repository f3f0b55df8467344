package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
)

// member packs the id of a local state with its cost, which is the fewest faults that reach it.
type member uint32

const costBits = 3

func memberOf(l *local, cost int) member { return member(l.id<<costBits | cost) }
func (m member) cost() int               { return int(m % (1 << costBits)) }
func (t *table) at(m member) *local      { return t.byID[m>>costBits] }

// set is the local states that one client may be in. This reduction is sound because clients cannot affect each other between
// shared writes, so every combination of one member per client is reachable if the costs add up to no more than the budget.
type set struct {
	id      int
	members []member
	// least is the fewest faults of any member.
	least int
	// summarize fills these in. mostAwaiting is the most acquires that wait on a watch in any one member.
	summaries    []memberSummary
	mostAwaiting int
}

func (t *table) set(members []member) *set {
	slices.Sort(members)
	members = slices.CompactFunc(members, func(a, b member) bool { return a>>costBits == b>>costBits })
	hash, least := uint64(0), maxAllowance
	for _, m := range members {
		hash, least = (hash^uint64(m))*0x9e3779b97f4a7c15+1, min(least, m.cost())
	}
	for _, known := range t.sets[hash] {
		if slices.Equal(known.members, members) {
			return known
		}
	}
	t.setCount++
	s := &set{id: t.setCount, members: slices.Clone(members), least: least}
	t.sets[hash] = append(t.sets[hash], s)
	return s
}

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

// advance returns the closure of a set after a change to the tree. Results are cached.
func (t *table) advance(key advanceKey) *closure {
	v, known := t.advances[key]
	if !known {
		v = t.close(key, nil)
		t.advances[key] = v
	}
	return v
}

// origin records how a closure reached a member: by a move from another member or, if move is nil, from the previous set. raw is
// the member before collapseInert.
type origin struct {
	from, raw *local
	move      *move
}

// close finds every local state that the members of a set can reach without a shared write. That covers reads from a lagging
// server: such a member read before the change and has not moved since. If origins is not nil, close records how it reached each.
func (t *table) close(key advanceKey, origins map[*local]origin) *closure {
	t.visits++
	var waiting [maxAllowance + 1][]*local
	visit := func(o origin, cost int) {
		if cost > key.allowance {
			return
		}
		l := t.collapseInert(o.raw, key.allowance-cost, key.owned)
		if l.visit != t.visits || cost < int(l.cost) {
			l.visit, l.cost, l.colour = t.visits, uint8(cost), unseen
			waiting[cost] = append(waiting[cost], l)
			if origins != nil {
				origins[l] = o
			}
		}
	}
	for _, m := range key.from.members {
		l := t.at(m)
		visit(origin{from: l, raw: t.afterChange(l, key.change)}, m.cost())
	}

	var members, terminal []member
	for cost := range waiting {
		for i := 0; i < len(waiting[cost]); i++ {
			l := waiting[cost][i]
			if int(l.cost) != cost {
				continue
			}
			t.limits.check()
			members = append(members, memberOf(l, cost))
			moving := false
			t.eachMove(l, key.environment, cost < key.allowance, func(m *move) {
				moving = moving || m.isInevitable(l)
				if !t.unreduced {
					visit(origin{l, m.to, m}, cost+m.cost())
				}
			})
			t.pastStepBound = t.pastStepBound || t.isPastStepBound(l)
			if !moving && t.isTerminal(l, key.environment) {
				terminal = append(terminal, memberOf(l, cost))
			}
		}
	}
	s := t.set(members)
	return t.closures.get(closureKey{s, key.environment}, func(int) *closure {
		terminal = append(terminal, t.onCycles(s, key)...)
		slices.SortStableFunc(terminal, func(a, b member) int { return a.cost() - b.cost() })
		return &closure{set: s, environment: key.environment, terminal: terminal}
	})
}

func (t *table) afterChange(l *local, c *change) *local {
	if l.armed == nil || c == nil {
		return l
	}
	if s := t.fireWatches(l.clientState, c.events); s.armed != l.armed {
		return t.local(s)
	}
	return l
}

// eachMove calls f with each move of l that leaves the shared state unchanged.
func (t *table) eachMove(l *local, in environment, withFaults bool, f func(*move)) {
	each := func(moves []move) {
		for i := range moves {
			f(&moves[i])
		}
	}
	each(t.freeMoves(l))
	each(t.treeMoves(l, in.tree))
	if withFaults {
		each(t.faultyMoves(l))
	}
	// The end of a session that owns no node is a local move, because no other client can observe it.
	if (withFaults || l.outage) && in.owned&(1<<l.session) == 0 && l.uses(l.session) && !l.isMidStep() && !t.halted(l) {
		each(t.unobservedExpiry(l))
	}
}

func (t *table) unobservedExpiry(l *local) []move {
	if !l.hasExpiry {
		if m, possible := t.expiry(l, l.session, nil); possible {
			l.expiry = []move{m}
			t.faultCount[m.fault]++
		}
		l.hasExpiry = true
	}
	return l.expiry
}

// isInevitable reports whether a move must eventually happen. Faults, timeouts and cancellations need not: counting them would
// hide a hang.
func (m *move) isInevitable(from *local) bool {
	return m.fault == noFault &&
		(m.input == nil || m.input.kind != client.TimerFired || from.node.timers[m.input.timer].kind != client.Patience)
}

// isTerminal reports whether a local state with no inevitable move also has no shared write to make and no abandoned session to end.
func (t *table) isTerminal(l *local, in environment) bool {
	for session := ordinal(1); session <= l.session; session++ {
		if in.owned&(1<<session) != 0 && !l.uses(session) {
			return false
		}
	}
	return l.violated == 0 && (t.halted(l) || t.nextCall(l) == nil && l.node.timerOf(client.Access) < 0)
}

// The colours of a depth-first search.
const (
	unseen = iota
	onPath
	done
)

// mustLeaveCycle reports whether l has a connection change, a watch event or a workload step pending. Fair scheduling must deliver
// that eventually and no cycle can undo it, so a cycle through l is not a livelock.
func (l *local) mustLeaveCycle() bool {
	mustFire := func(t timer) bool {
		return t.kind == client.Think || t.kind == client.Work || t.kind == client.Backoff || t.kind == client.Access || t.kind == client.Dispatch
	}
	return l.conn != connected && l.conn != closed || slices.ContainsFunc(l.node.timers, mustFire) ||
		l.inbox.contains(func(in *input) bool { return in.kind == client.Notified })
}

// onCycles finds members that lie on a fair cycle of moves. Cycles exist only where checkpoints have merged nodes.
func (t *table) onCycles(s *set, key advanceKey) (found []member) {
	var walk func(l *local)
	walk = func(l *local) {
		l.colour = onPath
		t.eachMove(l, key.environment, false, func(m *move) {
			switch to := m.to; {
			case !m.isInevitable(l) || to.visit != t.visits:
			case to.colour == onPath && !to.mustLeaveCycle():
				found = append(found, memberOf(to, int(to.cost)))
			case to.colour == unseen:
				walk(to)
			}
		})
		l.colour = done
	}
	for _, m := range s.members {
		if l := t.at(m); t.merges > 0 && l.colour == unseen {
			walk(l)
		}
	}
	return found
}
