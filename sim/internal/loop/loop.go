// Package loop is the simulator's virtual time: a queue of events, and each node's view of the clock.
package loop

import (
	"math"
	"time"

	"github.com/zksim/zksim/internal/choice"
)

// Event is something that is due at a moment of virtual time.
type Event interface{ Fire() }

// Func makes a function an Event.
type Func func()

// Fire calls f.
func (f Func) Fire() { f() }

// Loop runs events in order of time, and of scheduling within one instant.
type Loop struct {
	// Stream has the choices of the network and the servers.
	choice.Stream
	now   time.Duration
	queue queue
}

// Reset empties the loop for a new run, and keeps its memory.
func (l *Loop) Reset(choices choice.Stream) {
	l.Stream, l.now, l.queue.size, l.queue.far = choices, 0, 0, l.queue.far[:0]
}

// Now is the virtual time.
func (l *Loop) Now() time.Duration { return l.now }

// At schedules event. A time in the past means now.
func (l *Loop) At(at time.Duration, event Event) {
	l.queue.push(max(at, l.now), event)
}

// After schedules f to run after d.
func (l *Loop) After(d time.Duration, f func()) { l.At(l.now+d, Func(f)) }

// Never is a time that does not come.
const Never time.Duration = math.MaxInt64

// Next is when the next event is due, or Never.
func (l *Loop) Next() time.Duration {
	switch q := &l.queue; {
	case q.size > 0:
		return q.near[q.size-1].at
	case len(q.far) > 0:
		return q.far[0].at
	default:
		return Never
	}
}

// Step fires the next event, and reports whether there was one.
func (l *Loop) Step() bool {
	var first entry
	switch q := &l.queue; {
	case q.size > 0:
		q.size--
		first = q.near[q.size]
	case len(q.far) > 0:
		first = q.popFar()
	default:
		return false
	}
	l.now = first.at
	first.event.Fire()
	return true
}

// RunUntil fires every event that is due by the deadline, and moves time there.
func (l *Loop) RunUntil(deadline time.Duration) {
	for l.Next() <= deadline && l.Step() {
		continue
	}
	l.now = max(l.now, deadline)
}
