package client

import (
	"fmt"
	"iter"
	"slices"

	"github.com/zksim/zksim/recipes"
)

// scheduler runs a process's threads, one at a time.
type scheduler struct {
	pool     *Pool
	watchdog Watchdog
	threads  []*thread
	running  *thread
	// spins counts engine calls since the last input.
	spins   int
	stopped bool
}

// maxSpins is far more than any reaction to one input needs.
const maxSpins = 100_000

type thread struct {
	process *Process
	body    func()
	task    *Task
	co      *coroutine
	done    recipes.Latch
	// A blocked thread wakes when one of signals fires or limit is reached.
	signals []recipes.Signal
	limit   recipes.Limit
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

func (p *Process) spawn(body func(), task *Task) *thread {
	t := &thread{process: p, body: body, task: task}
	p.threads = append(p.threads, t)
	return t
}

func (t *thread) ready() bool { return t.co == nil || anyFired(t.signals) || t.limit.Err() != nil }

func anyFired(signals []recipes.Signal) bool {
	for _, signal := range signals {
		if signal != nil && signal.Fired() {
			return true
		}
	}
	return false
}

func (p *Process) runThreads() {
	defer p.catch() // a recipe's own Signal may panic here, outside its thread
	for p.Failure == nil {
		var buffer [4]*thread
		ready := buffer[:0]
		for _, t := range p.threads {
			if t.ready() {
				ready = append(ready, t)
			}
		}
		if len(ready) == 0 {
			return
		}
		p.resume(ready[p.Choose(DrawThread, len(ready))])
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
	default:
		if !p.stopped {
			p.Failure = &Failure{Message: fmt.Sprintf("panics: %v", value), Frames: recipeFrames()}
		}
	}
}

// enter guards each way into the engine.
func (p *Process) enter() {
	p.watchdog.Enter()
	if p.stopped {
		if p.running == nil {
			p.watchdog.Stray()
		}
		panic(stopSignal{})
	}
	if p.spins++; p.spins > maxSpins {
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
	t.signals, t.limit = append(t.signals[:0], signals...), limit
	for !t.ready() {
		t.co.yield(struct{}{})
		p.enter()
	}
	if anyFired(t.signals) {
		return nil
	}
	return limit.Err()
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

// Pool keeps coroutines between threads, and so their grown stacks. It is for
// one goroutine at a time.
type Pool struct {
	// Watchdog, if set, guards that goroutine.
	Watchdog Watchdog
	idle     []*coroutine
}

type coroutine struct {
	thread *thread
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
}

func (pool *Pool) take() *coroutine {
	if last := len(pool.idle) - 1; last >= 0 {
		co := pool.idle[last]
		pool.idle = pool.idle[:last]
		return co
	}
	co := &coroutine{}
	co.resume, co.stop = iter.Pull(func(yield func(struct{}) bool) {
		co.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			co.thread.run()
			co.thread = nil
		}
	})
	return co
}

// Close ends the idle coroutines.
func (pool *Pool) Close() {
	for _, co := range pool.idle {
		co.stop()
	}
	pool.idle = nil
}
