package workload

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Task is one acquire, and the hold that came of it.
type Task struct {
	Thread  int
	Mode    history.Mode
	State   TaskState
	Reentry bool
	// Lost is set once the lost signal has ended the hold, ahead of its release.
	Lost bool
	// MadeNode is set, by the engine, once the acquire has created an ephemeral node.
	MadeNode bool
	Session  znode.SessionID
	Token    int64
	HasToken bool
	// Err is why the acquire or its release failed.
	Err string
}

// TaskState is how far a Task has come.
type TaskState uint8

// The states.
const (
	Waiting TaskState = iota
	Holding
	Leaving
	GaveUp
	Left
)

// Over reports whether the acquire has failed, or its release has returned.
func (t *Task) Over() bool { return t.State >= GaveUp }

// Tasks is what one client's marks add up to.
type Tasks []Task

// At is the task with that number, from 1.
func (ts Tasks) At(id int) *Task { return &ts[id-1] }

var taskStates = [...]TaskState{
	Acquiring: Waiting, Acquired: Holding, AcquireFailed: GaveUp,
	Releasing: Leaving, Released: Left, ReleaseFailed: Left, Lost: Holding,
}

// Apply follows a mark.
func (ts *Tasks) Apply(m *Mark) {
	if int(m.Kind) >= len(taskStates) {
		return
	}
	if m.Kind == Acquiring {
		*ts = append(*ts, Task{Thread: m.Thread, Mode: m.Mode, Reentry: m.Reentry})
	}
	t := ts.At(m.Task)
	t.State, t.Err, t.Lost = taskStates[m.Kind], m.Err, t.Lost || m.Kind == Lost
	t.Session, t.Token, t.HasToken = m.Session, m.Token, m.HasToken
}

// Abandoned reports whether nobody holds or waits with the node that a task made.
// A later acquire on the same handle that made no node has taken that one over, unless it
// is one of a row of tries that fail: the verdict must not depend on whether a run ends during a try.
func (ts Tasks) Abandoned(id int) bool {
	own, failing := ts.At(id), false
	for _, later := range ts[id:] {
		if later.Thread != own.Thread {
			continue
		}
		if !later.Over() && !later.MadeNode && (later.State != Waiting || !failing) {
			return false
		}
		failing = later.State == GaveUp
	}
	return own.Over()
}

// Downgrades reports whether a task's thread was already holding when it began.
func (ts Tasks) Downgrades(id int) bool {
	for _, earlier := range slices.Backward(ts[:id-1]) {
		if earlier.Thread == ts.At(id).Thread && !earlier.Reentry {
			return earlier.State == Holding
		}
	}
	return false
}

// Unexplained reports whether the mark is an error or a loss that only a fault could account for.
func (m *Mark) Unexplained() bool {
	return !m.Limited && (m.Kind == AcquireFailed || m.Kind == ReleaseFailed || m.Kind == Lost || m.Kind == Failed)
}
