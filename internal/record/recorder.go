// Package record turns a run's events into the steps from which it is told as a story, drawn, and replayed.
package record

import (
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// Recorder follows one run. It must be given each event before the judge is.
type Recorder struct {
	setup    *judge.Setup
	judge    *judge.Judge
	now      time.Duration
	steps    []scenario.Step
	timeline scenario.Timeline
	// input is the index of the step to which a client is responding.
	input int
	// committed is the zxid of the last write among the steps.
	committed znode.Zxid
	// threads has the thread of each acquire.
	threads map[numbered]int
	// places has the line of code behind each call, where that is known.
	places map[numbered]string
	// stats came with replies. They are kept only if read has their client and kind of call.
	stats []replyStat
	read  map[clientOp]bool
}

type (
	// numbered is one of a client's acquires or calls.
	numbered struct{ client, id int }
	clientOp struct {
		client int
		op     znode.Op
	}
	replyStat struct {
		clientOp
		outcome *scenario.Outcome
		stamps  scenario.Stamps
	}
)

// New returns a recorder that also has a step for each entry of a judge's history. It takes over the memory of an earlier one, which may be nil.
func New(setup *judge.Setup, j *judge.Judge, earlier *Recorder) *Recorder {
	r := &Recorder{setup: setup, judge: j, threads: map[numbered]int{}, places: map[numbered]string{}, read: map[clientOp]bool{}}
	if earlier != nil {
		r.steps = earlier.steps[:0]
	}
	j.OnEntry = r.addEntry
	return r
}

// InputSteps names the step that records each kind of input, in the order of client.InputKind and of the events from event.Started on.
var InputSteps = []scenario.StepKind{
	scenario.Start, scenario.Reply, scenario.Event, scenario.Connected, scenario.Disconnected, scenario.Expired, scenario.Timer, scenario.Quiet,
}

// Observe implements event.Subscriber.
func (r *Recorder) Observe(e *event.Event) {
	r.now = e.Time
	r.extendTimeline(e)
	switch e.Kind {
	case event.Acquiring:
		r.threads[numbered{e.Client, e.Acquire.ID}] = e.Thread
	case event.Failed:
		r.addAction(e, e.Action()+": "+e.Err)
	case event.Saw, event.Noted, event.Accessed:
		r.addAction(e, e.Action())
	case event.Drew:
		r.steps[r.input].Draws = append(r.steps[r.input].Draws, e.Value)
	case event.StatRead:
		r.read[clientOp{e.Client, e.Call.Op}] = true
	case event.Served, event.Committed:
		if e.Call.Reply.Err.Answered() {
			r.addServe(e.Call, e.Server)
		}
	case event.Still:
		r.add(scenario.Step{Kind: scenario.Still})
	case event.Crashed:
		if e.Fault != nil { // a client that died of its own panic does so again in a replay
			r.add(scenario.Step{Kind: scenario.Crash, Client: e.Client})
		}
	case event.Struck, event.Healed:
		step := scenario.Step{Kind: scenario.Fault, Client: e.Client, Text: e.Text}
		if e.Kind == event.Struck && e.Fault != nil {
			step.Fault = e.Fault.Kind
		}
		r.add(step)
	case event.Located:
		r.places[numbered{e.Client, int(e.Value)}] = e.Text
	case event.Unsent:
		r.addUnsent(e)
	case event.Stalled, event.Remarked, event.Elected:
		if e.Text == "" { // the machine was busy, which is no part of the story
			break
		}
		r.add(scenario.Step{Kind: scenario.Note, Client: e.Client, Text: e.Text, Stall: e.Kind == event.Stalled})
	default:
		if e.Kind.IsInput() {
			r.addInput(e)
		}
	}
}

func (r *Recorder) add(step scenario.Step) {
	step.Time = r.now
	r.steps = append(r.steps, step)
}

func (r *Recorder) addAction(e *event.Event, text string) {
	r.add(scenario.Step{Kind: scenario.Note, Client: e.Client, Process: r.setup.Clients[e.Client-1].Threads[e.Thread], Text: text})
}

// addUnsent tells only once of a call that is made over and over with nothing in between, as a lock that spins does.
func (r *Recorder) addUnsent(e *event.Event) {
	step := scenario.Step{Kind: scenario.Note, Client: e.Client, Process: r.threadOf(e.Client, e.Acquire.ID), Text: e.Text, Unsent: true}
	for i := len(r.steps) - 1; i >= 0 && r.steps[i].Unsent; i-- {
		if told := &r.steps[i]; told.Client == step.Client && told.Process == step.Process && told.Text == step.Text {
			return
		}
	}
	r.add(step)
}

func (r *Recorder) addEntry(client int, entry *history.Event, reentry bool) {
	r.add(scenario.Step{Kind: scenario.Did, Client: client, Did: &scenario.HistoryEvent{
		Process: entry.Process, F: entry.F, Type: entry.Type.String(), Lock: entry.Lock,
		Shared: entry.Mode == history.Shared, Reentry: reentry, Error: entry.Error,
	}})
}

func (r *Recorder) addInput(e *event.Event) {
	step := scenario.Step{Kind: InputSteps[e.Kind-event.Started], Client: e.Client, Session: e.Session, Timeout: e.Duration}
	switch e.Kind {
	case event.Replied:
		step.ID, step.Call, step.Outcome = e.Call.Caller.Call, &e.Call.Request, &scenario.Outcome{Err: e.Code}
		step.Process, step.Place = r.threadOf(e.Client, e.Call.Caller.Acquire), r.places[numbered{e.Client, step.ID}]
		if e.Reply != nil {
			step.Outcome.Err = e.Reply.Failure()
		}
		if e.Reply != nil && e.Reply.Node != nil {
			s := e.Reply.Node.Stat()
			stamps := scenario.Stamps{Czxid: s.Czxid, Mzxid: s.Mzxid, Pzxid: s.Pzxid, Ctime: s.Ctime, Mtime: s.Mtime}
			r.stats = append(r.stats, replyStat{clientOp{e.Client, e.Call.Op}, step.Outcome, stamps})
		}
	case event.TimerFired:
		step.ID, step.Process, step.Text = e.Timer, r.threadOf(e.Client, e.Acquire.ID), e.Text
	case event.Notified:
		step.Conn, step.Event, step.Late = e.Conn, new(e.Change), e.Late
	}
	r.input = len(r.steps)
	r.add(step)
}

// threadOf names the thread of an acquire, unless it is the client's only one.
func (r *Recorder) threadOf(client, id int) string {
	if thread, known := r.threads[numbered{client, id}]; known && len(r.setup.Clients[client-1].Threads) > 1 {
		return r.setup.Clients[client-1].Threads[thread]
	}
	return ""
}

// acquireBehind is the ID of the acquire that a call is for. A release's calls carry none, and are known by their node.
func (r *Recorder) acquireBehind(call *znode.Call) int {
	for n := range r.judge.Nodes() {
		if call.Caller.Acquire == 0 && n.Client == call.Caller.Client && n.Path == call.Path && n.Acquire.State == judge.Releasing {
			return n.Acquire.ID
		}
	}
	return call.Caller.Acquire
}

func (r *Recorder) addServe(call *znode.Call, server int) {
	caller := call.Caller
	step := scenario.Step{
		Time: r.now, Client: caller.Client, Kind: scenario.Serve, ID: caller.Call, Conn: caller.Conn, Session: call.Session,
		Call: &call.Request, Outcome: OutcomeOf(call), Zxid: call.Reply.Zxid, Process: r.threadOf(caller.Client, r.acquireBehind(call)),
		Place: r.places[numbered{caller.Client, caller.Call}],
	}
	switch call.Op {
	case znode.CreateSession, znode.ResumeSession:
		step.Server = server
	case znode.SetWatches:
		step.Since = call.Watches.Since
	}
	at := len(r.steps)
	if call.Op.IsWrite() {
		r.committed = step.Zxid
	}
	// A stale read goes before the first write that its server had not applied.
	for i, after := at-1, r.committed; after > step.Zxid && i >= 0; i-- {
		if s := &r.steps[i]; s.Kind == scenario.Serve && s.Call.Op.IsWrite() {
			after = s.Zxid
			if after > step.Zxid {
				at = i
			}
		}
	}
	r.steps = slices.Insert(r.steps, at, step)
}

// OutcomeOf is the part of a call's reply that a step keeps.
func OutcomeOf(call *znode.Call) *scenario.Outcome {
	reply := &call.Reply
	outcome := &scenario.Outcome{Err: reply.Failure(), Path: reply.Path}
	switch {
	case outcome.Err != znode.OK:
	case call.Op == znode.GetData:
		outcome.Data = reply.Node.Data()
	case call.Op == znode.GetChildren:
		outcome.Children = reply.Node.AppendChildren(nil)
		slices.Sort(outcome.Children)
	case call.Op == znode.Multi:
		for _, result := range reply.Results {
			if result.Path != "" {
				outcome.Children = append(outcome.Children, result.Path)
			}
		}
	}
	return outcome
}

// Steps returns the steps so far. Those of a failure, which may be nil, end where it became certain.
func (r *Recorder) Steps(failure *history.Violation) []scenario.Step {
	for i := range r.stats {
		if s := &r.stats[i]; r.read[s.clientOp] {
			s.outcome.Stat = &s.stamps
		}
	}
	entry := 0
	for i := 0; i < len(r.steps) && failure != nil; i++ {
		if r.steps[i].Kind != scenario.Did {
			continue
		}
		if entry == failure.Events[len(failure.Events)-1] {
			return slices.Clone(r.steps[:i+1])
		}
		entry++
	}
	return slices.Clone(r.steps)
}

// Timeline is what has befallen the machines so far.
func (r *Recorder) Timeline() scenario.Timeline { return r.timeline }

func (r *Recorder) extendTimeline(e *event.Event) {
	switch e.Kind {
	case event.RunStarted, event.Elected:
		r.setLeads(e.Server, true)
	case event.SteppedDown:
		r.setLeads(e.Server, false)
	case event.Struck:
		if f := e.Fault; f != nil && !e.FromStep {
			r.timeline.Faults = append(r.timeline.Faults, scenario.AppliedFault{Kind: f.Kind, Time: e.Time, For: f.For, Client: f.Client, Servers: e.Servers})
			for i := 0; i < len(e.Servers) && (f.Kind == faults.CrashServer || f.Kind == faults.LoseSite); i++ {
				r.setLeads(e.Servers[i], false)
			}
		}
	}
}

// setLeads records whether a server leads, if that is a change.
func (r *Recorder) setLeads(server int, leads bool) {
	led := false
	for _, change := range r.timeline.Leaders {
		if change.Server == server {
			led = change.Leads
		}
	}
	if leads != led && server != 0 {
		r.timeline.Leaders = append(r.timeline.Leaders, scenario.LeaderChange{Time: r.now, Server: server, Leads: leads})
	}
}
