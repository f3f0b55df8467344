package model

import (
	"cmp"
	"iter"
	"reflect"
	"slices"

	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// automaton is the state machine learnt so far from one client's code. A coroutine cannot be copied, but a process is a function
// of its inputs, so a node is identified by the inputs that lead to it, and the code is run again only to try a new input.
type automaton struct {
	config *runconfig.Config
	limits *limits
	// id is the client whose session ids and GUIDs the code is given.
	id      int
	assumed assumptions
	// found is what the code has been seen to do. The search starts again if that differs from assumed.
	found assumptions
	// sampled is set if some call of Rand had too many possible values to try them all.
	sampled bool
	// randomWaits is set once joinWait has joined two choices.
	randomWaits bool
	merges      int
	evidence    judge.Evidence
	constants   constants
	hints       hints
	loops       loops
	audits      audits
	processes
	// These are memory that each step uses again.
	path         []step
	waits        []wait
	timers       []*client.Timer
	draftOutcome outcome
	draft        shape
	watched      []znode.Watch
	scratch      []byte
	keys         [2][]byte
	spans        []span

	// Node 0 is noProcess, and edge 0 stands for none.
	nodes       array[nodeRecord]
	edges       array[edge]
	roots       interned[int, node]
	shapes      catalog[string, *shape]
	outcomes    catalog[string, *outcome]
	inputs      catalog[signal, *input]
	calls       catalog[string, *call]
	watchLists  catalog[string, *watchSet]
	acquires    catalog[judge.Acquire, struct{}]
	stores      interned[workload.Store, int]
	traces      interned[traceEntry, int]
	checkpoints map[string]uint32
}

// assumptions record what the recipe is known to do. The search assumes that it does nothing else, and picks its reductions by that.
type assumptions struct {
	client.Looks
	// falseCheckpoints is set once two paths with the same checkpoint fingerprint have behaved differently.
	falseCheckpoints bool
	// falseLoops is set once more laps of a loop have changed what came after it.
	falseLoops bool
	// falseWaits is set once a draw that seemed only to set a timer has turned out to matter.
	falseWaits bool
	readsClock bool
	// wholeListings keeps the rules of Survey from being applied outside the process.
	wholeListings bool
	// names has the widths of the draws that have gone into a name.
	names widths
}

// add sets everything that is set in other.
func (a *assumptions) add(other assumptions) {
	a.Identity, a.Stats, a.ParentStats = a.Identity || other.Identity, a.Stats|other.Stats, a.ParentStats || other.ParentStats
	a.wholeListings, a.falseWaits = a.wholeListings || other.wholeListings, a.falseWaits || other.falseWaits
	a.Versions, a.names, a.falseLoops = a.Versions|other.Versions, a.names|other.names, a.falseLoops || other.falseLoops
	a.falseCheckpoints, a.readsClock = a.falseCheckpoints || other.falseCheckpoints, a.readsClock || other.readsClock
}

// doubt gives up one kind of join.
func (a *assumptions) doubt(j join) {
	a.add(assumptions{falseCheckpoints: j == byHint, falseLoops: j == byLap, falseWaits: j == byWait})
}

// signal is the part of an input that the process can observe. Inputs with equal signals count as one.
type signal struct {
	kind client.InputKind
	// timer is an index among the pending timers. A reply always goes to the oldest call.
	timer int
	err   znode.Code
	event znode.Event
	// late leaves the event's watchers to a timer.
	late    bool
	session ordinal
	// seen is the part of a reply that the recipe looks at.
	seen string
	// store is the data that an Access timer's operation will find.
	store workload.Store
}

// input is a signal, together with one of the full replies that produce it.
type input struct {
	signal
	id    uint32
	reply *znode.Reply
}

// call is a request, and what the recipe will do with the reply.
type call struct {
	id      uint32
	request znode.Request
	acquire int
	rule    recipes.Rule
	own     string
}

// traceEntry adds one event or draw to the earlier trace numbered before. A trace is all that the workload has done
// and drawn, so two workloads with the same trace have the same local variables.
type traceEntry struct {
	before int
	// These are what differs between the events of a workload.
	event     event.Kind
	thread    int
	acquire   event.Acquire
	session   znode.SessionID
	timedOut  bool
	text, err string
	// kind is that of a draw, and value is what was drawn or read from the store.
	kind  client.DrawKind
	value int64
}

// noTrace is the trace of a workload that has finished its rounds, and so has no local variables left.
const noTrace = -1

// node is a state of a process in which every thread is blocked. depth counts the inputs by which it was first reached.
type node struct {
	*shape
	id, depth uint32
}

// shape is all that the search knows of a node, apart from its past and its future. Many nodes have the same.
type shape struct {
	number uint32
	progress

	calls   []*call
	timers  []timer
	watches *watchSet
	awaited []awaited
	// idle is set when only a parked workload is left, and failure when the recipe has panicked or spun.
	idle    bool
	failure *client.Failure
}

// noProcess stands for the process of a client that has crashed or finished. It is the first node of each automaton.
var noProcess = node{shape: &shape{}}

// nodeRecord is a node as it is stored. It was first reached from parent by the edge via, and edges is the latest that leads from it.
type nodeRecord struct{ shape, depth, parent, via, edges uint32 }

// edge leads to a node by an input and an outcome. earlier is the next in its node's list, in which those of one input stand together.
type edge struct {
	input, outcome, to, earlier uint32
	join                        join
}

// step is an edge, as it is used.
type step struct {
	from, to node
	input    *input
	outcome  *outcome
	join     join
}

// progress is what the workload has done so far.
type progress struct {
	// life counts the client's restarts.
	life  int
	trace int
	// acquireLimit is 1 more than the time limit drawn for an acquire that may still be retried, or 0 if there is none.
	acquireLimit int64
	acquires     judge.Acquires
	// downgrades has a bit for each read acquire that began while its thread held the write lock, and so may skip the queue.
	downgrades uint64
	roundsDone int
	// overdue is set from the limit of an acquire until that returns.
	overdue      bool
	registryView string
}

type timer struct {
	kind client.TimerKind
	// wakes is false if no thread is waiting for the timer, so that firing it now would run no code.
	wakes bool
	// long is set if it outlasts a session timeout.
	long bool
}

// timerOf is the index of the oldest timer of a kind, or -1.
func (n *shape) timerOf(kind client.TimerKind) int {
	return slices.IndexFunc(n.timers, func(t timer) bool { return t.kind == kind })
}

type awaited struct {
	acquire int
	watch   znode.Watch
}

// outcome is what a process does with an input, given its draws.
type outcome struct {
	id    uint32
	draws []int64
	marks []event.Event
	// options is the most costly workload option that this step used.
	options options
	// opens is set if it asks for a new session.
	opens bool
	// polled indexes the timers that the step checked and found unfired, and awaited the other timers that it began to wait for.
	polled, awaited []int
	// store is the data afterwards.
	store workload.Store
}

func (c *checker) newAutomaton(id int) *automaton {
	a := &automaton{
		config: c.config, limits: c.limits, id: id, assumed: c.assumed, found: c.assumed,
		checkpoints: map[string]uint32{}, hints: hints{},
		loops:     loops{trials: map[site][]string{}, counting: map[site]bool{}},
		audits:    audits{laps: map[uint32][]step{}, exits: map[exit]bool{}},
		constants: constants{first: map[reflect.Type][]sighting{}},
	}
	a.shapes.values = []*shape{noProcess.shape}
	a.nodes.add(nodeRecord{})
	a.edges.add(edge{})
	return a
}

// root is the node of a process that has yet to start.
func (a *automaton) root(life int) node {
	return a.roots.get(life, func(int) node { return a.addNode(a.intern(&shape{progress: progress{life: life}}), noProcess, 0) })
}

func (a *automaton) node(id uint32) node {
	record := a.nodes.at(id)
	return node{a.shapes.values[record.shape], id, record.depth}
}

func (a *automaton) addNode(s *shape, parent node, via uint32) node {
	record := nodeRecord{shape: s.number, parent: parent.id, via: via}
	if parent != noProcess {
		record.depth = parent.depth + 1
	}
	return a.node(a.nodes.add(record))
}

// stepTo is the step by which a node other than a root was first reached.
func (a *automaton) stepTo(n node) step {
	record := a.nodes.at(n.id)
	return a.step(a.node(record.parent), record.via)
}

func (a *automaton) step(from node, edge uint32) step {
	e := a.edges.at(edge)
	return step{from, a.node(e.to), a.inputs.values[e.input], a.outcomes.values[e.outcome], e.join}
}

// stepsFrom yields the steps from a node that have been learnt so far.
func (a *automaton) stepsFrom(n node) iter.Seq[step] {
	return func(yield func(step) bool) {
		for i := a.nodes.at(n.id).edges; i != 0 && yield(a.step(n, i)); {
			i = a.edges.at(i).earlier
		}
	}
}

// pathTo lists the steps by which a node was first reached, in the memory of path.
func (a *automaton) pathTo(path []step, n node) []step {
	path = slices.Grow(path[:0], int(n.depth))[:n.depth]
	for i := len(path) - 1; i >= 0; i-- {
		path[i] = a.stepTo(n)
		n = path[i].from
	}
	return path
}

func (a *automaton) input(s signal, reply *znode.Reply) *input {
	return a.inputs.get(s, func(id uint32) *input { return &input{s, id, reply} })
}

// feed yields every way in which the process at n can respond to in, and where that leads.
func (a *automaton) feed(n node, in *input) iter.Seq2[*outcome, node] {
	return func(yield func(*outcome, node) bool) {
		for i := a.firstEdge(n, in); i != 0 && a.edges.at(i).input == in.id; i = a.edges.at(i).earlier {
			if e := a.edges.at(i); !yield(a.outcomes.values[e.outcome], a.node(e.to)) {
				return
			}
		}
	}
}

// firstEdge finds the edges of an input, and runs the code if the input is new.
func (a *automaton) firstEdge(n node, in *input) uint32 {
	record := a.nodes.at(n.id)
	for i := record.edges; i != 0; i = a.edges.at(i).earlier {
		if a.edges.at(i).input == in.id {
			return i
		}
	}
	first := a.edges.len
	a.waits = a.waits[:0]
	// A new name ends the search, and may be made of more draws than could ever be tried.
	for choices, more := new(choice.Enumeration), true; more; more = choices.Advance() && a.found.names == a.assumed.names {
		i := a.edges.add(edge{input: in.id, earlier: a.edges.len + 1})
		a.execute(n, in, choices, i)
	}
	a.edges.at(a.edges.len-1).earlier, record.edges = record.edges, first
	return first
}

// describe returns the shape of the current state of a process.
func (a *automaton) describe(p *client.Process, done *progress) *shape {
	if p.Failure != nil {
		return a.intern(&shape{progress: *done, failure: p.Failure})
	}
	s := &a.draft
	*s = shape{progress: *done, calls: s.calls[:0], timers: s.timers[:0], awaited: s.awaited[:0]}
	for _, c := range p.Calls() {
		s.calls = append(s.calls, a.call(c))
	}
	for i, wakes := range p.Wakers() {
		t := p.Timers()[i]
		s.timers = append(s.timers, timer{t.Kind, wakes, a.isLong(t)})
	}
	a.watched = a.watched[:0]
	for watch := range p.Handle().Watchers() {
		if !slices.Contains(a.watched, watch) {
			a.watched = append(a.watched, watch)
		}
	}
	// This is the order in which a server handles them when they are set again.
	slices.SortStableFunc(a.watched, func(a, b znode.Watch) int { return cmp.Compare(a.Kind, b.Kind) })
	s.watches = a.watchList(a.watched)
	for acquire, watch := range p.Handle().Awaited() {
		s.awaited = append(s.awaited, awaited{acquire, watch})
	}
	s.idle = s.roundsDone == a.config.Threads && p.Threads() == a.config.Threads && p.Idle()
	return a.intern(s)
}

// intern returns a lasting shape that equals s.
func (a *automaton) intern(s *shape) *shape {
	e := encoder{key: a.scratch[:0]}
	e.numbers(s.life, s.trace, int(s.acquireLimit), int(s.downgrades), s.roundsDone, len(s.acquires), len(s.calls), len(s.timers), len(s.awaited), s.watches.number())
	e.text(s.registryView)
	e.flag(s.overdue)
	e.flag(s.idle)
	if e.flag(s.failure != nil); s.failure != nil {
		e.numbers(len(a.shapes.values))
	}
	for _, acquire := range s.acquires {
		e.numbers(int(a.acquires.number(acquire, func(uint32) struct{} { return struct{}{} })))
	}
	for _, c := range s.calls {
		e.numbers(int(c.id))
	}
	for _, t := range s.timers {
		e.numbers(int(t.kind))
		e.flag(t.wakes)
		e.flag(t.long)
	}
	for _, w := range s.awaited {
		e.numbers(w.acquire, slices.Index(s.watches.watches, w.watch))
	}
	a.scratch = e.key
	return encoded(&a.shapes, e.key, func(id uint32) *shape {
		kept := *s
		kept.number, kept.acquires = id, slices.Clone(s.acquires)
		kept.calls, kept.timers, kept.awaited = slices.Clone(s.calls), slices.Clone(s.timers), slices.Clone(s.awaited)
		return &kept
	})
}

// internOutcome returns a lasting outcome that equals o.
func (a *automaton) internOutcome(o *outcome) *outcome {
	e := encoder{key: a.scratch[:0]}
	e.numbers(int(o.options), a.stores.get(o.store, number), len(o.draws), len(o.polled), len(o.awaited), len(o.marks))
	e.flag(o.opens)
	for _, draw := range o.draws {
		e.number(uint64(draw))
	}
	e.numbers(o.polled...)
	e.numbers(o.awaited...)
	for i := range o.marks {
		e.value(reflect.ValueOf(&o.marks[i]).Elem())
	}
	a.scratch = e.key
	return encoded(&a.outcomes, e.key, func(id uint32) *outcome {
		kept := *o
		kept.id, kept.draws, kept.marks = id, slices.Clone(o.draws), slices.Clone(o.marks)
		kept.polled, kept.awaited = slices.Clone(o.polled), slices.Clone(o.awaited)
		return &kept
	})
}

func (a *automaton) isLong(t *client.Timer) bool { return t.Duration > sessionTimeout(a.config) }

// call interns a call. A rule that is a Go closure cannot be run outside its process, so its recipe is taken to read the whole listing.
func (a *automaton) call(c *client.Call) *call {
	rule, own := c.Rule, c.Own
	if rule != nil && (a.assumed.wholeListings || !plainFunction(reflect.ValueOf(rule).Pointer())) {
		rule, own = nil, ""
	}
	e := encoder{key: a.scratch[:0]}
	e.request(&c.Request)
	e.numbers(int(reflect.ValueOf(rule).Pointer()), c.Caller.Acquire)
	e.text(own)
	a.scratch = e.key
	return encoded(&a.calls, e.key, func(id uint32) *call {
		request := c.Request
		request.Ops = slices.Clone(request.Ops) // the next execution reuses the process's memory
		return &call{id, request, c.Caller.Acquire, rule, own}
	})
}
