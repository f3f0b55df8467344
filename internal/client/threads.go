package client

import (
	"slices"

	"github.com/zksim/zksim/recipes"
)

// scheduler runs a process's threads, one at a time.
type scheduler struct {
	pool     *Pool
	watchdog Watchdog
	threads  []*thread
	running  *thread
	// spins counts the engine calls since the last input.
	spins   int
	stopped bool
}

// maxSpins is far more than any reaction to one input needs.
const maxSpins = 100_000

// watchedSpins are those that the watchdog sees. It may walk the stack for each, which would make a spin take seconds.
const watchedSpins = 1000

type thread struct {
	process *Process   `state:"-"`
	body    func()     `state:"-"`
	co      *coroutine `state:"-"`
	// owner is the lock whose code it is running; nil in the workload's own code.
	owner     *Owner
	startedIn *Task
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

func (p *Process) spawn(body func()) *thread {
	t := p.pool.threads.New()
	t.process, t.body, t.signals = p, body, t.fewSignals[:0]
	p.threads = append(p.threads, t)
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

func (p *Process) runThreads() {
	defer p.catch() // a recipe's own Signal may panic here, outside its thread
	var buffer [4]*thread
	var last *thread
	for p.Failure == nil {
		ready := buffer[:0]
		for _, t := range p.threads {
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
		last = ready[p.Choose(DrawThread, len(ready))]
		p.resume(last)
	}
}

func (p *Process) resume(t *thread) {
	if t.co == nil {
		t.co = p.pool.take()
		t.co.thread = t
	}
	p.running = t
	t.co.resume()
	p.running = nil
	if t.done.Fired() {
		p.pool.idle = append(p.pool.idle, t.co)
		p.threads = slices.DeleteFunc(p.threads, func(other *thread) bool { return other == t })
	}
}

func (t *thread) run() {
	defer t.done.Fire()
	defer t.process.catch()
	t.body()
}

func (p *Process) catch() {
	switch value := recover().(type) {
	case nil, stopSignal:
	case spinSignal:
		p.Failure = &Failure{Spin: true, Message: "loops without ever blocking", Frames: recipeFrames()}
	case *Failure:
		p.Failure = value
	default:
		if !p.stopped {
			p.Failure = Panicked(value)
		}
	}
}

// enter guards each way into the engine.
func (p *Process) enter() {
	if p.spins < watchedSpins {
		p.watchdog.Enter()
	}
	if p.stopped {
		if p.running == nil {
			p.watchdog.Stray()
		}
		panic(stopSignal{})
	}
	p.spins++
	if p.spins > maxSpins {
		panic(spinSignal{})
	}
}

// thread enters the engine, and returns the running thread.
func (p *Process) thread() *thread {
	p.enter()
	if p.running == nil {
		p.watchdog.Stray()
	}
	return p.running
}

// block suspends the running thread until a signal fires or the limit is reached.
func (p *Process) block(limit recipes.Limit, signals ...recipes.Signal) error {
	t := p.thread()
	t.signals, t.limit = t.signals[:0], limit
	for _, signal := range signals { //nolint:staticcheck // for so few, a loop is far quicker than a copy
		t.signals = append(t.signals, signal)
	}
	if !t.ready() {
		t.co.yield(struct{}{})
		p.enter()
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

// poll counts a wait as a look at its timers, when some thread goes on before the next
// input. None can fire in between, but things would have gone otherwise if one had before.
func (t *thread) poll() {
	for _, signals := range [...][]recipes.Signal{t.signals, {t.limit.Cancel, t.limit.Deadline}} {
		for _, signal := range signals {
			if timer, ok := signal.(*Timer); ok {
				timer.Fired()
			}
		}
	}
}

// Stop ends the process, and unwinds its threads.
func (p *Process) Stop() {
	p.watchdog.Beat()
	p.stopped = true
	for len(p.threads) > 0 {
		if t := p.threads[0]; t.co != nil {
			p.resume(t)
		} else {
			p.threads = p.threads[1:]
		}
	}
}
