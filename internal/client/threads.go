package client

import (
	"slices"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/recipes"
)

// maxSpins is far more than any reaction to one input needs.
const maxSpins = 100_000

// watchedSpins are those that the watchdog sees. It may walk the stack for each, which would make a spin take seconds.
const watchedSpins = 1000

type thread struct {
	scheduler *Scheduler `state:"-"`
	body      func()     `state:"-"`
	co        *coroutine `state:"-"`
	// owner is the lock whose code it is running; nil in the workload's own code.
	owner     *Owner
	startedIn *Acquire
	state     any
	done      recipes.Latch
	// A blocked thread wakes when one of signals fires or limit is reached.
	signals    []recipes.Signal
	limit      recipes.Limit
	fewSignals [2]recipes.Signal `state:"-"`
	// why is what ready last found.
	why wake `state:"-"`
	// interrupt is set inside Interruptibly, and retrying inside Retry.
	interrupt recipes.Signal
	retrying  bool
	retries   int
}

// The values that unwind a thread.
type (
	stopSignal struct{}
	spinSignal struct{}
)

func (s *Scheduler) spawn(body func()) *thread {
	t := s.pool.threads.New()
	t.scheduler, t.body, t.signals = s, body, t.fewSignals[:0]
	s.threads = append(s.threads, t)
	return t
}

// wake is why a blocked thread may go on.
type wake uint8

const (
	asleep wake = iota
	signalled
	cancelled
	timedOut
)

func (t *thread) wake() wake {
	for _, signal := range t.signals {
		if fired(signal) {
			return signalled
		}
	}
	switch {
	case t.limit.Cancel != nil && fired(t.limit.Cancel):
		return cancelled
	case t.limit.Deadline != nil && fired(t.limit.Deadline):
		return timedOut
	default:
		return asleep
	}
}

func (t *thread) ready() bool {
	t.why = t.wake()
	return t.why != asleep || t.co == nil
}

// fired is the engine's own look at a signal, which does not count as polling a timer.
func fired(signal recipes.Signal) bool {
	switch signal := signal.(type) {
	case nil:
		return false
	case *Call:
		return signal.done
	case *Timer:
		return signal.fired
	default:
		return signal.Fired()
	}
}

func (s *Scheduler) runThreads() {
	defer s.catch() // a recipe's own Signal may panic here, outside its thread
	var last *thread
	if len(s.threads) == 1 && s.Failure == nil { // as is usual, there is nothing to choose
		if last = s.threads[0]; !last.ready() {
			return
		}
		if s.resume(last); len(s.threads) == 1 && s.threads[0] == last {
			return
		}
	}
	var buffer [4]*thread
	for s.Failure == nil {
		ready := buffer[:0]
		for _, t := range s.threads {
			if t != last && t.ready() { // the last has only just blocked
				ready = append(ready, t)
			}
		}
		if len(ready) == 0 {
			return
		}
		if last != nil {
			last.poll()
		}
		last = ready[s.Choose(DrawThread, len(ready))]
		s.resume(last)
	}
}

func (s *Scheduler) resume(t *thread) {
	if t.co == nil {
		t.co = s.pool.take()
		t.co.thread = t
	}
	s.running = t
	t.co.resume()
	s.running = nil
	if t.done.Fired() {
		s.pool.idle = append(s.pool.idle, t.co)
		s.threads = slices.DeleteFunc(s.threads, func(other *thread) bool { return other == t })
	}
}

func (t *thread) run() {
	defer t.done.Fire()
	defer t.scheduler.catch()
	t.body()
}

func (s *Scheduler) catch() {
	switch value := recover().(type) {
	case nil, stopSignal:
	case spinSignal:
		s.Failure = &Failure{Spin: true, Message: "loops without ever blocking", Frames: recipeFrames()}
	case *Failure:
		s.Failure = value
	default:
		if !s.stopped {
			s.Failure = Panicked(value)
		}
	}
}

// enter is called on each way from a thread into the engine. It unwinds a thread that has been stopped, or that spins.
func (s *Scheduler) enter() {
	if s.spins < watchedSpins {
		s.watchdog.Enter()
	}
	if s.stopped {
		if s.running == nil {
			s.watchdog.Stray()
		}
		panic(stopSignal{})
	}
	s.spins++
	if s.spins > maxSpins {
		panic(spinSignal{})
	}
}

// thread enters the engine, and returns the running thread.
func (s *Scheduler) thread() *thread {
	s.enter()
	if s.running == nil {
		s.watchdog.Stray()
	}
	return s.running
}

// block suspends the running thread until a signal fires or the limit is reached.
func (s *Scheduler) block(limit recipes.Limit, signals ...recipes.Signal) error {
	t := s.thread()
	t.signals, t.limit = t.signals[:0], limit
	for _, signal := range signals { //nolint:staticcheck // for so few, a loop is far quicker than a copy
		t.signals = append(t.signals, signal)
	}
	if !t.ready() {
		onWatch := t.emitWatches(event.Blocked)
		t.co.yield(struct{}{})
		if s.enter(); onWatch {
			t.emitWatches(event.Unblocked)
		}
	} else if t.why != signalled {
		t.poll()
	}
	t.signals, t.limit = t.signals[:0], recipes.Limit{}
	switch t.why {
	case cancelled:
		return recipes.ErrCancelled
	case timedOut:
		return recipes.ErrTimeout
	default:
		return nil
	}
}

// emitWatches tells of each watch on a node that the thread waits for, and reports whether there is one.
func (t *thread) emitWatches(kind event.Kind) (found bool) {
	for _, signal := range t.signals {
		if w, ok := signal.(*watch); ok && w.setBy != nil {
			t.scheduler.emit(kind, w.setBy)
			found = true
		}
	}
	return found
}

// poll marks the timers of a wait as looked at, when some thread goes on before the next input.
// None of them can fire in between, but the outcome would differ if one had fired earlier.
func (t *thread) poll() {
	for _, signals := range [...][]recipes.Signal{t.signals, {t.limit.Cancel, t.limit.Deadline}} {
		for _, signal := range signals {
			if timer, ok := signal.(*Timer); ok {
				timer.Fired()
			}
		}
	}
}

// Stop ends the client, and unwinds its threads.
func (s *Scheduler) Stop() {
	s.watchdog.Beat()
	s.stopped = true
	for len(s.threads) > 0 {
		if t := s.threads[0]; t.co != nil {
			s.resume(t)
		} else {
			s.threads = s.threads[1:]
		}
	}
}
