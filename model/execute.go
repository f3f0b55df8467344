package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

// ordinal numbers a client's sessions, from 1.
type ordinal uint8

func sessionID(client int, session ordinal) znode.SessionID {
	return 1<<56 | znode.SessionID(client)<<8 | znode.SessionID(session)
}

func ordinalOf(id znode.SessionID) ordinal { return ordinal(id) }

// sessionTimeout matters to the model only as the time that a lock has to give its lost signal.
func sessionTimeout(config *runconfig.Config) time.Duration {
	return config.Timing.Granted(cmp.Or(config.Timing.Session, 6*time.Second))
}

// execution runs a client's code to a known node, and then one step further. It
// is the process's client.Host, and the subscriber to its workload.
type execution struct {
	*automaton
	process *client.Process
	part    workload.Part
	*workspace
	// serial numbers the processes, and at is the node at which this one is parked.
	serial int
	at     uint32
	// known are the remaining draws of the known step that is being repeated.
	known []int64
	// guids counts the GUIDs drawn, and clock is the earliest that the current time can be.
	guids int
	clock time.Duration
	// wide has the widths of the wide draws so far. The draws of the width varied take their values from variation instead.
	wide, varied widths
	variation    uint64
	// sampledBounds has those of the draws since the latest input that had too many values to try.
	sampledBounds []int64
	// transcript, if set, takes down what the process does.
	transcript *transcript

	// The remaining fields describe the new step. outcome is nil except during that step.
	outcome *outcome
	done    progress
	choices *choice.Enumeration
	// checkpoint is the fingerprint taken at the step's last checkpoint, followed by the draws made since.
	checkpoint []byte
	// hinted is set if that checkpoint is the recipe's own.
	hinted bool
	data   workload.Store
}

// execute gives the process at n an input, and fills in the edge for that. Its first draws follow choices, and any later ones take their first alternative.
func (a *automaton) execute(n node, in *input, choices *choice.Enumeration, edge uint32) {
	x, knownCalls := a.processAt(n), len(a.calls.values)
	s := x.advance(n, in, choices)
	e := a.edges.at(edge)
	e.outcome, x.outcome = s.outcome.id, nil
	a.found.add(assumptions{Looks: x.process.Looks})
	if len(a.calls.values) > knownCalls && x.wide != 0 {
		a.findNames(s, x.wide)
	}
	length := x.waitLength()
	next, merged := x.mergeAtCheckpoint(s.to.shape)
	if merged && x.hinted {
		e.join = byHint
	} else if !merged {
		next, e.join = a.joinOrAdd(s, length, edge)
		if merged = e.join != exact; x.checkpoint != nil {
			a.checkpoints[string(x.checkpoint)] = next.id
		}
	}
	if merged || next.failure != nil {
		x.end()
	} else {
		x.park(next)
	}
	e.to, a.waits = next.id, append(a.waits, wait{node{s.to.shape, next.id, next.depth}, length})
	if e.join != exact {
		a.audits.joins = append(a.audits.joins, joinedEdge{n.id, edge})
	}
}

// joinOrAdd finds the node that a new step leads to, if no checkpoint tells.
func (a *automaton) joinOrAdd(s step, waitLength time.Duration, edge uint32) (node, join) {
	if known, joined := a.joinWait(s.to.shape, waitLength); joined {
		a.randomWaits = true
		return known, byWait
	}
	if head, folded := a.foldLoop(s); folded {
		return head, byLap
	}
	return a.addNode(s.to.shape, s.from, edge), exact
}

// advance takes the new step. The node that it leads to has only a shape so far.
func (x *execution) advance(n node, in *input, choices *choice.Enumeration) step {
	o, acquires := &x.draftOutcome, append(x.done.acquires[:0], n.acquires...)
	*o = outcome{draws: o.draws[:0], marks: o.marks[:0], polled: o.polled[:0], awaited: o.awaited[:0]}
	x.outcome, x.done, x.choices, x.checkpoint = o, n.progress, choices, nil
	x.constants.execution = x.serial
	x.done.acquires = acquires
	if !x.assumed.falseCheckpoints {
		x.process.OnCheckpoint = x.noteCheckpoint
	}
	if in.reply != nil && len(n.calls) > 0 && n.calls[0].acquire != 0 && in.err == znode.OK && makesEphemeral(&n.calls[0].request) {
		x.done.acquires.At(n.calls[0].acquire).MadeNode = true
	}
	if in.kind == client.TimerFired && n.timers[in.timer].kind == client.Patience {
		x.done.overdue = true
	}
	timers := x.unpolledTimers()
	x.give(in)
	// After an error the workload looks at its limit, to see whether to try again.
	failed := slices.ContainsFunc(o.marks, func(m event.Event) bool { return m.Kind == event.AcquireFailed })
	for i, t := range timers {
		if t.Polled || failed && t.Kind == client.Patience {
			o.polled = append(o.polled, i)
		} else if !n.timers[i].wakes && slices.Contains(x.process.Timers(), t) && x.process.Failure == nil && x.process.Wakes(t) {
			o.awaited = append(o.awaited, i)
		}
	}
	o.store = x.data
	return step{n, node{shape: x.describe(x.process, &x.done)}, in, x.internOutcome(o), exact}
}

