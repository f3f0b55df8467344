package workload

import (
	"errors"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/znode"
	"github.com/zksim/zksim/recipes"
)

// actor is one thread of a client, with its own handle on the lock.
type actor struct {
	*Part
	p      *client.Process
	thread int
	// lock was built on handle, and is nil until it is needed.
	lock   recipes.Lock
	handle *client.Handle
}

// grip is a successful acquire, to be released.
type grip struct {
	lock    recipes.Lock
	mode    history.Mode
	task    int
	session znode.SessionID
	reentry bool
	// lost is the lock's lost signal, if it has one; told is set once it has been marked.
	lost     recipes.Signal
	told     bool
	token    int64
	hasToken bool
}

func (a *actor) mark(m Mark) {
	m.Thread = a.thread
	a.World.Mark(m)
}

func (a *actor) linger(kind client.TimerKind) { a.p.Await(a.p.Linger(kind)) }

// build makes sure that there is a lock on a live handle.
func (a *actor) build() {
	for a.lock == nil || a.handle.Dead() {
		if a.p.Handle().Dead() {
			a.p.Reopen()
		}
		a.lock, a.handle = nil, a.p.Handle()
		if a.handle.AwaitSession(recipes.Limit{}) != nil || a.handle.Dead() {
			continue
		}
		lock, err := a.Recipe.New(a.handle, LockPath)
		if err != nil {
			a.mark(Mark{Kind: BuildFailed, Err: err.Error()})
			a.linger(client.Backoff)
			continue
		}
		if lock == nil {
			panic("the recipe's New returned neither a lock nor an error")
		}
		a.lock = lock
	}
}

// side is the lock to call for a mode.
func (a *actor) side(mode history.Mode) recipes.Lock {
	if rw, ok := a.lock.(recipes.ReadWrite); ok && mode == history.Shared {
		return rw.Reader()
	}
	return a.lock
}

// patience is how a thread limits an acquire.
type patience uint8

const (
	blocking patience = iota
	timed
	cancelled
)

// choosePatience picks among the ways that the recipe honours.
func (a *actor) choosePatience() patience {
	ways := append(make([]patience, 0, 3), blocking)
	if a.Recipe.Timed && !a.p.Quiet.Fired() {
		ways = append(ways, timed)
	}
	if a.Recipe.Cancellable && !a.p.Quiet.Fired() {
		ways = append(ways, cancelled)
	}
	return ways[a.p.Choose(client.DrawLimit, len(ways))]
}

// acquire takes the lock, and tries again after each error. It returns nil
// only when its patience runs out.
func (a *actor) acquire(mode history.Mode, patience patience) *grip {
	for {
		a.build()
		g, limited := a.attempt(mode, patience, nil)
		if g != nil || limited {
			return g
		}
		a.linger(client.Backoff)
	}
}

// attempt calls Acquire once. With outer, it is a re-entry of that grip.
func (a *actor) attempt(mode history.Mode, patience patience, outer *grip) (g *grip, limited bool) {
	var limit recipes.Limit
	if patience != blocking && !a.p.Quiet.Fired() {
		timer := a.p.Linger(client.Patience)
		defer timer.Stop()
		if patience == timed {
			limit.Deadline = timer
		} else {
			limit.Cancel = timer
		}
	}

	g = &grip{lock: a.side(mode), mode: mode, reentry: outer != nil, task: a.p.BeginTask().ID}
	a.mark(g.mark(Acquiring))
	err := g.lock.Acquire(limit)
	g.session = a.p.EndTask()
	if err != nil {
		limited = limit.Err() != nil
		failed := g.mark(AcquireFailed)
		failed.Err, failed.Limited = err.Error(), limited || errors.Is(err, recipes.ErrTimeout)
		a.mark(failed)
		return nil, limited
	}

	if outer != nil {
		g.session = outer.session
	}
	if fencing, ok := g.lock.(recipes.Fencing); ok {
		g.token, g.hasToken = fencing.Token(), true
	}
	if losable, ok := g.lock.(recipes.Losable); ok {
		g.lost = losable.Lost()
	}
	a.mark(g.mark(Acquired))
	return g, false
}

func (g *grip) mark(kind MarkKind) Mark {
	return Mark{
		Kind: kind, Mode: g.mode, Reentry: g.reentry, Task: g.task, Session: g.session,
		Token: g.token, HasToken: g.hasToken,
	}
}

// work keeps the lock for a while, and reports false if it was lost meanwhile.
func (a *actor) work(g *grip) bool {
	if !g.told {
		timer := a.p.Linger(client.Work)
		recipes.Await(a.handle, timer, g.lost)
		timer.Stop()
	}
	return a.stillHolds(g)
}

func (a *actor) stillHolds(g *grip) bool {
	if !g.told && g.lost != nil && g.lost.Fired() {
		g.told = true
		a.mark(g.mark(Lost))
	}
	return !g.told
}

// release calls Release once. After an error the thread goes on, as programs do.
func (a *actor) release(g *grip) {
	a.mark(g.mark(Releasing))
	done := g.mark(Released)
	if err := g.lock.Release(); err != nil {
		done.Kind, done.Err = ReleaseFailed, err.Error()
	}
	a.mark(done)
}
