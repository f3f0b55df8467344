package model

import (
	"math/rand/v2"
	"slices"

	"github.com/zksim/zksim/internal/client"
)

// Some edges lead to a known node only because the process is assumed to be as it was there, though its local variables are out of sight.
// The code has then never run on from that edge. Before a search counts as a proof, the audit has it do so, and compares what it does.

// join is the ground on which an edge leads to a known node.
type join uint8

const (
	// exact is for an edge that needs no assumption.
	exact join = iota
	byHint
	byLap
	byWait
	joinKinds
)

// joinedEdge is an edge that rests on an assumption, and the node that it comes from.
type joinedEdge struct{ from, edge uint32 }

const (
	// An audit takes stepsPerJoin random steps for each join that is new, and mostAuditSteps in all.
	stepsPerJoin, mostAuditSteps = 200, 20_000
	// longestWalk is the most edges that a walk takes after its join, apart from going round again.
	longestWalk = 48
	// exitLaps are added to each loop before a way out of it. A random walk adds up to 1<<lapBits.
	exitLaps, lapBits = 100, 7
	// firstExits is how many exits and kinds there may be before those of one kind count as one.
	firstExits = 64
)

// audits is what an automaton has had audited.
type audits struct {
	joins []joinedEdge
	// laps has, for each node that a join brings a waiting client back to, the steps of one lap.
	laps map[uint32][]step
	// done counts the joins that there were at the last audit, and exits has those that have been tried, and their kinds.
	done  int
	exits map[exit]bool
}

// audit notes in found any assumption that the code turns out to break.
func (a *automaton) audit() {
	joins := a.audits.joins
	for _, j := range joins[a.audits.done:] {
		a.noteLap(a.step(a.node(j.from), j.edge))
	}
	a.auditExits()
	random := rand.New(rand.NewPCG(uint64(a.id), uint64(len(joins))))
	for left := min(stepsPerJoin*(len(joins)-a.audits.done), mostAuditSteps); left > 0 && a.found == a.assumed; {
		walk := a.walkThrough(joins[random.IntN(len(joins))], random)
		left -= len(walk)
		a.try(walk)
	}
	a.audits.done = len(joins)
}

// noteLap looks back from a join for the node that it leads to, over steps in which nothing goes wrong.
func (a *automaton) noteLap(last step) {
	head := last.to
	if length := int(last.from.depth) - int(head.depth) + 1; length < 1 || length > longestLap || a.audits.laps[head.id] != nil {
		return
	}
	var lap []step
	for s := last; s.isUneventful() || s.input.kind == client.Notified && len(s.outcome.marks) == 0; s = a.stepTo(s.from) {
		if lap = append(lap, s); s.from.depth == head.depth {
			break
		}
	}
	if slices.Reverse(lap); len(lap) > 0 && lap[0].from == head {
		a.audits.laps[head.id] = lap
	}
}

// walkThrough goes to a join, and on from there at random. The first time that it comes back to a node, it goes round some more times.
func (a *automaton) walkThrough(j joinedEdge, random *rand.Rand) []step {
	from := a.node(j.from)
	walk, circled := append(a.pathTo(nil, from), a.step(from, j.edge)), false
	for range longestWalk {
		at := walk[len(walk)-1].to
		if i := slices.IndexFunc(walk, func(s step) bool { return s.from == at }); i >= 0 && !circled {
			walk, circled = append(walk, slices.Repeat(walk[i:], random.IntN(1<<random.IntN(lapBits+1)))...), true
		}
		onward := slices.Collect(a.stepsFrom(at))
		if len(onward) == 0 {
			break
		}
		walk = append(walk, onward[random.IntN(len(onward))])
	}
	return walk
}

// try gives up the kind of join that a walk has most of, if the code cannot take it.
func (a *automaton) try(walk []step) {
	if a.canTake(walk) {
		return
	}
	var counts [joinKinds]int
	for _, s := range walk {
		counts[s.join]++
	}
	if counts[exact] = 0; slices.Max(counts[:]) == 0 {
		panic(unrepeatable{})
	}
	a.found.doubt(join(slices.Index(counts[:], slices.Max(counts[:]))))
}

// way describes the steps since the latest loop: by a hash that leaves out names and numbers, and by how many they are.
type way struct {
	kind   uint64
	length int
	lap    []step
}

func (w way) then(s step) way {
	in, inLap := s.input, 0
	if slices.ContainsFunc(w.lap, func(l step) bool { return l.input == in }) {
		inLap = 1
	}
	for _, n := range [...]int{int(in.kind), in.timer, int(in.err), int(in.event.Type), inLap, int(s.join), len(s.to.calls), len(s.to.timers)} {
		w.kind = (w.kind^w.kind>>32^uint64(n))*hashFactor + 1
	}
	w.length++
	return w
}

// auditExits tries each kind of way out of a loop after many more laps. A way ends within one lap, or where the workload sees something.
func (a *automaton) auditExits() {
	ways := map[uint32]way{}
	for id := uint32(1); id < a.nodes.len && len(a.audits.laps) > 0 && a.found == a.assumed; id++ { // a node comes after its parent
		w, isPastLoop := ways[id]
		if lap := a.audits.laps[id]; lap != nil {
			w, isPastLoop = way{kind: uint64(len(lap)), lap: lap}, true
		}
		if delete(ways, id); !isPastLoop {
			continue
		}
		for s := range a.stepsFrom(a.node(id)) {
			next := w.then(s)
			if a.nodes.at(s.to.id).parent == id {
				ways[s.to.id] = next
			}
			if (next.length <= len(w.lap) || len(s.outcome.marks) > 0) && a.audits.isDue(exit{next.kind, id, s.input.id}) {
				a.try(a.withMoreLaps(append(a.pathTo(nil, s.from), s)))
			}
		}
	}
}

// exit is a kind of way, and the node and the input of its last step.
type exit struct {
	kind        uint64
	from, input uint32
}

// isDue has each of the first exits tried, and then only one of each kind.
func (a *audits) isDue(e exit) bool {
	kind := exit{kind: e.kind}
	if a.exits[e] || a.exits[kind] && len(a.exits) > firstExits {
		return false
	}
	a.exits[e], a.exits[kind] = true, true
	return true
}

func (a *automaton) withMoreLaps(path []step) (longer []step) {
	for _, s := range path {
		longer = append(append(longer, slices.Repeat(a.audits.laps[s.from.id], exitLaps)...), s)
	}
	return longer
}

// canTake reports whether a new process does at each step just what the automaton says.
func (a *automaton) canTake(steps []step) bool {
	a.limits.spend(executionWork + stepWork*len(steps))
	x := a.begin(steps[0].from.life)
	defer x.end()
	var want transcript
	x.transcript = &transcript{sited: true}
	for i := range steps {
		s := &steps[i]
		want.key, x.transcript.key = want.key[:0], x.transcript.key[:0]
		for j := range s.outcome.marks {
			want.noteMark(&s.outcome.marks[j])
		}
		if !x.take(s) || string(want.key) != string(x.transcript.key) || !waitsAlike(x.process, s.to.shape) {
			return false
		}
	}
	return true
}

func waitsAlike(p *client.Process, n *shape) bool {
	if p.Failure != nil || n.failure != nil {
		return p.Failure != nil && n.failure != nil
	}
	for i, wakes := range p.Wakers() {
		if p.Timers()[i].Kind != n.timers[i].kind || wakes != n.timers[i].wakes {
			return false
		}
	}
	return true
}
