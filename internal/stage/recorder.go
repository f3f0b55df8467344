package stage

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// recorder keeps the steps of a run.
type recorder struct {
	steps []scenario.Step
	// current is the index of the input that a client is responding to.
	current int
	// committed is the zxid of the last write among the steps.
	committed znode.Zxid
	// stats are those that came with replies, whether or not anyone has looked at them.
	stats []replyStat
}

type replyStat struct {
	process *client.Process
	op      znode.Op
	outcome *scenario.Outcome
	stamps  scenario.Stamps
}

// InputSteps names the step that records each kind of input.
var InputSteps = [...]scenario.StepKind{
	client.Start: scenario.Start, client.Replied: scenario.Reply, client.Notified: scenario.Event,
	client.Connected: scenario.Connected, client.Disconnected: scenario.Disconnected,
	client.Expired: scenario.Expired, client.TimerFired: scenario.Timer, client.Quiet: scenario.Quiet,
}

func (r *recorder) add(step scenario.Step) { r.steps = append(r.steps, step) }

func (r *recorder) input(now time.Duration, m *member, conn int, in *client.Input) {
	step := scenario.Step{
		Time: now, Client: m.id, Kind: InputSteps[in.Kind], ID: in.ID, Session: in.Session, Timeout: in.Timeout,
	}
	switch in.Kind {
	case client.Replied:
		call := m.process.Call(in.ID)
		step.Call, step.Outcome = &call.Request, &scenario.Outcome{Err: in.Err}
		if in.Reply != nil {
			step.Outcome.Err = in.Reply.Failure()
		}
		if in.Reply != nil && in.Reply.Node != nil {
			s := in.Reply.Node.Stat()
			stamps := scenario.Stamps{Czxid: s.Czxid, Mzxid: s.Mzxid, Pzxid: s.Pzxid, Ctime: s.Ctime, Mtime: s.Mtime}
			r.stats = append(r.stats, replyStat{m.process, call.Op, step.Outcome, stamps})
		}
		step.Process = m.thread(call.Caller.Task)
	case client.TimerFired:
		if task, cancels := m.process.LimitedBy(in.ID); task != 0 {
			step.Process, step.Text = m.thread(task), "reaches its deadline"
			if cancels {
				step.Text = "is cancelled"
			}
		} else if length := m.process.Alarm(in.ID); length >= time.Second {
			// The model checker's times do not show that so long has passed.
			step.Text = fmt.Sprintf("has a timer of %v fire", length.Round(time.Millisecond))
		}
	case client.Notified:
		step.Conn, step.Event = conn, new(in.Event)
	default:
	}
	r.current = len(r.steps)
	r.add(step)
}

// thread names the thread of a task, unless it is the client's only one.
func (m *member) thread(task int) string {
	if m.part.Threads == 1 || task < 1 || task > len(m.tasks) {
		return ""
	}
	return m.name(m.tasks.At(task).Thread)
}

// threadBehind names the thread that made a call. A release has no task of its own, and is known by its node.
func (s *Stage) threadBehind(call *znode.Call) string {
	if call.Caller.Client == 0 {
		return ""
	}
	m, task := &s.members[call.Caller.Client-1], call.Caller.Task
	for i := range s.claims {
		if c := &s.claims[i]; task == 0 && c.member == m && c.path == call.Path && c.state().State == workload.Leaving {
			task = c.task
		}
	}
	return m.thread(task)
}

// NoteStall adds a line to the story about a long gap before one of a client's calls.
func (s *Stage) NoteStall(id int, text string) {
	s.record(scenario.Step{Kind: scenario.Note, Client: id, Text: text, Stall: true})
}

// NoteOn adds a line to the story about something that befell a client, or the ensemble if id is 0.
func (s *Stage) NoteOn(id int, text string) {
	s.record(scenario.Step{Kind: scenario.Note, Client: id, Text: text})
}

func (r *recorder) serve(now time.Duration, call *znode.Call, server int, thread string) {
	step := scenario.Step{
		Time: now, Client: call.Caller.Client, Kind: scenario.Serve, ID: call.Caller.Call, Conn: call.Caller.Conn,
		Session: call.Session, Call: &call.Request, Outcome: OutcomeOf(call), Zxid: call.Reply.Zxid, Process: thread,
	}
	switch call.Op {
	case znode.CreateSession, znode.ResumeSession:
		step.Server = server
	case znode.SetWatches:
		step.Since = call.Watches.Since
	default:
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

// keepStats puts into the steps the stats that the recipes may have read.
func (r *recorder) keepStats() {
	for i := range r.stats {
		if s := &r.stats[i]; s.process.Looks.Stats&(1<<s.op) != 0 {
			s.outcome.Stat = &s.stamps
		}
	}
}

// upTo returns the steps through that many events of the history, or else all of them.
func (r *recorder) upTo(events int, all bool) []scenario.Step {
	for i := 0; i < len(r.steps) && !all; i++ {
		if r.steps[i].Kind == scenario.Did {
			events--
			if events == 0 {
				return r.steps[:i+1]
			}
		}
	}
	return r.steps
}

// recordingHost notes a client's draws on the step that it is responding to.
type recordingHost struct {
	client.Host
	recorder *recorder
}

func (h recordingHost) Draw(kind client.DrawKind, n int64) int64 {
	value := h.Host.Draw(kind, n)
	step := &h.recorder.steps[h.recorder.current]
	step.Draws = append(step.Draws, value)
	return value
}

// OutcomeOf reduces a call's reply.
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

// Recording reports whether the steps are being kept.
func (s *Stage) Recording() bool { return s.recorder != nil }

// Note adds a line about the ensemble to the story.
func (s *Stage) Note(text string) { s.NoteOn(0, text) }

func (s *Stage) record(step scenario.Step) {
	if s.recorder != nil {
		step.Time = s.engine.Now()
		s.recorder.add(step)
	}
}
