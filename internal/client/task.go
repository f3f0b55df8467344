package client

import (
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// Owner is one lock handle. The threads that its code starts belong to it, so a
// lock may leave its calls to an event thread and still have them count for its acquire.
type Owner struct {
	// open is the acquire that is under way, or nil.
	open *Task
}

// Task is one acquire.
type Task struct {
	ID int
	// session answered its last data call, when sessionsEnded had this value.
	session       znode.SessionID
	sessionsEnded int
	lastCall      *Call `state:"-"`
	// lock and limit are the receiver and the argument of Acquire.
	lock  recipes.Lock
	limit recipes.Limit
}

// EnterRecipe says that the running thread, which is the workload's, is about to run a lock's code.
func (p *Process) EnterRecipe(owner *Owner) { p.running.owner = owner }

// LeaveRecipe says that it has come back.
func (p *Process) LeaveRecipe() { p.running.owner = nil }

// KeepState names the value in which the running thread, the workload's, keeps its locks.
func (p *Process) KeepState(state any) { p.running.state = state }

// BeginTask is EnterRecipe for a call of lock.Acquire(limit).
func (p *Process) BeginTask(owner *Owner, lock recipes.Lock, limit recipes.Limit) *Task {
	p.lastTask++
	owner.open = p.pool.tasks.New()
	*owner.open = Task{ID: p.lastTask, session: p.handle.session, sessionsEnded: p.sessionsEnded, lock: lock, limit: limit}
	p.EnterRecipe(owner)
	return owner.open
}

// EndTask returns the session that a hold won by the running thread's task would
// rest on. It is 0 if the client has been told since that the session is over.
func (p *Process) EndTask() znode.SessionID {
	owner := p.running.owner
	task := *owner.open
	*owner.open = Task{ID: task.ID, lastCall: task.lastCall} // threads that it started need no more
	owner.open = nil
	p.LeaveRecipe()
	if p.Guest == nil && task.sessionsEnded != p.sessionsEnded || p.Guest != nil && p.Guest.KnowsEnded(task.session) {
		return 0
	}
	return task.session
}

// task is the acquire that the thread's calls are for: its handle's that is under
// way, or else the one in which the thread was started.
func (t *thread) task() *Task {
	if t.owner != nil && t.owner.open != nil {
		return t.owner.open
	}
	return t.startedIn
}

// Alarmed reports whether a timer from After, which may be the recipe's own
// timeout, has fired since a task began.
func (p *Process) Alarmed(task int) bool { return p.alarmedTask >= task }

// LimitedBy returns the acquire, if any, whose deadline or cancellation a pending timer is.
func (p *Process) LimitedBy(timerID int) (task int, cancels bool) {
	is := func(signal recipes.Signal) bool {
		timer, ok := signal.(*Timer)
		return ok && timer.ID == timerID
	}
	for _, t := range p.threads {
		if task := t.task(); task != nil && (is(task.limit.Deadline) || is(task.limit.Cancel)) {
			return task.ID, is(task.limit.Cancel)
		}
	}
	return 0, false
}
