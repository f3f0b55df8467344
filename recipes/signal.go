package recipes

import (
	"errors"

	"github.com/go-zookeeper/zk"
)

// Signal is anything that a thread can wait for. Fired must not block, and its
// answer may change only when a thread of the same client, or the engine, acts.
type Signal interface {
	Fired() bool
}

// Watch fires when its watcher hears an event. Under the Java and Curator
// profiles a watcher also hears session events, and stays registered after them.
type Watch interface {
	Signal
	// Event is what was heard, once the watch has fired.
	Event() zk.Event
	// Next fires on the event after this one, if the watcher ever hears another.
	Next() Watch
}

// Timer fires once its time has passed.
type Timer interface {
	Signal
	// Stop keeps a timer that has not fired from ever firing.
	Stop()
}

// When is a Signal that has fired whenever the condition holds.
type When func() bool

// Fired implements Signal.
func (w When) Fired() bool { return w() }

// Latch is a Signal that a thread fires. The zero Latch has not fired.
type Latch struct{ fired bool }

// Fire wakes every thread that waits for the latch, now or later.
func (l *Latch) Fire() { l.fired = true }

// Reset makes the latch unfired again.
func (l *Latch) Reset() { l.fired = false }

// Fired implements Signal.
func (l *Latch) Fired() bool { return l.fired }

// Mutex excludes a client's threads from each other across blocking calls.
type Mutex struct{ locked bool }

// Lock waits until the mutex is free, and takes it.
func (m *Mutex) Lock(c Client) {
	for m.locked {
		Await(c, When(func() bool { return !m.locked }))
	}
	m.locked = true
}

// Unlock frees the mutex.
func (m *Mutex) Unlock() { m.locked = false }

// Await blocks until one of the signals has fired, however long that takes.
func Await(c Client, signals ...Signal) {
	_ = c.Wait(Limit{}, signals...) // only a limit makes Wait fail
}

// Limit says when to stop waiting. The zero Limit waits for ever.
type Limit struct {
	Deadline Signal
	Cancel   Signal
}

// The errors of a wait or an acquire that its Limit ended.
var (
	ErrTimeout   = errors.New("timed out")
	ErrCancelled = errors.New("cancelled")
)

// Err says why the limit has been reached, or is nil.
func (l Limit) Err() error {
	switch {
	case l.Cancel != nil && l.Cancel.Fired():
		return ErrCancelled
	case l.Deadline != nil && l.Deadline.Fired():
		return ErrTimeout
	default:
		return nil
	}
}