// unpolledTimers copies the pending timers, and has them forget that they were looked at.
func (x *execution) unpolledTimers() []*client.Timer {
	x.timers = append(x.timers[:0], x.process.Timers()...)
	for _, t := range x.timers {
		t.Polled = false
	}
	return x.timers
}

func makesEphemeral(request *znode.Request) bool {
	return request.Op == znode.Create && request.Ephemeral() ||
		slices.ContainsFunc(request.Ops, func(op znode.Request) bool { return makesEphemeral(&op) })
}

// repeat replays the inputs that lead to n, and checks that the process makes the same calls as it did before.
func (x *execution) repeat(n node) {
	x.path = x.pathTo(x.path, n)
	for i := range x.path {
		if !x.take(&x.path[i]) {
			x.process.Stop()
			panic(unrepeatable{})
		}
	}
}

// take gives the process the input of a known step, and reports whether it then has the known calls and as many timers.
func (x *execution) take(s *step) bool {
	x.known = s.outcome.draws
	x.give(s.input)
	p, same := x.process, func(made *client.Call, known *call) bool { return made.Equal(&known.request) }
	return len(x.known) == 0 && (s.to.failure != nil || len(p.Timers()) == len(s.to.timers) && slices.EqualFunc(p.Calls(), s.to.calls, same))
}

// unrepeatable is the panic that unwinds a search whose recipe turns out not to be a function of its inputs.
type unrepeatable struct{}

func (x *execution) give(in *input) {
	given := client.Input{Kind: in.kind, Err: in.err, Reply: in.reply, Event: in.event, Late: in.late}
	switch in.kind {
	case client.Replied:
		given.ID = x.process.Calls()[0].Caller.Call
	case client.TimerFired:
		timer := x.process.Timers()[in.timer]
		given.ID = timer.ID
		if x.assumed.readsClock {
			x.clock += min(max(timer.Duration, 0), time.Hour)
		}
	case client.Connected:
		given.Session, given.Timeout = sessionID(x.id, in.session), sessionTimeout(x.config)
	}
	x.data, x.sampledBounds = in.store, x.sampledBounds[:0]
	x.process.Feed(&given)
}

func (x *execution) appendTrace(more traceEntry) {
	more.before = x.done.trace
	x.done.trace = x.traces.get(more, number)
}

// Send implements client.Host. The process keeps its own list of calls.
func (x *execution) Send(*client.Call) {}

// SetTimer implements client.Host.
func (x *execution) SetTimer(timer *client.Timer) {
	if x.transcript != nil && timer.Kind == client.Exact {
		x.transcript.noteSite()
	}
}

// Open implements client.Host.
func (x *execution) Open() {
	if x.outcome != nil {
		x.outcome.opens = true
	}
}

// Now implements event.Clock. The model has no time.
func (x *execution) Now() time.Duration { return 0 }

// Observe implements event.Subscriber.
func (x *execution) Observe(mark *event.Event) {
	if x.transcript != nil {
		x.transcript.noteMark(mark)
	}
	if x.outcome == nil {
		return
	}
	x.outcome.marks = append(x.outcome.marks, *mark)
	x.appendTrace(traceEntry{
		event: mark.Kind, thread: mark.Thread, acquire: mark.Acquire, session: mark.Session,
		timedOut: mark.TimedOut, text: mark.Text, err: mark.Err, value: mark.Value,
	})
	x.done.acquires.Apply(mark)
	x.evidence |= judge.EvidenceOf(mark)
	switch mark.Kind {
	case event.Acquiring:
		if mark.Acquire.Mode == history.Shared && x.done.acquires.Downgrades(mark.Acquire.ID) {
			x.done.downgrades |= 1 << mark.Acquire.ID
		}
	case event.AcquireFailed:
		x.done.overdue = false
	case event.Acquired:
		if x.done.overdue = false; x.config.Threads == 1 {
			x.done.acquireLimit = 0
		}
	case event.RoundsDone:
		x.done.roundsDone++
		if x.done.roundsDone == x.config.Threads && !x.config.Spec().KeepsWatching {
			x.done.trace, x.done.acquireLimit = noTrace, 0
		}
	case event.Saw:
		x.done.registryView = mark.Text
	}
}
