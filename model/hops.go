package model

import "github.com/zksim/zksim/internal/client"

// hop is as much of a move as a closure needs. Only hops are stored: the moves are worked out again for the path to a suspicion.
type hop uint32

// The bits of a hop, below the number of its target.
const (
	costsFault hop = 1 << iota
	// inevitable is set if it must eventually happen. Faults, timeouts and cancellations need not: counting them would hide a hang.
	inevitable
	// ignoresLimit is set if it goes on although an acquire's limit has passed, or would do so if it had.
	ignoresLimit
	hopBits = iota
)

func (h hop) to() localID { return localID(h >> hopBits) }
func (h hop) cost() int   { return int(h & costsFault) }

func (m *move) hop(from *local) hop {
	h := hop(m.to)<<hopBits | hop(m.cost())
	if m.fault == noFault && (m.input == nil || m.input.kind != client.TimerFired || from.node.timers[m.input.timer].kind != client.Patience) {
		h |= inevitable
	}
	if m.ignoresLimit(from) {
		h |= ignoresLimit
	}
	return h
}

// group names some of the moves of a local that leave the shared state unchanged. Those after the constants each follow from one reply.
type group uint32

const (
	freeGroup group = iota
	faultyGroup
	// expiryGroup is the end of a session that owns no node. That is a local move, because no other client can observe it.
	expiryGroup
	firstReplyGroup
)

// eachGroup calls f with the groups that a local has in an environment. The answer is nil unless the group follows from it.
func (t *table) eachGroup(id localID, in environment, withFaults bool, f func(group, *answer)) {
	r := *t.traitsOf(id)
	f(freeGroup, nil)
	if r.question != 0 {
		if a := t.answer(r.question, in.tree); a.effect == nil {
			f(a.group, a)
		}
	}
	if withFaults {
		f(faultyGroup, nil)
	}
	if (withFaults || r.outage) && r.mayExpire && in.owned&(1<<r.session) == 0 {
		f(expiryGroup, nil)
	}
}

func (t *table) groupMoves(moves []move, l *local, g group, a *answer) []move {
	switch {
	case g == freeGroup:
		return t.freeMoves(moves, l)
	case g == faultyGroup:
		return t.faultyMoves(moves, l)
	case g == expiryGroup:
		if to, f, possible := t.expiry(l.link, l.session, nil); possible {
			moves = append(moves, move{to: t.local(clientState{l.node, to}), fault: f, action: endSession, session: l.session})
		}
		return moves
	case a.input != nil:
		return t.replyMoves(moves, l, a.input)
	default:
		return t.resumeMoves(moves, l, a.events, a.armed)
	}
}

// eachMove calls f with each move of a local that leaves the shared state unchanged.
func (t *table) eachMove(id localID, in environment, withFaults bool, f func(*move)) {
	l := t.load(id)
	t.eachGroup(id, in, withFaults, func(g group, a *answer) {
		moves := t.groupMoves(nil, &l, g, a)
		for i := range moves {
			f(&moves[i])
		}
	})
}

// hops returns the hops of a group, which it works out once.
func (t *table) hops(id localID, g group, a *answer) []hop {
	list := &t.slot(id).others
	if g == freeGroup {
		if list = &t.slot(id).free; *list == noHops {
			return nil
		}
	}
	if hops, known := t.hopLists.find(*list, g); known {
		return hops
	}
	l := t.load(id)
	if t.moves = t.groupMoves(t.moves[:0], &l, g, a); g == freeGroup && len(t.moves) == 0 {
		*list = noHops
		return nil
	}
	hops := t.hopLists.add(list, g, len(t.moves))
	for i := range t.moves {
		hops[i] = t.moves[i].hop(&l)
		t.faultCount[t.moves[i].fault]++
	}
	return hops
}

// hopLists stores linked lists of groups. Each entry is the place of the next, its group, the number of its hops, and those hops.
type hopLists struct{ chunks [][]hop }

// No entry has the place 0, which ends a list, or noHops, which stands for a list of one empty group.
const noHops, entryHead, placeBits = 1, 3, 13

func (ls *hopLists) find(place uint32, g group) (hops []hop, known bool) {
	for place != 0 {
		entry := ls.chunks[place>>placeBits-1][place%(1<<placeBits):]
		if group(entry[1]) == g {
			return entry[entryHead : entryHead+entry[2]], true
		}
		place = uint32(entry[0])
	}
	return nil, false
}

// add puts a group at the head of a list, and returns the room for its hops.
func (ls *hopLists) add(list *uint32, g group, count int) []hop {
	size, last := entryHead+count, len(ls.chunks)-1
	if last < 0 || len(ls.chunks[last])+size > 1<<placeBits {
		ls.chunks, last = append(ls.chunks, make([]hop, 0, max(size, 1<<placeBits))), last+1
	}
	start := len(ls.chunks[last])
	ls.chunks[last] = append(ls.chunks[last], hop(*list), hop(g), hop(count))[:start+size]
	*list = uint32(last+1)<<placeBits | uint32(start)
	return ls.chunks[last][start+entryHead:]
}
