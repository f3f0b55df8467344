// Package loop is the simulator's virtual time: a queue of events, the one
// source of random choices, and each node's view of the clock.
package loop

import (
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
	now       time.Duration
	scheduled uint64
	queue     []entry // a binary min-heap
	random    rand.PCG
}

type entry struct {
	at    time.Duration
	order uint64
	event Event
}

func (e *entry) before(other *entry) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// Reset empties the loop for a new run, and keeps its memory.
func (l *Loop) Reset(seed uint64) {
	clear(l.queue)
	*l = Loop{queue: l.queue[:0]}
	l.random.Seed(seed, 0x6c6f6f70)
}

// Now is the virtual time.
func (l *Loop) Now() time.Duration { return l.now }

// At schedules event. A time in the past means now.
func (l *Loop) At(at time.Duration, event Event) {
	l.scheduled++
	added := entry{max(at, l.now), l.scheduled, event}
	l.queue = append(l.queue, added)
	queue := l.queue
	i := len(queue) - 1
	for i > 0 {
		parent := (i - 1) / 2
		if queue[parent].at <= added.at {
			break
		}
		queue[i] = queue[parent]
		i = parent
	}
	queue[i] = added
}

// After schedules f to run after d.
func (l *Loop) After(d time.Duration, f func()) { l.At(l.now+d, Func(f)) }

// Step fires the next event, and reports whether there was one.
func (l *Loop) Step() bool {
	if len(l.queue) == 0 {
		return false
	}
	next := l.queue[0]
	l.removeFirst()
	l.now = next.at
	next.event.Fire()
	return true
}

// RunUntil fires every event that is due by the deadline, and moves time there.
func (l *Loop) RunUntil(deadline time.Duration) {
	for len(l.queue) > 0 && l.queue[0].at <= deadline {
		l.Step()
	}
	l.now = max(l.now, deadline)
}

func (l *Loop) removeFirst() {
	last := len(l.queue) - 1
	moved := l.queue[last]
	l.queue[last] = entry{}
	queue := l.queue[:last]
	l.queue = queue
	if last == 0 {
		return
	}
	i := 0
	for child := 1; child < last; child = 2*i + 1 {
		if child+1 < last && queue[child+1].before(&queue[child]) {
			child++
		}
		if moved.before(&queue[child]) {
			break
		}
		queue[i] = queue[child]
		i = child
	}
	queue[i] = moved
}

// Below draws a number in [0, n), or 0 when n is 0.
func (l *Loop) Below(n int64) int64 {
	high, _ := bits.Mul64(l.random.Uint64(), uint64(n))
	return int64(high)
}

// Within draws a duration in [0, d).
func (l *Loop) Within(d time.Duration) time.Duration { return time.Duration(l.Below(int64(d))) }

// Chance is true in about percent of a hundred draws.
func (l *Loop) Chance(percent int) bool { return percent > 0 && l.Below(100) < int64(percent) }
