package model

import (
	"cmp"
	"encoding/binary"
	"reflect"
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
	// known are the remaining draws of the known step that is being repeated.
	known []int64
	// guids counts the GUIDs drawn, and clock is the earliest that the current time can be.
	guids int
	clock time.Duration

	// The remaining fields describe the new step. outcome is nil except during that step.
	outcome *outcome
	done    progress
	choices *choice.Enumeration
	// checkpoint is the fingerprint taken at the step's last checkpoint, followed by the draws made since.
	checkpoint []byte
	data       workload.Store
}

// execute gives the process at n an input. Its first draws follow choices, and any later ones take their first alternative.
func (a *automaton) execute(n *node, in *input, choices *choice.Enumeration) *outcome {
	x := &execution{automaton: a, clock: client.CalendarStart}
	part := a.config.Part(a.id, &a.events, &x.data)
	a.events.Reset(x, false)
	a.events.Subscribe(x)
	part.Recipe, a.built = &a.recipe, a.built[:0]
	a.pool.Recycle(false)
	a.constants.execution++
	x.process = client.NewProcess(a.id, client.ProfileOf(part.Recipe.Profile), x, &a.pool, func() { part.Play(&x.process.Scheduler, x.process) })
	x.process.Name = part.Name
	x.repeat(n)

	x.outcome, x.done, x.choices = &outcome{}, n.progress, choices
	x.done.acquires = slices.Clone(n.acquires)
	if !a.assumed.falseCheckpoints {
		x.process.OnCheckpoint = x.noteCheckpoint
	}
	if in.reply != nil && len(n.calls) > 0 && n.calls[0].acquire != 0 && in.err == znode.OK && makesEphemeral(&n.calls[0].request) {
		x.done.acquires.At(n.calls[0].acquire).MadeNode = true
	}
	timers := slices.Clone(x.process.Timers())
	for _, t := range timers {
		t.Polled = false
	}
	x.give(in)
	// After an error the workload looks at its limit, to see whether to try again.
	failed := slices.ContainsFunc(x.outcome.marks, func(m event.Event) bool { return m.Kind == event.AcquireFailed })
	for i, t := range timers {
		if t.Polled || failed && t.Kind == client.Patience {
			x.outcome.polled = append(x.outcome.polled, i)
		} else if !n.timers[i].wakes && slices.Contains(x.process.Timers(), t) && x.process.Failure == nil && x.process.Wakes(t) {
			x.outcome.awaited = append(x.outcome.awaited, i)
		}
	}
	x.outcome.store, x.outcome.next = x.data, x.arrive(n, in)

	a.found.add(assumptions{Looks: x.process.Looks})
	result := x.outcome
	x.outcome = nil
	x.process.Stop()
	return result
}

func makesEphemeral(request *znode.Request) bool {
	return request.Op == znode.Create && request.Ephemeral() ||
		slices.ContainsFunc(request.Ops, func(op znode.Request) bool { return makesEphemeral(&op) })
}

// repeat replays the inputs that lead to n, and checks that the process makes the same calls as it did before.
func (x *execution) repeat(n *node) {
	if n.parent == nil {
		return
	}
	x.repeat(n.parent)
	x.known = n.draws
	x.give(n.via)
	p := x.process
	same := func(made *client.Call, known *call) bool { return made.Equal(&known.request) }
	if len(x.known) > 0 || len(p.Timers()) != len(n.timers) || !slices.EqualFunc(p.Calls(), n.calls, same) {
		p.Stop()
		panic(unrepeatable{})
	}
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
	x.data = in.store
	x.process.Feed(&given)
}

// arrive returns the node that the new step leads to, which is an existing node if the checkpoint fingerprints match. This
// reduction is sound if the fingerprint has all that the future depends on, which a recipe promises by calling Checkpoint. It
// turns off if two paths with one fingerprint are seen to differ in their calls, timers or trace.
func (x *execution) arrive(from *node, in *input) *node {
	n := x.describe(x.process, x.done)
	n.parent, n.via, n.draws, n.depth = from, in, x.outcome.draws, from.depth+1
	// When no thread is inside the recipe, only the workload has local variables, so the checker can take a checkpoint itself.
	if state, ok := x.process.Checkpoint(); ok && n.failure == nil && !x.assumed.falseCheckpoints {
		x.fingerprint(0, state)
	}
	if x.checkpoint == nil {
		return n
	}
	known, merged := x.checkpoints[string(x.checkpoint)]
	if !merged {
		x.checkpoints[string(x.checkpoint)] = n
		return n
	}
	sameCall := func(a, b *call) bool { return a.request.Equal(&b.request) }
	if known.trace != n.trace || !slices.Equal(known.timers, n.timers) || !slices.EqualFunc(known.calls, n.calls, sameCall) {
		x.found.falseCheckpoints = true
	}
	x.merges++
	return known
}

