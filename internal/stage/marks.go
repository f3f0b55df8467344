package stage

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// endedSession is the session of a hold whose client already knew that its
// session was over. It never expires, so the hold is valid until its release.
const endedSession = "known-ended"

// Mark implements workload.World.
func (m *member) Mark(mark *workload.Mark) {
	if m.crashed {
		return // a deferred call of a thread that is being unwound
	}
	m.tasks.Apply(mark)
	switch mark.Kind {
	case workload.Acquiring:
		m.log(mark, history.Invoke, history.Acquire)
	case workload.Acquired:
		m.log(mark, history.OK, history.Acquire)
		m.stage.holds++
		m.checkFairness(mark.Task)
		m.noteCompany(mark)
	case workload.AcquireFailed:
		m.log(mark, history.Failed, history.Acquire)
		m.explain(mark, "fails to acquire")
	case workload.Releasing:
		m.log(mark, history.Invoke, history.Release)
	case workload.Released:
		m.log(mark, history.OK, history.Release)
	case workload.ReleaseFailed:
		// The client did leave, so this is not a release that did not happen.
		m.log(mark, history.Info, history.Release)
		m.explain(mark, "fails to release")
	case workload.Lost:
		m.log(mark, history.Info, history.Lost)
		m.explain(mark, "is told that the lock is lost")
	case workload.Silent:
		m.stage.report(history.LossNotice, m.name(mark.Thread)+" has learnt that its session ended, and its lost signal stays silent", nil)
	case workload.Futile:
		m.stage.report(history.Progress, fmt.Sprintf("%s's lock is lost as soon as it is acquired, %d times over, though the faults are over",
			m.name(mark.Thread), workload.FutileHolds), nil)
	case workload.Failed:
		m.tell(mark.Thread, mark.Text+": "+mark.Err)
		m.explain(mark, mark.Text)
	case workload.Saw:
		m.view = mark.Text
		m.tell(mark.Thread, "sees ["+mark.Text+"] online")
	case workload.Noted:
		m.tell(mark.Thread, mark.Text)
	case workload.RoundsDone:
		m.roundsDone++
	case workload.Finished:
		m.finished++
	}
	m.stage.engine.Marked(m.id, mark)
}

// log adds the event for each of the recipe's locks.
func (m *member) log(mark *workload.Mark, outcome history.Type, f history.Func) {
	if mark.Kind == workload.Acquiring {
		m.waiters = append(m.waiters, mark.Task)
	} else if i := slices.Index(m.waiters, mark.Task); i >= 0 {
		m.waiters = slices.Delete(m.waiters, i, i+1)
	}
	if mark.Kind == workload.Releasing {
		m.leaving = mark.Task
	} else if mark.Task == m.leaving {
		m.leaving = 0
	}
	s := m.stage
	for _, lock := range m.locks {
		s.history = append(s.history, history.Event{})
		e := &s.history[len(s.history)-1]
		e.Process, e.Type, e.F, e.Lock, e.Mode, e.Error = m.name(mark.Thread), outcome, f, lock, mark.Mode, mark.Err
		switch mark.Kind {
		case workload.Acquiring:
			e.Permits = m.part.Recipe.Permits
		case workload.Acquired:
			e.Session, e.Token, e.HasToken = m.label(mark.Session), mark.Token, mark.HasToken
		default:
		}
		s.stamp(m, mark.Reentry)
	}
}

func (s *Stage) log(m *member, event history.Event) {
	s.history = append(s.history, event)
	s.stamp(m, false)
}

// stamp gives the newest event its time, and its step.
func (s *Stage) stamp(m *member, reentry bool) {
	event := &s.history[len(s.history)-1]
	event.Time = s.engine.Now()
	if s.recorder == nil {
		return
	}
	step := scenario.Step{Kind: scenario.Did, Did: &scenario.HistoryEvent{
		Process: event.Process, F: event.F, Type: event.Type.String(), Lock: event.Lock,
		Shared: event.Mode == history.Shared, Reentry: reentry, Error: event.Error,
	}}
	if m != nil {
		step.Client = m.id
	}
	s.record(step)
}

// tell adds something that a thread did to the story.
func (m *member) tell(thread int, text string) {
	m.stage.record(scenario.Step{Kind: scenario.Note, Client: m.id, Process: m.name(thread), Text: text})
}

func (m *member) session(id znode.SessionID) *session {
	for i := len(m.sessions) - 1; i >= 0; i-- {
		if m.sessions[i].id == id {
			return &m.sessions[i]
		}
	}
	return nil
}

func (m *member) label(id znode.SessionID) string {
	if s := m.session(id); s != nil {
		return s.label
	}
	return endedSession
}

// explain reports an error or lost signal that nothing accounts for.
func (m *member) explain(mark *workload.Mark, what string) {
	if !mark.Unexplained() || m.disturbed || m.stage.disturbed {
		return
	}
	summary := fmt.Sprintf("%s %s, and no fault explains it", m.name(mark.Thread), what)
	if mark.Err != "" {
		summary += ": " + mark.Err
	}
	m.stage.report(history.Panic, summary, nil)
}

// Access implements workload.World.
func (m *member) Access(thread int, op workload.StoreOp) workload.StoreResult {
	s := m.stage
	result := s.store.Apply(op)
	if s.recorder != nil {
		m.tell(thread, op.Describe(result))
	}
	if result.Damage != "" {
		s.report(history.Resource, m.name(thread)+" "+result.Damage, nil)
	}
	return result
}
