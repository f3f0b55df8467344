package model

import (
	"slices"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
)

// pathMove is one move on a path through the model, by a client or, for a sweep of containers, by the ensemble.
type pathMove struct {
	client int // from 0, or -1
	move
	// swept are the deletions of the containers that the ensemble removes.
	swept []znode.Event
	// zxid is the tree's zxid afterwards. It is set only for a move that leads from one state of the search to the next.
	zxid znode.Zxid
}

// path lists the moves that lead to the chosen members of a state. It works backwards, computing each closure again for its origins.
func (s *search) path(st *state, chosen map[int]member) (path []pathMove) {
	at := make([]localID, len(st.closures))
	for i, v := range st.closures {
		m, has := chosen[i]
		if !has {
			m = v.cheapest()
		}
		at[i] = m.id()
	}
	for ; ; st = st.parent {
		var stretch []pathMove
		for i, t := range s.tables {
			var moves []move
			moves, at[i] = t.retrace(s.advanceKey(st, i), at[i])
			for _, m := range moves {
				stretch = append(stretch, pathMove{client: i, move: m})
			}
		}
		if st.parent == nil {
			return slices.Concat(s.firstMoves(at), stretch, path)
		}
		path = slices.Concat([]pathMove{s.stepTo(st, at)}, stretch, path)
	}
}

// acquiringLast delays the input that completes a client's last acquire until all the other clients have made their moves.
func acquiringLast(path []pathMove, winner int) []pathMove {
	isWin := func(mark event.Event) bool { return mark.Kind == event.Acquired && !mark.Acquire.Reentry }
	for i, t := range slices.Backward(path) {
		if t.client == winner && t.outcome != nil && slices.ContainsFunc(t.outcome.marks, isWin) {
			delivery := pathMove{client: winner, move: move{input: t.input, outcome: t.outcome}}
			t.input = nil
			others := slices.DeleteFunc(slices.Clone(path[i+1:]), func(t pathMove) bool { return t.client == winner && t.action != endSession })
			return slices.Concat(path[:i], []pathMove{t}, others, []pathMove{delivery})
		}
	}
	return path
}

// askingLate puts off the beginning of a client's last acquire until just before that acquire's first call is served.
func askingLate(path []pathMove, client int) []pathMove {
	isAsking := func(mark event.Event) bool { return mark.Kind == event.Acquiring }
	for i, t := range slices.Backward(path) {
		if t.client == client && t.outcome != nil && slices.ContainsFunc(t.outcome.marks, isAsking) {
			next := i + 1 + max(slices.IndexFunc(path[i+1:], func(t pathMove) bool { return t.client == client }), 0)
			// The others' moves that follow do not depend on this client's, unless it has just written.
			for next < len(path) && path[next].zxid == 0 && path[next].client != client {
				next++
			}
			return slices.Concat(path[:i], path[i+1:next], []pathMove{t}, path[next:])
		}
	}
	return path
}

// retrace returns the moves by which a closure reached l, and the member that they began from.
func (t *table) retrace(key advanceKey, l localID) (moves []move, from localID) {
	origins := map[localID]origin{}
	t.close(key, origins)
	for {
		o := origins[l]
		if t.load(l).conn == finished && t.load(o.raw).conn != finished {
			moves = append(t.finish(o.raw), moves...)
		}
		if o.move == nil {
			return moves, o.from
		}
		moves, l = append([]move{*o.move}, moves...), o.from
	}
}

// finish lists the moves that take an inert client to idle, and to a connection if it would get one.
func (t *table) finish(id localID) (moves []move) {
	for l := t.load(id); !l.node.idle || l.conn != connected && l.conn != closed; {
		ways := t.resumptions(t.freeMoves(nil, &l), &l)
		// Prefer to resume the session, since collapseInert assumed that the client keeps it.
		m := ways[max(slices.IndexFunc(ways, func(m move) bool { return m.action == resume }), 0)]
		moves, l = append(moves, m), t.load(m.to)
	}
	return moves
}

// stepTo returns the move that led to st, and sets the mover's entry in at to its local state before that move.
func (s *search) stepTo(st *state, at []localID) pathMove {
	if st.mover < 0 {
		return pathMove{client: -1, swept: st.change.events, zxid: st.tree.zxid}
	}
	t, v, after := s.tables[st.mover], st.parent.closures[st.mover], at[st.mover]
	best, least := pathMove{client: st.mover, zxid: st.tree.zxid}, maxAllowance+1
	consider := func(from member, m move) {
		if cost := from.cost() + m.cost(); m.to == after && cost < least {
			best.move, at[st.mover], least = m, from.id(), cost
		}
	}
	if st.write == nil {
		t.eachSessionEnd(v.set, st.ended, st.change.list(), consider)
		return best
	}
	t.eachSharedWrite(v, st.parent.store, func(key writeKey, _ *effect, from member, m move) {
		if key == st.write.writeKey {
			consider(from, m)
		}
	})
	return best
}

func (s *search) firstMoves(at []localID) (path []pathMove) {
	for i, t := range s.tables {
		moves := t.starts[slices.IndexFunc(t.starts, func(moves [2]move) bool { return moves[1].to == at[i] })]
		path = append(path, pathMove{client: i, move: moves[0]}, pathMove{client: i, move: moves[1]})
	}
	return path
}
