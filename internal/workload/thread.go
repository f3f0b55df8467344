package workload

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// thread is one thread of a client, with its own lock object.
type thread struct {
	*Part     `state:"-"`
	scheduler *client.Scheduler `state:"-"`
	client    client.Client     `state:"-"`
	number    int
	// lock was built on conn, and is nil until it is needed.
	lock  recipes.Lock
	conn  client.LibraryHandle
	owner *client.Owner
	// holds have yet to be released.
	holds    []*hold
	fewHolds [3]*hold `state:"-"`
	// registry is the state of the workloads of that name.
	registry *registry
}

// hold is an acquire that has succeeded, and has to be released.
type hold struct {
	event.Acquire
	lock    recipes.Lock
	session znode.SessionID
	// lost is the lock's lost signal, if it has one. heeded is set once the thread has seen it fire.
	lost   recipes.Signal
	heeded bool
}

// emit drops what the deferred calls of a thread do while its client is being stopped.
func (t *thread) emit(e event.Event) {
	if !t.scheduler.Stopped() {
		e.Client, e.Thread = t.ID, t.number
		t.Events.Emit(e)
	}
}

// tell emits an event about a hold.
func (t *thread) tell(kind event.Kind, h *hold, err string, timedOut bool) {
	if !t.scheduler.Stopped() {
		e := t.Events.Begin(kind, t.ID)
		e.Thread, e.Acquire, e.Session, e.Err, e.TimedOut = t.number, h.Acquire, h.session, err, timedOut
		t.Events.Publish()
	}
}

// pause waits for as long as the engine chooses.
func (t *thread) pause(kind client.TimerKind) { t.scheduler.Await(t.scheduler.StartTimer(kind, 0)) }

// build makes sure that there is a lock on a live connection.
func (t *thread) build() {
	for t.lock == nil || t.conn.Dead() {
		t.lock, t.conn = nil, t.client.Connect()
		t.owner = t.memory().owners.New()
		t.owner.Thread = t.number
		t.scheduler.EnterLock(t.owner)
		lock, err := t.conn.NewLock(t.Recipe, LockPath)
		t.scheduler.LeaveLock()
		if err != nil {
			t.emit(event.Event{Kind: event.Failed, Text: "fails to build its lock", Err: err.Error(), TimedOut: isTimeout(err)})
			t.pause(client.Backoff)
			continue
		}
		if lock == nil {
			panic("the recipe's New returned neither a lock nor an error")
		}
		checkOptional(lock)
		t.lock = lock
	}
}

// side is the lock to call for a mode.
func (t *thread) side(mode history.Mode) recipes.Lock {
	if rw := optionalOf(t.lock).ReadWrite; rw != nil && mode == history.Shared {
		reader := rw.Reader()
		checkOptional(reader)
		return reader
	}
	return t.lock
}

// limitKind is how a thread limits an acquire.
type limitKind struct {
	timed, cancelled bool
	// length is the timeout. The engine chooses it if it is zero.
	length time.Duration
}

var blocking = limitKind{}

// chooseLimit picks among the kinds that the recipe honours.
func (t *thread) chooseLimit() limitKind {
	kinds := append(make([]limitKind, 0, 3), blocking)
	if t.Recipe.Timed && !t.scheduler.Quiet.Fired() {
		kinds = append(kinds, limitKind{timed: true})
	}
	if t.Recipe.Cancellable && !t.scheduler.Quiet.Fired() {
		kinds = append(kinds, limitKind{cancelled: true})
	}
	return kinds[t.scheduler.Choose(client.DrawLimit, len(kinds))]
}

// mostLostHolds is how often a thread may find, once the faults are over, that its lock is lost as soon as it has it.
const mostLostHolds = 10

// acquire takes the lock, and tries again after each error. It returns nil only when the limit is reached, or the lock is always lost.
func (t *thread) acquire(mode history.Mode, kind limitKind) *hold {
	for lost := 0; lost < mostLostHolds; t.pause(client.Backoff) {
		t.build()
		h, limited := t.attempt(mode, kind, nil)
		switch {
		case h != nil && t.scheduler.Quiet.Fired() && h.lost != nil && h.lost.Fired():
			// Such a hold conflicts with nothing, so a lock that gave no other kind would pass.
			t.stillHolds(h)
			t.release(h)
			lost++
		case h != nil || limited:
			return h
		}
	}
	text := fmt.Sprintf("finds that its lock is lost as soon as it is acquired, %d times over, though the faults are over", mostLostHolds)
	t.emit(event.Event{Kind: event.AlwaysLost, Text: text})
	return nil
}

