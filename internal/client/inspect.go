package client

import (
	"iter"
	"slices"

	"github.com/zksim/zksim/internal/zk/znode"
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
	// Versions is like Stats, for a look at the version alone.
	Versions uint32
}

// Checkpoint is all the state of a process in which no recipe code has a local
// variable that is out of sight. Fields tagged `state:"-"` do not affect its future.
type Checkpoint struct {
	Handle                        *Handle
	Timers                        []*Timer
	SessionsEnded, AlarmedAcquire int
	// Live are the variables that the thread at the checkpoint has named.
	Live    []any
	running *thread
	threads []*thread
}

// Checkpoint implements recipes.Client.
func (h *Handle) Checkpoint(live ...any) {
	if p := h.p; p.thread() != nil && p.OnCheckpoint != nil {
		state, ok := p.Checkpoint()
		state.Live = live
		p.OnCheckpoint(state, ok)
	}
}

// Checkpoint returns the process's state. That is not all of it if a call is under
// way, or some thread other than the running one is inside the recipe.
func (p *Process) Checkpoint() (state Checkpoint, ok bool) {
	inside := slices.ContainsFunc(p.threads, func(t *thread) bool { return t != p.running && (t.owner != nil || t.state == nil) })
	state = Checkpoint{Handle: p.handle, Timers: p.timers, SessionsEnded: p.sessionsEnded, AlarmedAcquire: p.alarmedAcquire}
	state.running, state.threads = p.running, p.threads
	return state, !inside && len(p.calls) == 0
}

// Wakes reports whether firing a pending timer now would set anything in motion.
func (s *Scheduler) Wakes(timer *Timer) bool {
	timer.fired = true
	defer func() { timer.fired = false }()
	return timer.then != nil || slices.ContainsFunc(s.threads, (*thread).ready)
}

// Wakers says of each pending timer whether firing it could set anything in
// motion: by itself, or as part of a condition that a thread is waiting for.
func (p *Process) Wakers() []bool {
	wakers := make([]bool, len(p.timers))
	for _, timer := range p.timers {
		timer.Polled = false
	}
	for i, timer := range p.timers {
		wakers[i] = p.Wakes(timer)
	}
	for i, timer := range p.timers {
		wakers[i] = wakers[i] || timer.Polled
	}
	return wakers
}

// Watchers yields each registration, with the signal that its next event will fire. They
// are part of a Checkpoint, but a signal that nothing else refers to can wake nobody.
func (h *Handle) Watchers() iter.Seq2[znode.Watch, recipes.Watch] {
	return func(yield func(znode.Watch, recipes.Watch) bool) {
		for _, w := range h.watchers {
			if !yield(w.Watch, w.next) {
				return
			}
		}
	}
}

// Awaited yields each watch that an acquire is waiting on, with the ID of that acquire.
func (h *Handle) Awaited() iter.Seq2[int, znode.Watch] {
	return func(yield func(int, znode.Watch) bool) {
		for i := range h.watchers {
			if w := &h.watchers[i]; h.awaits(w) && !yield(w.next.setBy.acquire.ID, w.Watch) {
				return
			}
		}
	}
}

// awaits reports whether an acquire waits on a watch: a thread is blocked on it, or the acquire's last call set it.
func (h *Handle) awaits(w *watcher) bool {
	acquire := w.next.setBy.acquire
	blocks := func(t *thread) bool { return slices.Contains(t.signals, recipes.Signal(w.next)) }
	return acquire != nil && (acquire.lastCall == w.next.setBy || slices.ContainsFunc(h.p.threads, blocks))
}

// HasOwnTimer reports whether a timer may yet set the lock's code going again. The workload's pauses, holds and limits do not count.
func (s *Scheduler) HasOwnTimer() bool {
	return slices.ContainsFunc(s.timers, func(t *Timer) bool { return !t.Kind.IsPace() && (t.Polled || s.Wakes(t)) })
}
