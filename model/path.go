package model

import (
	"slices"

	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

// turn is one client's move, in a behaviour. A turn of the ensemble has no client.
type turn struct {
	client int // from 0, or -1
	move
	// swept are the deletions of the containers that the ensemble removes.
	swept []znode.Event
	// zxid is that of the tree afterwards, if the turn is a step of the search.
	zxid znode.Zxid
}

// path spells out a behaviour that reaches the chosen members of a state. It goes
// backwards, working each closure out again to learn how it got to its members.
func (s *search) path(st *state, chosen map[int]member) (turns []turn) {
	at := make([]*local, len(st.views))
	for i, v := range st.views {
		m, has := chosen[i]
		if !has {
			m = v.members[slices.IndexFunc(v.members, func(m member) bool { return m.cost() == v.least })]
		}
		at[i] = s.tables[i].at(m)
	}
	for ; ; st = st.parent {
		var stretch []turn
		for i, t := range s.tables {
			var moves []move
			moves, at[i] = t.retrace(s.advanceKey(st, i), at[i])
			for _, m := range moves {
				stretch = append(stretch, turn{client: i, move: m})
			}
		}
		if st.parent == nil {
			return slices.Concat(s.firstTurns(at), stretch, turns)
		}
		turns = slices.Concat([]turn{s.stepTo(st, at)}, stretch, turns)
	}
}

// winningLast stalls a client just before the input that ends its last acquire, until all the others have had their turns.
func winningLast(turns []turn, winner int) []turn {
	isWin := func(mark workload.Mark) bool { return mark.Kind == workload.Acquired && !mark.Reentry }
	for i, t := range slices.Backward(turns) {
		if t.client == winner && t.outcome != nil && slices.ContainsFunc(t.outcome.marks, isWin) {
			delivery := turn{client: winner, move: move{input: t.input, outcome: t.outcome}}
			t.input = nil
			others := slices.DeleteFunc(slices.Clone(turns[i+1:]), func(t turn) bool { return t.client == winner && t.action != endSession })
			return slices.Concat(turns[:i], []turn{t}, others, []turn{delivery})
		}
	}
	return turns
}

// retrace returns the moves by which a closure reached l, and the member that they began from.
func (t *table) retrace(key advanceKey, l *local) (moves []move, from *local) {
	origins := map[*local]origin{}
	t.close(key, origins)
	for {
		o := origins[l]
		if l.link == finished && o.raw.link != finished {
			moves = append(t.finish(o.raw), moves...)
		}
		if o.move == nil {
			return moves, o.from
		}
		moves, l = append([]move{*o.move}, moves...), o.from
	}
}

// finish takes a spent client to its end, and to a connection if it would get one.
func (t *table) finish(l *local) (moves []move) {
	for !l.node.idle || l.link != connected && l.link != closed {
		ways := t.windDown(l)
		// A client that could keep its session does, as the search took it to.
		m := ways[max(slices.IndexFunc(ways, func(m move) bool { return m.action == resume }), 0)]
		moves, l = append(moves, m), m.to
	}
	return moves
}

// stepTo returns the turn that led to st, and moves its actor back to before it.
func (s *search) stepTo(st *state, at []*local) turn {
	if st.actor < 0 {
		return turn{client: -1, swept: st.change.events, zxid: st.tree.zxid}
	}
	t, v, after := s.tables[st.actor], st.parent.views[st.actor], at[st.actor]
	best, least := turn{client: st.actor, zxid: st.tree.zxid}, maxAllowance+1
	consider := func(from member, m move) {
		if cost := from.cost() + m.cost(); m.to == after && cost < least {
			best.move, at[st.actor], least = m, t.at(from), cost
		}
	}
	if st.deed == nil {
		t.eachEnding(v.set, st.ended, st.change.list(), consider)
		return best
	}
	t.eachDeed(v, st.parent.store, func(key deedKey, _ *effect, from member, m move) {
		if key == st.deed.deedKey {
			consider(from, m)
		}
	})
	return best
}

func (s *search) firstTurns(at []*local) (turns []turn) {
	for i, t := range s.tables {
		moves := t.starts[slices.IndexFunc(t.starts, func(moves [2]move) bool { return moves[1].to == at[i] })]
		turns = append(turns, turn{client: i, move: moves[0]}, turn{client: i, move: moves[1]})
	}
	return turns
}