// attempt calls Acquire once, and reports whether it failed at its limit. With outer, it is a re-entry of that hold.
func (t *thread) attempt(mode history.Mode, kind limitKind, outer *hold) (h *hold, limited bool) {
	var limit recipes.Limit
	var timer *client.Timer
	if (kind.timed || kind.cancelled) && !t.scheduler.Quiet.Fired() {
		timer = t.scheduler.StartTimer(client.Patience, kind.length)
		defer timer.Stop()
		if kind.timed {
			limit.Deadline = timer
		} else {
			limit.Cancel = timer
		}
	}
	h = t.memory().holds.New()
	h.lock, h.Mode, h.Reentry = t.side(mode), mode, outer != nil
	h.ID = t.scheduler.BeginAcquire(t.owner, h.lock, limit, t.conn.Session())
	t.tell(event.Acquiring, h, "", false)
	err := client.CallAcquire(h.lock, limit)
	session, optional := t.scheduler.EndAcquire(), optionalOf(h.lock)
	if optional.Polled != nil && err == nil {
		h.session, err = optional.Polled.Confirm(session)
	} else if !t.conn.KnowsEnded(session) {
		h.session = session
	}
	if err != nil {
		limited = timer != nil && timer.Over()
		failed := event.Event{Kind: event.AcquireFailed, Acquire: h.Acquire, Session: h.session, Err: err.Error(), TimedOut: limited || t.timedOut(h, err)}
		if failed.SaysLimit = claimsLimit(err); failed.SaysLimit && timer != nil && !limited && !t.scheduler.Quiet.Fired() {
			failed.Early, failed.TimedOut = true, t.scheduler.Alarmed(h.ID)
		}
		t.emit(failed)
		return nil, limited
	}
	if outer != nil {
		h.session = outer.session
	}
	if optional.Fencing != nil {
		h.Token, h.HasToken = optional.Fencing.Token(), true
	}
	if h.Losable = optional.Losable != nil; h.Losable {
		if h.lost = optional.Losable.Lost(); h.lost == nil {
			h.lost = &recipes.Latch{}
		}
	}
	t.holds = append(t.holds, h)
	t.tell(event.Acquired, h, "", false)
	return h, false
}

// ErrMayHaveTimedOut marks an error for which a timeout of the lock's own, which is out of sight, may account.
var ErrMayHaveTimedOut = errors.New("it may have timed out")

func isTimeout(err error) bool {
	return errors.Is(err, recipes.ErrTimeout) || errors.Is(err, ErrMayHaveTimedOut)
}

// claimsLimit reports whether an acquire's error says that its limit has been reached.
func claimsLimit(err error) bool {
	return errors.Is(err, recipes.ErrTimeout) || errors.Is(err, recipes.ErrCancelled)
}

// timedOut reports whether a timeout of the lock's own may account for an error.
func (t *thread) timedOut(h *hold, err error) bool {
	return isTimeout(err) || t.scheduler.Alarmed(h.ID)
}

// work keeps the lock for a while, and reports false if it was lost meanwhile. The engine chooses the length if it is zero.
func (t *thread) work(h *hold, length time.Duration) bool {
	if !h.heeded {
		t.awaitLoss(h, t.scheduler.StartTimer(client.Work, length))
	}
	return t.stillHolds(h)
}

func (t *thread) awaitLoss(h *hold, timer *client.Timer) {
	t.scheduler.Await(timer, h.lost)
	timer.Stop()
}

// stillHolds is false once the lost signal has fired. If the client knows that
// the session is over, the signal has one session timeout in which to do so.
func (t *thread) stillHolds(h *hold) bool {
	if h.lost == nil || h.heeded {
		return !h.heeded
	}
	if polled, ok := h.lost.(PolledSignal); ok {
		polled.Refresh()
	}
	if !h.lost.Fired() && (t.conn.KnowsEnded(h.session) || h.session == 0) {
		if t.giveGrace(h); !h.lost.Fired() {
			t.tell(event.Silent, h, "", false)
		}
	}
	if h.lost.Fired() {
		h.heeded = true
		t.tell(event.Lost, h, h.doubt(), h.doubt() != "" || t.scheduler.Alarmed(h.ID)) // a timer of the lock's may be its lease
	}
	return !h.heeded
}

// giveGrace waits for the lost signal for a session timeout. A polled flag must say yes again and again
// in that time, and each part starts only after an answer, so a process that gets no processor is not blamed.
func (t *thread) giveGrace(h *hold) {
	polled, ok := h.lost.(PolledSignal)
	if !ok {
		t.awaitLoss(h, t.scheduler.StartTimer(client.Grace, t.conn.Timeout()))
		return
	}
	const parts = 8
	for range parts + 1 { // the first answer may have been asked for before the client was told
		t.awaitLoss(h, t.scheduler.StartTimer(client.Grace, t.conn.Timeout()/parts))
		polled.Refresh()
	}
	polled.Overstay()
}

// doubt says why a polled hold counts as lost, unless its flag has said so.
func (h *hold) doubt() string {
	if polled, ok := h.lost.(PolledSignal); ok {
		return polled.Doubt()
	}
	return ""
}

// release calls Release once. After an error the thread goes on, as programs do.
func (t *thread) release(h *hold) {
	t.tell(event.Releasing, h, "", false)
	t.holds = slices.DeleteFunc(t.holds, func(other *hold) bool { return other == h })
	t.scheduler.EnterLock(t.owner)
	err := client.CallRelease(h.lock)
	t.scheduler.LeaveLock()
	if err != nil {
		t.tell(event.ReleaseFailed, h, err.Error(), t.timedOut(h, err))
	} else {
		t.tell(event.Released, h, "", false)
	}
}
