package client

import (
	"cmp"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/recipes"
)

// Process is one client: its threads, and its library above the connection.
type Process struct {
	Profile *Profile
	// Guest is set if the lock keeps its own connections.
	Guest Guest
	// Quiet fires when the faults are over.
	Quiet recipes.Latch
	// Failure is set once a thread has panicked or spun. Nothing runs after that.
	Failure *Failure
	// Looks is what the recipe has looked at, and OnCheckpoint hears its checkpoints.
	Looks        Looks
	OnCheckpoint func(Checkpoint)

	id     int
	host   Host
	main   func()
	handle *Handle
	calls  []*Call  // unanswered
	timers []*Timer // pending
	// lastCall, lastTimer and lastTask number those things.
	lastCall, lastTimer, lastTask int
	// alarmedTask is the last task that had begun when a timer from After fired.
	alarmedTask int
	// sessionsEnded counts the sessions that this client knows to be over.
	sessionsEnded int
	scheduler
	// few is room for the lists above while they are short.
	few struct {
		calls   [2]*Call
		timers  [2]*Timer
		threads [2]*thread
	}
}

// NewProcess returns client number id, which will run main when fed Start.
func NewProcess(id int, profile *Profile, host Host, pool *Pool, main func()) *Process {
	threads := scheduler{pool: pool, watchdog: cmp.Or[Watchdog](pool.Watchdog, noWatchdog{})}
	// It is not pooled, so that a recipe that keeps its Client beyond a run finds it stopped.
	p := &Process{id: id, Profile: profile, host: host, main: main, scheduler: threads}
	p.calls, p.timers, p.threads = p.few.calls[:0], p.few.timers[:0], p.few.threads[:0]
	return p
}

// Expects is false for an input that has become moot, such as a stopped timer's.
func (p *Process) Expects(in *Input) bool {
	switch in.Kind {
	case Replied:
		return p.Call(in.ID) != nil
	case TimerFired:
		return slices.ContainsFunc(p.timers, func(t *Timer) bool { return t.ID == in.ID })
	default:
		return true
	}
}

// Feed applies an input that the process expects, and runs the threads until all of them block.
func (p *Process) Feed(in *Input) {
	p.watchdog.Beat()
	p.spins = 0
	switch in.Kind {
	case Start:
		p.Reopen()
		p.spawn(p.main)
	case Replied:
		p.finish(p.Call(in.ID), in.Reply, in.Err, in.Session)
	case Notified:
		p.handle.notify(in.Event)
	case Connected:
		p.handle.connected(in.Session, in.Timeout)
	case Disconnected:
		p.handle.disconnected()
	case Expired:
		p.handle.expired()
	case TimerFired:
		timer := p.takeTimer(in.ID)
		timer.fired = true
		if timer.alarm {
			p.alarmedTask = p.lastTask
		}
		if timer.then != nil {
			timer.then()
		}
	case Quiet:
		p.Quiet.Fire()
		p.timers = slices.DeleteFunc(p.timers, func(t *Timer) bool { return t.Kind == Patience })
	}
	p.runThreads()
}

// Spawn adds a thread from outside the process. It starts at the next Feed or Wake.
func (p *Process) Spawn(body func()) { p.spawn(body) }

// Wake runs the threads after a Spawn, or after the host has fired a signal of its own.
func (p *Process) Wake() {
	p.spins = 0
	p.runThreads()
}

// Threads counts the threads that have not returned.
func (p *Process) Threads() int { return len(p.threads) }

// Handle is the current client handle.
func (p *Process) Handle() *Handle { return p.handle }

// Reopen replaces the handle, as a program must once a Java handle has died.
func (p *Process) Reopen() {
	p.handle = newHandle(p)
	p.host.Open()
}

// Call returns the unanswered call with that number, or nil.
func (p *Process) Call(id int) *Call {
	for _, call := range p.calls {
		if call.Caller.Call == id {
			return call
		}
	}
	return nil
}

// Calls are the unanswered calls, oldest first.
func (p *Process) Calls() []*Call { return p.calls }

// Timers are the pending timers, oldest first.
func (p *Process) Timers() []*Timer { return p.timers }

// Idle reports whether only a watch or a session event could wake the process,
// apart from any timers that a guest has.
func (p *Process) Idle() bool { return p.stopped || len(p.calls) == 0 && len(p.timers) == 0 }

// Linger starts a workload's timer. The engine chooses the length if it is zero.
func (p *Process) Linger(kind TimerKind, length time.Duration) *Timer {
	return p.startTimer(kind, length)
}

// Choose draws one of the workload's n options.
func (p *Process) Choose(kind DrawKind, n int) int {
	if n < 2 {
		return 0
	}
	return int(p.host.Draw(kind, int64(n)))
}

func (p *Process) startTimer(kind TimerKind, d time.Duration) *Timer {
	p.enter()
	p.lastTimer++
	timer := p.pool.timers.New()
	timer.ID, timer.Kind, timer.Duration, timer.process = p.lastTimer, kind, d, p
	p.timers = append(p.timers, timer)
	p.host.SetTimer(timer)
	return timer
}

func (p *Process) takeTimer(id int) *Timer {
	for i, timer := range p.timers {
		if timer.ID == id {
			p.timers = slab.Without(p.timers, i)
			return timer
		}
	}
	return nil
}
