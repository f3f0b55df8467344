package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// search is one breadth-first pass over the states, under one bound on faults.
type search struct {
	*checker
	bounds
	// merging is set while the merged-states reduction is on.
	merging bool
	// tables has one entry per client, indexed from 0. distinct lists each table once, since symmetric clients share one.
	tables, distinct []*table

	trees      interned[string, *tree]
	changes    interned[string, *change]
	removals   interned[removal, *effect]
	stores     interned[workload.Store, int]
	ownedNodes interned[string, int]
	// seen has the states themselves and not their hashes, so none is missed.
	seen   map[string]struct{}
	key    []byte
	depth  int
	result findings
}

// state is the shared state and, for each client, the closure of the local states that it may be in.
type state struct {
	sharedState
	closures []*closure
	// faults is the fewest that the clients must have had in all.
	faults int
	// The state came from parent by a write of the client mover, or of the ensemble if mover is -1.
	parent *state
	mover  int
	write  *sharedWrite
	change *change
	// ended is the mover's session that ended in that step, if write is nil.
	ended ordinal
	// after is the mover's set straight after the step, before its closure is computed.
	after *set
	// firsts are the clients' sets at the start, for a state with no parent.
	firsts []*set
	// Only when merging: merged lists the other states that this one stands for, and made counts the nodes that each client has created.
	merged []*state
	made   []byte
}

type removal struct {
	tree  *tree
	paths string
}

func (c *checker) newSearch(r bounds) *search {
	s := &search{checker: c, bounds: r, seen: map[string]struct{}{}}
	for _, a := range c.automata {
		i := slices.IndexFunc(s.distinct, func(t *table) bool { return t.automaton == a })
		if i < 0 {
			i = len(s.distinct)
			s.distinct = append(s.distinct, &table{
				automaton: a, bounds: r, profile: client.ProfileOf(c.config.Recipe(a.id).Profile),
				sets: map[uint64][]*set{}, advances: map[[4]int32]*closure{},
			})
		}
		s.tables = append(s.tables, s.distinct[i])
	}
	return s
}

// batchSize is how many states are expanded together, so that the clients' tables can work in parallel.
const batchSize = 512

// run returns the first failure that it can confirm, or nil.
func (s *search) run() (*scenario.Run, error) {
	if err := s.eachTable(func(t *table) { t.merging, t.starts = s.merging, t.start() }); err != nil {
		return nil, err
	}
	for arrivals := s.firstStates(); ; s.depth++ {
		level, run, err := s.admit(arrivals)
		if run != nil || err != nil || len(level) == 0 {
			return run, err
		}
		if s.depth > s.maxSteps*len(s.tables) || !s.without.sets && s.depth > s.maxWrites() {
			s.result.pastStepBound = true
			return s.checkLivelock(level)
		}
		if arrivals, err = s.expand(level); err != nil || len(arrivals) == 0 {
			return nil, err
		}
		if s.merging {
			arrivals = s.merge(arrivals)
		}
	}
}

// admit computes the closures of each state, checks the state, and keeps it if it is new.
func (s *search) admit(arrivals []*state) (level []*state, run *scenario.Run, err error) {
	for batch := range slices.Chunk(arrivals, batchSize) {
		for _, st := range batch {
			st.closures = make([]*closure, len(s.tables))
			for i := range s.tables {
				st.faults += st.closureInput(i).from.least
			}
		}
		if err := s.eachTable(func(t *table) { s.computeClosures(t, batch) }); err != nil {
			return nil, nil, err
		}
		for i, st := range batch {
			isNew := s.isNew(st)
			if run, err := s.judge(st, isNew); run != nil || err != nil {
				return nil, run, err
			}
			if isNew {
				level = append(level, st)
			}
			batch[i], st.merged = nil, nil
		}
		if s.Progress != nil {
			s.Progress(s.earlierStates+int64(len(s.seen)), s.depth)
		}
	}
	return level, nil, nil
}

// maxWrites bounds the depth. It is far more than the clients need, unless they undo each other's work for ever.
func (s *search) maxWrites() int {
	return len(s.tables)*s.config.Threads*s.config.Rounds*16 + 16*s.budget
}

// start lists the moves by which a client begins, up to its first connection.
func (t *table) start() (moves [][2]move) {
	root := t.load(t.local(clientState{node: t.root(0)}))
	for _, first := range t.signal(nil, &root, root.clientState, signal{kind: client.Start}, move{}) {
		for _, second := range t.connMoves(nil, new(t.load(first.to))) {
			moves = append(moves, [2]move{first, second})
		}
	}
	return moves
}

