package client

import (
	"cmp"
	"slices"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/recipes"
)

// Scheduler runs one client's threads, one at a time, and keeps their timers.
// Every kind of client has one, for the workload. A recipe's own threads run on it too.
type Scheduler struct {
	// Events, if set, is told what the client does.
	Events *event.Stream
	// Quiet fires when the faults are over.
	Quiet recipes.Latch
	// Failure is set once a thread has panicked or spun. Nothing runs after that.
	Failure *Failure

	id       int
	machine  Machine
	main     func()
	pool     *Pool
	watchdog Watchdog
	threads  []*thread
	running  *thread
	timers   []*Timer // pending
	// lastCall, lastTimer and lastAcquire number those things.
	lastCall, lastTimer, lastAcquire int
	// alarmedAcquire is the last acquire that had begun when a timer from After fired.
	alarmedAcquire int
	// spins counts the calls into the engine since the last input.
	spins   int
	stopped bool
	// fewTimers and fewThreads save an allocation while the lists above are short.
	fewTimers  [2]*Timer
	fewThreads [2]*thread
}

// Init prepares the scheduler of client number id, which will run main when it is fed Start.
func (s *Scheduler) Init(id int, machine Machine, pool *Pool, main func()) {
	s.id, s.machine, s.main, s.pool, s.watchdog = id, machine, main, pool, cmp.Or[Watchdog](pool.Watchdog, noWatchdog{})
	s.timers, s.threads = s.fewTimers[:0], s.fewThreads[:0]
}

// Succeed makes a new scheduler go on numbering its calls, timers and acquires where that of the client's dead process left off.
func (s *Scheduler) Succeed(dead *Scheduler) {
	s.lastCall, s.lastTimer, s.lastAcquire = dead.lastCall, dead.lastTimer, dead.lastAcquire
}

// Expects is false for the input of a timer that has been stopped.
func (s *Scheduler) Expects(in *Input) bool { return in.Kind != TimerFired || s.Timer(in.ID) != nil }

// Feed applies a Start, TimerFired or Quiet input, and runs the threads until all of them block.
func (s *Scheduler) Feed(in *Input) {
	s.apply(in)
	s.runThreads()
}

func (s *Scheduler) apply(in *Input) {
	s.watchdog.Beat()
	s.spins = 0
	switch in.Kind {
	case Start:
		s.spawn(s.main)
	case TimerFired:
		s.fire(in.ID)
	case Quiet:
		s.Quiet.Fire()
		s.timers = slices.DeleteFunc(s.timers, func(t *Timer) bool { return t.Kind == Patience })
	default:
	}
}

// Spawn adds a thread from outside the client. It starts at the next Feed or Wake.
func (s *Scheduler) Spawn(body func()) { s.spawn(body) }

// Wake runs the threads after a Spawn, or after a signal has been fired from outside.
func (s *Scheduler) Wake() {
	s.spins = 0
	s.runThreads()
}

// Threads counts the threads that have not returned.
func (s *Scheduler) Threads() int { return len(s.threads) }

// Stopped reports whether Stop has been called.
func (s *Scheduler) Stopped() bool { return s.stopped }

// Choose draws one of the workload's n options.
func (s *Scheduler) Choose(kind DrawKind, n int) int {
	if n < 2 {
		return 0
	}
	return int(s.draw(kind, int64(n)))
}

func (s *Scheduler) draw(kind DrawKind, n int64) int64 {
	value := s.machine.Draw(kind, n)
	if s.Events != nil && s.Events.Narrated {
		s.Events.Emit(event.Event{Kind: event.Drew, Client: s.id, Value: value})
	}
	return value
}

// emit tells of an event that has at most a call to it.
func (s *Scheduler) emit(kind event.Kind, call *Call) {
	if s.Events != nil && s.Events.Wants(kind) {
		if e := s.Events.Begin(kind, s.id); call != nil {
			e.Call = &call.Call
		}
		s.Events.Publish()
	}
}