func (x *execution) noteCheckpoint(state client.Checkpoint) {
	place, kind := client.FindCheckpoint()
	// The fingerprint reaches a lock only while the workload still refers to it, and a read lock only until its release begins.
	readerHidden := slices.ContainsFunc(x.done.acquires, func(t judge.Acquire) bool {
		return t.Mode == history.Shared && (t.State == judge.Releasing || kind == client.InThreadBody && t.Over())
	})
	if kind == client.InHelper || readerHidden {
		return
	}
	if kind == client.InThreadBody {
		state.Live = append(slices.Clip(state.Live), x.built)
	}
	x.fingerprint(place, state)
}

// fingerprint encodes all that the process's future depends on. It records nothing if some value, such as a map, cannot be encoded.
func (x *execution) fingerprint(place uintptr, state client.Checkpoint) {
	// It is written beside the step's earlier fingerprint, which has to stand if this one is opaque.
	e := encoder{key: x.keys[0][:0], spans: x.spans[:0], constants: &x.constants}
	for _, n := range [...]int64{int64(place), int64(x.done.trace), x.done.acquireLimit, int64(x.guids), int64(x.clock)} {
		e.number(uint64(n))
	}
	for i := 0; i < len(x.done.acquires) && x.done.trace != noTrace; i++ {
		e.value(reflect.ValueOf(x.done.acquires[i].MadeNode))
	}
	e.value(reflect.ValueOf(x.done.isReleasing()))
	e.value(reflect.ValueOf(state))
	if x.spans = e.spans; !e.opaque && !x.config.Spec().KeepsWatching {
		x.checkpoint, x.keys = e.key, [2][]byte{x.keys[1], e.key}
	}
}

func (x *execution) appendTrace(more traceEntry) {
	more.before = x.done.trace
	x.done.trace = x.traces.get(more, number)
}

// Send implements client.Host. The process keeps its own list of calls.
func (x *execution) Send(*client.Call) {}

// SetTimer implements client.Host.
func (x *execution) SetTimer(*client.Timer) {}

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
	case event.Acquired:
		if x.config.Threads == 1 {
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

// Draw implements client.Host.
func (x *execution) Draw(kind client.DrawKind, n int64) (value int64) {
	switch {
	case x.outcome != nil:
		value = x.choose(kind, n)
	case len(x.known) > 0:
		value, x.known = x.known[0], x.known[1:]
	default:
		x.known = []int64{0} // a draw too many, which repeat will notice
	}
	switch kind {
	case client.DrawGUID:
		x.guids++
	case client.DrawClock:
		x.clock = time.Duration(value)
	}
	return value
}

// maxDrawValues is the widest random draw that is tried in full.
const maxDrawValues = 8

func (x *execution) choose(kind client.DrawKind, n int64) int64 {
	width, valueOf := int(min(n, maxDrawValues+1)), func(i int) int64 { return int64(i) }
	switch {
	case kind == client.DrawJitter:
		width = 1
	case kind == client.DrawGUID:
		width, valueOf = 1, func(int) int64 { return int64(x.id)<<20 | int64(x.guids) }
	case kind == client.DrawClock:
		x.found.readsClock = true
		width, valueOf = 2, func(i int) int64 { return int64(x.clock + time.Duration(i)*time.Hour) }
	case kind == client.DrawRandom && n > maxDrawValues:
		x.sampled = true
		width, valueOf = 3, func(i int) int64 { return [...]int64{0, (n - 1) / 2, n - 1}[i] }
	case kind == client.DrawThread:
		width = int(n)
	}
	value := valueOf(x.choices.Next(width))
	x.outcome.draws = append(x.outcome.draws, value)
	if kind == client.DrawLimit && value == n-1 && x.config.Recipe(x.id).Cancellable {
		x.outcome.options = cancellations
	} else if kind >= client.DrawLimit && value != 0 {
		x.outcome.options = max(x.outcome.options, timeouts)
	}
	if kind == client.DrawLimit && x.config.Threads == 1 {
		x.done.acquireLimit = value + 1
	} else if kind >= client.DrawLimit {
		x.appendTrace(traceEntry{kind: kind, value: value})
	}
	if x.checkpoint != nil {
		x.checkpoint = binary.AppendVarint(x.checkpoint, value)
	}
	return value
}