// firstStates is one state, unless sets are off and a client can start in several ways.
func (s *search) firstStates() []*state {
	w := sharedState{tree: s.tree(znode.Empty(), 0), store: s.config.NewStore()}
	states := []*state{{sharedState: w, mover: -1}}
	for _, t := range s.tables {
		all := xslices.Map(t.starts, func(moves [2]move) member { return memberOf(moves[1].to, 0) })
		size := len(all)
		if s.without.sets {
			size = 1
		}
		var longer []*state
		for members := range slices.Chunk(all, size) {
			for _, st := range states {
				longer = append(longer, &state{sharedState: w, mover: -1, firsts: append(slices.Clip(st.firsts), t.set(slices.Clone(members)))})
			}
		}
		states = longer
	}
	return states
}

// expand returns the successors of a level's states. Their closures are yet to be computed.
func (s *search) expand(level []*state) (next []*state, err error) {
	for batch := range slices.Chunk(level, batchSize) {
		err := s.eachTable(func(t *table) {
			for _, st := range batch {
				for i, v := range st.closures {
					if s.tables[i] == t {
						t.limits.check()
						t.sharedWrites(v, st.store)
					}
				}
			}
		})
		if err != nil {
			return nil, err
		}
		for _, st := range batch {
			for i := range st.closures {
				if !s.hasSymmetricPeer(st, i) {
					next = s.appendSessionEnds(s.appendSharedWrites(next, st, i), st, i)
				}
			}
			if st.maySweep() {
				e := s.removal(st.tree, st.tree.sweepable)
				next = append(next, &state{sharedState: st.with(e, ownedNode{}), parent: st, mover: -1, change: e.change})
				next[len(next)-1].sweeps++
			}
		}
	}
	return next, nil
}

// hasSymmetricPeer reports whether an earlier client is interchangeable with client i, so that i's writes need not be tried.
func (s *search) hasSymmetricPeer(st *state, i int) bool {
	for j := range i {
		if s.tables[j] == s.tables[i] && st.closures[j] == st.closures[i] && st.closures[i].owned == 0 {
			return true
		}
	}
	return false
}

// spareFaults is what remains of the fault budget when each client is in its cheapest member.
func (s *search) spareFaults(st *state) int {
	spareFaults := s.budget
	for _, v := range st.closures {
		spareFaults -= v.least
	}
	return spareFaults
}

func (s *search) appendSharedWrites(next []*state, st *state, i int) []*state {
	v := st.closures[i]
	for _, d := range s.tables[i].sharedWrites(v, st.store) {
		if d.after.least-v.least > s.spareFaults(st) {
			continue
		}
		n := &state{sharedState: st.sharedState, parent: st, mover: i, write: d, after: d.after}
		if e := d.effect; e != nil {
			s.share(e)
			n.sharedState, n.change = st.with(e, ownedNode{client: i, session: d.session, acquire: d.call.acquire}), e.change
			n.pastToken = max(n.pastToken, d.pastToken)
		} else if d.accesses {
			n.store = d.store
		}
		next = append(next, n)
	}
	return next
}

func (s *search) appendSessionEnds(next []*state, st *state, i int) []*state {
	v := st.closures[i]
	for session := ordinal(1); v.owned>>session != 0; session++ {
		if v.owned&(1<<session) == 0 {
			continue
		}
		if s.spareFaults(st) == 0 && !s.tables[i].mayEndFreely(v.set, session) {
			continue
		}
		e := s.removal(st.tree, st.nodesOf(i, session))
		if after := s.tables[i].afterSessionEnd(sessionEndKey{v.set, session, e.change}); after != nil && after.least-v.least <= s.spareFaults(st) {
			next = append(next, &state{sharedState: st.with(e, ownedNode{}), parent: st, mover: i, ended: session, after: after, change: e.change})
		}
	}
	return next
}

// closureInput returns client i's set before its closure in st is computed, and the change that has yet to fire its watches.
func (st *state) closureInput(i int) closureInput {
	switch {
	case st.parent == nil:
		return closureInput{from: st.firsts[i]}
	case i == st.mover:
		return closureInput{from: st.after}
	default:
		return closureInput{st.parent.closures[i].set, st.change}
	}
}

// advanceKey has all that client i's closure in st depends on. Its allowance is the budget less the faults that the others must
// have had.
func (s *search) advanceKey(st *state, i int) advanceKey {
	input := st.closureInput(i)
	return advanceKey{input, environment{st.tree, st.owned(i)}, s.budget - st.faults + input.from.least}
}

func (s *search) computeClosures(t *table, batch []*state) {
	for _, st := range batch {
		t.limits.spend(closureWork * len(s.tables) / len(s.distinct))
		for i := range st.closures {
			if s.tables[i] != t {
				continue
			}
			key := s.advanceKey(st, i)
			if len(st.merged) > 0 {
				key.closureInput = t.union(key.closureInput, st.merged, i)
			}
			st.closures[i] = t.advance(key)
			t.summarize(st.closures[i].set)
		}
	}
}
