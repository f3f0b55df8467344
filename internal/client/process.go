package client

import (
	"slices"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// Process is the Client of a recipe: its threads, and the part of its library that lies above the connection.
type Process struct {
	Scheduler
	Profile *Profile
	// Name is what the recipe is told that its client is called.
	Name string
	// Looks is what the recipe has looked at, and OnCheckpoint hears its checkpoints, with the results of Checkpoint.
	Looks        Looks
	OnCheckpoint func(Checkpoint, bool)

	host     Host
	handle   *Handle
	calls    []*Call // unanswered
	fewCalls [2]*Call
	// sessionsEnded counts the sessions that this client knows to be over.
	sessionsEnded int
}

// NewProcess returns client number id, which will run main when fed Start.
func NewProcess(id int, profile *Profile, host Host, pool *Pool, main func()) *Process {
	// It is not pooled, so that a recipe that keeps its Client beyond a run finds it stopped.
	p := &Process{Profile: profile, host: host}
	p.Init(id, host, pool, main)
	p.calls = p.fewCalls[:0]
	return p
}

// Expects is false for an input that no longer matters, such as the reply to a call that has already failed.
func (p *Process) Expects(in *Input) bool {
	if in.Kind == Replied {
		return p.Call(in.ID) != nil
	}
	return p.Scheduler.Expects(in)
}

// Feed applies an input that the process expects, and runs the threads until all of them block.
func (p *Process) Feed(in *Input) {
	p.spins = 0
	switch in.Kind {
	case Start:
		p.Reopen()
	case Replied:
		p.finish(p.Call(in.ID), in.Reply, in.Err)
	case Notified:
		p.handle.notify(in.Event, in.Late)
	case Connected:
		p.handle.connected(in.Session, in.Timeout)
	case Disconnected:
		p.handle.disconnected()
	case Expired:
		p.handle.expired()
	default:
	}
	p.apply(in)
	p.runThreads()
}

// CanBeLate reports whether an event that came now could be overtaken by a reply, on its way to a watcher.
func (p *Process) CanBeLate(event znode.Event) bool {
	h := p.handle
	return p.Profile.EventThread && len(p.calls) > 0 && h.dispatch == nil &&
		slices.ContainsFunc(h.watchers, func(w watcher) bool { return w.Hears(event) })
}

// Handle is the current client handle.
func (p *Process) Handle() *Handle { return p.handle }

// Reopen replaces the handle, as a program must once a Java handle has died.
func (p *Process) Reopen() {
	p.handle = newHandle(p)
	p.host.Open()
}

// Connect implements Client. It replaces a handle that is dead.
func (p *Process) Connect() LibraryHandle {
	for {
		if p.Dead() {
			p.Reopen()
		}
		if h := p.handle; h.AwaitSession(recipes.Limit{}) == nil && !h.dead {
			return h
		}
	}
}

// Dead implements Client.
func (p *Process) Dead() bool { return p.handle.dead }

// Idle implements Client. Only a watch or a session event can wake a process that is idle.
func (p *Process) Idle() bool { return p.stopped || len(p.calls) == 0 && len(p.timers) == 0 }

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
