package client

import (
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// Owner stands for one lock object. The threads that its code starts belong to it, so a
// lock may leave its calls to an event thread and still have them count for its acquire.
type Owner struct {
	// Thread is the number of the workload's thread that uses the lock.
	Thread int `state:"-"`
	// open is the acquire that is under way, or nil.
	open *Acquire
}

// Acquire is one call of a lock's Acquire.
type Acquire struct {
	ID int
	// session answered its last call.
	session  znode.SessionID
	lastCall *Call `state:"-"`
	// lock and limit are the receiver and the argument of the call. Both are cleared when it returns.
	lock  recipes.Lock
	limit recipes.Limit
}

// Answered notes the session that has answered one of the acquire's calls. A hold rests on the last of these.
func (a *Acquire) Answered(session znode.SessionID) {
	if a.lock != nil {
		a.session = session
	}
}

// EnterLock says that the running thread, which is the workload's, is about to run a lock's code.
func (s *Scheduler) EnterLock(owner *Owner) { s.running.owner = owner }

// LeaveLock says that it has come back.
func (s *Scheduler) LeaveLock() { s.running.owner = nil }

// KeepState names the value in which the running thread, which is the workload's, keeps its locks. A Checkpoint includes it.
func (s *Scheduler) KeepState(state any) { s.running.state = state }

// BeginAcquire is EnterLock for a call of lock.Acquire(limit) on a connection that has this session. It returns the acquire's ID.
func (s *Scheduler) BeginAcquire(owner *Owner, lock recipes.Lock, limit recipes.Limit, session znode.SessionID) int {
	s.lastAcquire++
	owner.open = s.pool.acquires.New()
	*owner.open = Acquire{ID: s.lastAcquire, session: session, lock: lock, limit: limit}
	s.EnterLock(owner)
	return s.lastAcquire
}

// EndAcquire is LeaveLock for that call. It returns the session on which a hold would rest.
func (s *Scheduler) EndAcquire() znode.SessionID {
	owner := s.running.owner
	a := *owner.open
	*owner.open = Acquire{ID: a.ID, lastCall: a.lastCall} // all that the threads which it started still need
	owner.open = nil
	s.LeaveLock()
	return a.session
}

// Open is the lock's acquire that is under way, or nil. The owner may be nil.
func (o *Owner) Open() *Acquire {
	if o == nil {
		return nil
	}
	return o.open
}

// Entered is the lock whose code the running thread is in.
func (s *Scheduler) Entered() *Owner { return s.running.owner }

// acquire is the one for which the thread's calls count: the one that its lock has under way,
// or else the one during which the thread was started.
func (t *thread) acquire() *Acquire {
	if t.owner != nil && t.owner.open != nil {
		return t.owner.open
	}
	return t.startedIn
}

// Alarmed reports whether a timer from After, which may be the recipe's own timeout, has fired since an acquire began.
func (s *Scheduler) Alarmed(acquire int) bool { return s.alarmedAcquire >= acquire }
