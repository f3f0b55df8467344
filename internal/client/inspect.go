package client

import (
	"iter"
	"slices"

	"github.com/zksim/zksim/internal/znode"
	"github.com/zksim/zksim/recipes"
)

// Looks is what a recipe has looked at, beyond the outcomes of its calls. The
// exhaustive checker leaves out of its states whatever nobody looks at.
type Looks struct {
	// Identity is anything that tells clients apart: a GUID, a session id, a node's owner.
	Identity bool
	// Stats has the bit of each znode.Op whose stat was read, and ParentStats is
	// set if one was of a node that has had children.
	Stats       uint32
	ParentStats bool
}

// Checkpoint is all the state of a process whose only thread is in an acquire
// that has no live locals. Fields tagged `state:"-"` do not affect its future.
type Checkpoint struct {
	Task          *Task
	Handle        *Handle
	Timers        []*Timer
	SessionsEnded int
}

// Checkpoint implements recipes.Client.
func (h *Handle) Checkpoint() {
	p := h.p
	if t := p.thread(); p.OnCheckpoint != nil && t.task != nil && len(p.threads) == 1 && len(p.calls) == 0 {
		p.OnCheckpoint(Checkpoint{t.task, p.handle, p.timers, p.sessionsEnded})
	}
}

// Wakes reports whether firing a pending timer would set anything in motion.
func (p *Process) Wakes(timer *Timer) bool {
	timer.fired = true
	defer func() { timer.fired = false }()
	return timer.then != nil || slices.ContainsFunc(p.threads, (*thread).ready)
}

// Awaited yields each watch that an acquire is waiting on, with the number of its
// task: one that a thread is blocked on, or that the task's last call set.
func (h *Handle) Awaited() iter.Seq2[int, znode.Watch] {
	return func(yield func(int, znode.Watch) bool) {
		for _, w := range h.watchers {
			task := w.setBy.task
			blocks := func(t *thread) bool { return slices.Contains(t.signals, recipes.Signal(w.next)) }
			if task != nil && (task.lastCall == w.setBy || slices.ContainsFunc(h.p.threads, blocks)) && !yield(task.ID, w.Watch) {
				return
			}
		}
	}
}
