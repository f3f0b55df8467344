package model

import (
	"reflect"
	"slices"

	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/xslices"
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
	// recipe is the client's recipe, wrapped so that it records in built each lock that the current execution creates.
	recipe recipes.Recipe
	built  []recipes.Lock
	// found is what the code has been seen to do. The search starts again if that differs from assumed.
	found assumptions
	// sampled is set if some call of Rand had too many possible values to try them all.
	sampled   bool
	merges    int
	evidence  judge.Evidence
	pool      client.Pool
	events    event.Stream
	constants constants
	// scratch, keys and spans are memory for encoders.
	scratch []byte
	keys    [2][]byte
	spans   []span

	root        *node
	inputs      interned[signal, *input]
	calls       interned[string, *call]
	traces      interned[traceEntry, int]
	checkpoints map[string]*node
}

// assumptions record what the recipe is known to do. The search assumes that it does nothing else, and picks its reductions by that.
type assumptions struct {
	client.Looks
	// falseCheckpoints is set once two paths with the same checkpoint fingerprint have behaved differently.
	falseCheckpoints bool
	readsClock       bool
}

// add sets everything that is set in other.
func (a *assumptions) add(other assumptions) {
	a.Identity, a.Stats, a.ParentStats = a.Identity || other.Identity, a.Stats|other.Stats, a.ParentStats || other.ParentStats
	a.Versions |= other.Versions
	a.falseCheckpoints, a.readsClock = a.falseCheckpoints || other.falseCheckpoints, a.readsClock || other.readsClock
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
	id    int
	reply *znode.Reply
}

// call is a request, and what the recipe will do with the reply.
type call struct {
	id      int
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

// node is a state of a process in which every thread is blocked.
type node struct {
	// The node was first reached from parent, by the input via and these draws.
	parent *node
	via    *input
	draws  []int64
	depth  int
	progress

	calls   []*call
	timers  []timer
	watches []znode.Watch
	awaited []awaited
	// idle is set when only a parked workload is left, and failure when the recipe has panicked or spun.
	idle    bool
	failure *client.Failure
	edges   []edge
}

// progress is what the workload has done so far.
type progress struct {
	trace int
	// acquireLimit is 1 more than the time limit drawn for an acquire that may still be retried, or 0 if there is none.
	acquireLimit int64
	acquires     judge.Acquires
	// downgrades has a bit for each read acquire that began while its thread held the write lock, and so may skip the queue.
	downgrades   uint64
	roundsDone   int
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
func (n *node) timerOf(kind client.TimerKind) int {
	return slices.IndexFunc(n.timers, func(t timer) bool { return t.kind == kind })
}

type awaited struct {
	acquire int
	watch   znode.Watch
}

type edge struct {
	input    *input
	outcomes []*outcome
}

// outcome is what a process does with an input, given its draws.
type outcome struct {
	next  *node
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
		config: c.config, limits: c.limits, id: id, assumed: c.assumed, found: c.assumed, root: &node{},
		checkpoints: map[string]*node{},
		constants:   constants{first: map[reflect.Type][]sighting{}},
	}
	a.recipe = *c.config.Recipe(id)
	build := a.recipe.New
	a.recipe.New = func(handle recipes.Client, path string) (recipes.Lock, error) {
		lock, err := build(handle, path)
		a.built = append(a.built, lock)
		return lock, err
	}
	return a
}

func (a *automaton) input(s signal, reply *znode.Reply) *input {
	return a.inputs.get(s, func(id int) *input { return &input{s, id, reply} })
}

// feed returns every way in which the process at n can respond to in.
func (a *automaton) feed(n *node, in *input) []*outcome {
	for _, e := range n.edges {
		if e.input == in {
			return e.outcomes
		}
	}
	var outcomes []*outcome
	for choices, more := new(choice.Enumeration), true; more; more = choices.Advance() {
		a.limits.check()
		outcomes = append(outcomes, a.execute(n, in, choices))
	}
	n.edges = append(n.edges, edge{in, outcomes})
	return outcomes
}

// describe builds the node for the current state of a process.
func (a *automaton) describe(p *client.Process, done progress) *node {
	n := &node{progress: done, failure: p.Failure}
	if p.Failure != nil {
		return n
	}
	n.calls = xslices.Map(p.Calls(), a.call)
	for i, wakes := range p.Wakers() {
		t := p.Timers()[i]
		n.timers = append(n.timers, timer{t.Kind, wakes, t.Duration > sessionTimeout(a.config)})
	}
	if list := p.Handle().WatchList(); list != nil {
		n.watches = slices.Collect(list.All())
	}
	for acquire, watch := range p.Handle().Awaited() {
		n.awaited = append(n.awaited, awaited{acquire, watch})
	}
	n.idle = n.roundsDone == a.config.Threads && p.Threads() == a.config.Threads && p.Idle()
	return n
}

// call interns a call. A rule that is a Go closure cannot be run outside its process, so its recipe is taken to read the whole listing.
func (a *automaton) call(c *client.Call) *call {
	rule, own := c.Rule, c.Own
	if rule != nil && !plainFunction(reflect.ValueOf(rule).Pointer()) {
		rule, own = nil, ""
	}
	e := encoder{key: a.scratch[:0]}
	e.value(reflect.ValueOf(&c.Request).Elem())
	e.value(reflect.ValueOf(rule))
	e.number(uint64(c.Caller.Acquire))
	e.text(own)
	a.scratch = e.key
	return a.calls.get(string(e.key), func(id int) *call {
		request := c.Request
		request.Ops = slices.Clone(request.Ops) // the next execution reuses the process's memory
		return &call{id, request, c.Caller.Acquire, rule, own}
	})
}

// interned gives each distinct key one value, numbered from 0.
type interned[K comparable, V any] struct{ values map[K]V }

func (in *interned[K, V]) get(key K, build func(id int) V) V {
	value, ok := in.values[key]
	if !ok {
		if in.values == nil {
			in.values = map[K]V{}
		}
		value = build(len(in.values))
		in.values[key] = value
	}
	return value
}

func (in *interned[K, V]) len() int { return len(in.values) }

func number(id int) int { return id + 1 }
