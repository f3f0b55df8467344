package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
)

// member is a local, with the fewest faults that reach it.
type member uint32

const costBits = 3

func memberOf(l *local, cost int) member { return member(l.id<<costBits | cost) }
func (m member) cost() int               { return int(m % (1 << costBits)) }
func (t *table) at(m member) *local      { return t.byID[m>>costBits] }

// set is the situations that one client may be in. Between changes to the tree
// the clients cannot affect each other, so every combination of their sets'
// members can come about, if their faults together are within the bound.
type set struct {
	id      int
	members []member
	// least is the fewest faults of any member.
	least int
	// summaries is worked out when the set is first judged, and so is the most
	// acquires of any member that wait on a watch.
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

// environment is as much of the world as one client's moves depend on.
type environment struct {
	tree  *tree
	owned uint8
}

// closure is a set in a setting.
type closure struct {
	*set
	environment
	// terminal are the members that can go no further here, or can go on for ever, the cheapest first.
	terminal []member
	// sharedWrites are what its members can do to the world, given each store met so far.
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

// closureInput is a set, and a change that its members have yet to hear of.
type closureInput struct {
	from   *set
	change *change
}

type advanceKey struct {
	closureInput
	environment
	allowance int
}

// advance is what becomes of a set when the tree changes.
func (t *table) advance(key advanceKey) *closure {
	v, known := t.advances[key]
	if !known {
		v = t.close(key, nil)
		t.advances[key] = v
	}
	return v
}

// origin is how a closure reached a member: by a move from another, or, with no
// move, as a member of the set before. raw is where it stood before it was settled.
type origin struct {
	from, raw *local
	move      *move
}

// close finds everything that the members of a set can do next on their own.
// A reply from a server that lags is among it, as a member that read before the
// change and has not moved since. origins, if not nil, gets the way to each.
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

// eachMove calls f with each move of l that leaves the world as it is.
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
	// Nobody else can see the end of a session that has no node.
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

// isInevitable reports whether a move is bound to come. A fault is not, and neither
// is a timeout or a cancellation, which would hide a hang.
func (m *move) isInevitable(from *local) bool {
	return m.fault == noFault &&
		(m.input == nil || m.input.kind != client.TimerFired || from.node.timers[m.input.timer].kind != client.Patience)
}

// isTerminal reports whether a local that has no move of its own has no deed to do either.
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

// mustLeaveCycle reports whether something is bound to happen to l that no cycle can undo:
// a change of connection, an event, or a step of the workload. Only an unfair cycle passes through it.
func (l *local) mustLeaveCycle() bool {
	isWorkloads := func(t timer) bool {
		return t.kind == client.Think || t.kind == client.Work || t.kind == client.Backoff || t.kind == client.Access
	}
	return l.conn != connected && l.conn != closed || slices.ContainsFunc(l.node.timers, isWorkloads) ||
		l.inbox.contains(func(in *input) bool { return in.kind == client.Notified })
}

// onCycles finds members on a cycle of moves, which only merged checkpoints can close.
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
