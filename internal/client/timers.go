package client

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/slab"
)

// TimerKind says who chooses how long a timer runs.
type TimerKind uint8

// The kinds. For all but Exact, a zero Duration leaves the length to the engine.
const (
	Exact TimerKind = iota
	// Think is the gap before an acquire, and Work is the length of a hold.
	Think
	Work
	// Patience is an acquire's deadline or cancellation. It never fires once the
	// faults are over, since giving up would hide a hang.
	Patience
	// Backoff is the pause after an error.
	Backoff
	// Supervision is a client library's wait for a connection, which only an outage outlasts.
	Supervision
	// Grace is the time that a lock gets to fire its lost signal.
	Grace
	// Access takes no time. It comes before each operation on a workload's store.
	Access
	// Dispatch is the time that a library's event thread takes to get round to its watchers.
	Dispatch
)

// IsPace reports whether timers of this kind only set the pace of the workload, so that they may as well fire later.
func (k TimerKind) IsPace() bool { return k == Think || k == Work || k == Patience }

// Timer is a pending TimerFired input.
type Timer struct {
	ID       int `state:"-"`
	Kind     TimerKind
	Duration time.Duration `state:"-"`

	// Polled is set when a recipe asks, without waiting, whether the timer has fired.
	Polled bool `state:"-"`

	scheduler *Scheduler `state:"-"`
	fired     bool
	// alarm is set for a timer from After, which may be a timeout of the recipe's own.
	alarm bool
	then  func() `state:"-"`
}

// Fired implements recipes.Timer.
func (t *Timer) Fired() bool {
	t.Polled = t.Polled || !t.fired
	return t.fired
}

// Over is like Fired, but does not set Polled. It is for the workload, whose look cannot change what the recipe does.
func (t *Timer) Over() bool { return t.fired }

// Stop implements recipes.Timer.
func (t *Timer) Stop() { t.scheduler.takeTimer(t.ID) }

// Timers are the pending timers, oldest first.
func (s *Scheduler) Timers() []*Timer { return s.timers }

// Timer returns the pending timer with that number, or nil.
func (s *Scheduler) Timer(id int) *Timer {
	for _, timer := range s.timers {
		if timer.ID == id {
			return timer
		}
	}
	return nil
}

// StartTimer starts a timer. The engine chooses the length if it is zero, unless the kind is Exact.
func (s *Scheduler) StartTimer(kind TimerKind, length time.Duration) *Timer {
	s.enter()
	s.lastTimer++
	timer := s.pool.timers.New()
	timer.ID, timer.Kind, timer.Duration, timer.scheduler = s.lastTimer, kind, length, s
	s.timers = append(s.timers, timer)
	s.machine.SetTimer(timer)
	return timer
}

func (s *Scheduler) takeTimer(id int) *Timer {
	for i, timer := range s.timers {
		if timer.ID == id {
			s.timers = slab.Without(s.timers, i)
			return timer
		}
	}
	return nil
}

func (s *Scheduler) fire(id int) {
	timer := s.takeTimer(id)
	timer.fired = true
	if timer.alarm {
		s.alarmedAcquire = s.lastAcquire
	}
	if timer.then != nil {
		timer.then()
	}
}

// DescribeTimer says what the firing of a pending timer means, if a story should tell of it, and to which acquire, if to one.
func (s *Scheduler) DescribeTimer(id int) (acquire int, text string) {
	timer := s.Timer(id)
	for _, t := range s.threads {
		switch a := t.acquire(); {
		case a == nil:
		case a.limit.Deadline == timer:
			return a.ID, "reaches its deadline"
		case a.limit.Cancel == timer:
			return a.ID, "is cancelled"
		}
	}
	if timer.Kind == Dispatch {
		return 0, "runs its watcher"
	}
	if timer.alarm && timer.Duration >= time.Second { // the model checker's times would not show that so long has passed
		return 0, fmt.Sprintf("has a timer of %v fire", timer.Duration.Round(time.Millisecond))
	}
	return 0, ""
}
