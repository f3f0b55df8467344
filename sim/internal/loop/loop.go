// Package loop is the simulator's virtual time: a queue of events, the one
// source of random choices, and each node's view of the clock.
package loop

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"time"
)

// Event is something that is due at a moment of virtual time.
type Event interface{ Fire() }

// Func makes a function an Event.
type Func func()

// Fire calls f.
func (f Func) Fire() { f() }

// Loop runs events in order of time, and of scheduling within one instant.
type Loop struct {
	now    time.Duration
	queue  queue
	random rand.PCG
	// drawn is the next random number, made early so that the branches that depend on it need not wait.
	drawn uint64
}

// Reset empties the loop for a new run, and keeps its memory.
func (l *Loop) Reset(seed uint64) {
	l.queue.clear()
	*l = Loop{queue: l.queue}
	l.random.Seed(seed, 0x6c6f6f70)
	l.drawn = l.random.Uint64()
}

// Now is the virtual time.
func (l *Loop) Now() time.Duration { return l.now }

// At schedules event. A time in the past means now.
func (l *Loop) At(at time.Duration, event Event) {
	l.queue.push(at, l.now, event)
}

// After schedules f to run after d.
func (l *Loop) After(d time.Duration, f func()) { l.At(l.now+d, Func(f)) }

// Never is a time that does not come.
const Never time.Duration = math.MaxInt64

// Next is when the next event is due, or Never.
func (l *Loop) Next() time.Duration {
	if first := l.queue.first(); first != nil {
		return first.at
	}
	return Never
}

// Step fires the next event, and reports whether there was one.
func (l *Loop) Step() bool {
	first := l.queue.first()
	switch first {
	case nil:
		return false
	case l.queue.near:
		l.queue.dropFirstNear()
	default:
		l.queue.dropFirstFar()
	}
	l.queue.recycle(first)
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

// Below draws a number in [0, n), or 0 when n is 0.
func (l *Loop) Below(n int64) int64 {
	high, _ := bits.Mul64(l.drawn, uint64(n))
	l.drawn = l.random.Uint64()
	return int64(high)
}

// Within draws a duration in [0, d).
func (l *Loop) Within(d time.Duration) time.Duration { return time.Duration(l.Below(int64(d))) }

// Chance is true in about percent of a hundred draws.
func (l *Loop) Chance(percent int) bool { return percent > 0 && l.Below(100) < int64(percent) }
