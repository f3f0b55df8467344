package workload

import (
	"errors"
	"slices"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// actor is one thread of a client, with its own handle on the lock.
type actor struct {
	*Part  `state:"-"`
	p      *client.Process `state:"-"`
	thread int
	// lock was built on handle, and is nil until it is needed.
	lock   recipes.Lock
	handle *client.Handle
	owner  *client.Owner
	// grips have yet to be released.
	grips    []*grip
	fewGrips [3]*grip `state:"-"`
	// marked is room for the latest mark.
	marked Mark `state:"-"`
	// registry is the state of the workloads of that name.
	registry *registry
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
	a.marked = m
	a.marked.Thread = a.thread
	a.World.Mark(&a.marked)
}

func (a *actor) linger(kind client.TimerKind) { a.p.Await(a.p.Linger(kind, 0)) }

// connect returns a handle that has a session, in place of a dead one if need be.
func (a *actor) connect() *client.Handle {
	for {
		if a.p.Handle().Dead() {
			a.p.Reopen()
		}
		if h := a.p.Handle(); h.AwaitSession(recipes.Limit{}) == nil && !h.Dead() {
			return h
		}
	}
}

// build makes sure that there is a lock on a live handle.
func (a *actor) build() {
	for a.lock == nil || a.handle.Dead() {
		a.lock, a.handle = nil, a.connect()
		a.owner = &client.Owner{}
		a.p.EnterRecipe(a.owner)
		lock, err := a.Recipe.New(a.handle, LockPath)
		a.p.LeaveRecipe()
		if err != nil {
			a.mark(Mark{Kind: Failed, Text: "fails to build its lock", Err: err.Error(), Limited: errors.Is(err, recipes.ErrTimeout)})
			a.linger(client.Backoff)
			continue
		}
		if lock == nil {
			panic("the recipe's New returned neither a lock nor an error")
		}
		vet(lock)
		a.lock = lock
	}
}

// side is the lock to call for a mode.
func (a *actor) side(mode history.Mode) recipes.Lock {
	if rw := facetsOf(a.lock).ReadWrite; rw != nil && mode == history.Shared {
		reader := rw.Reader()
		vet(reader)
		return reader
	}
	return a.lock
}

// patience is how a thread limits an acquire.
type patience struct {
	timed, cancelled bool
	// length is the timeout; the engine chooses if it is zero.
	length time.Duration
}

var blocking = patience{}

// choosePatience picks among the ways that the recipe honours.
func (a *actor) choosePatience() patience {
	ways := append(make([]patience, 0, 3), blocking)
	if a.Recipe.Timed && !a.p.Quiet.Fired() {
		ways = append(ways, patience{timed: true})
	}
	if a.Recipe.Cancellable && !a.p.Quiet.Fired() {
		ways = append(ways, patience{cancelled: true})
	}
	return ways[a.p.Choose(client.DrawLimit, len(ways))]
}

// FutileHolds is how often a thread may find, once the faults are over, that its lock is lost as soon as it has it.
const FutileHolds = 10

// acquire takes the lock, and tries again after each error. It returns nil
// only when its patience runs out, or the lock has proved futile.
func (a *actor) acquire(mode history.Mode, patience patience) *grip {
	for futile := 0; futile < FutileHolds; a.linger(client.Backoff) {
		a.build()
		g, limited := a.attempt(mode, patience, nil)
		switch {
		case g != nil && a.p.Quiet.Fired() && g.lost != nil && g.lost.Fired():
			// Such a hold conflicts with nothing, so a lock that gave no other kind would pass.
			a.stillHolds(g)
			a.release(g)
			futile++
		case g != nil || limited:
			return g
		}
	}
	a.mark(Mark{Kind: Futile})
	return nil
}

// attempt calls Acquire once. With outer, it is a re-entry of that grip.
func (a *actor) attempt(mode history.Mode, patience patience, outer *grip) (g *grip, limited bool) {
	var limit recipes.Limit
	var timer *client.Timer
	if (patience.timed || patience.cancelled) && !a.p.Quiet.Fired() {
		timer = a.p.Linger(client.Patience, patience.length)
		defer timer.Stop()
		if patience.timed {
			limit.Deadline = timer
		} else {
			limit.Cancel = timer
		}
	}

	g = &grip{lock: a.side(mode), mode: mode, reentry: outer != nil}
	g.task = a.p.BeginTask(a.owner, g.lock, limit).ID
	a.mark(g.mark(Acquiring))
	err := client.CallAcquire(g.lock, limit)
	g.session = a.p.EndTask()
	if err != nil {
		limited = timer != nil && timer.Over()
		failed := g.mark(AcquireFailed)
		failed.Err, failed.Limited = err.Error(), limited || a.timedOut(g, err)
		a.mark(failed)
		return nil, limited
	}

	if outer != nil {
		g.session = outer.session
	}
	facets := facetsOf(g.lock)
	if facets.Fencing != nil {
		g.token, g.hasToken = facets.Fencing.Token(), true
	}
	if facets.Losable != nil {
		if g.lost = facets.Losable.Lost(); g.lost == nil {
			g.lost = &recipes.Latch{}
		}
	}
	a.grips = append(a.grips, g)
	a.mark(g.mark(Acquired))
	return g, false
}

// timedOut reports whether a timeout of the lock's own may account for an error.
func (a *actor) timedOut(g *grip, err error) bool {
	return errors.Is(err, recipes.ErrTimeout) || a.p.Alarmed(g.task)
}

func (g *grip) mark(kind MarkKind) Mark {
	return Mark{
		Kind: kind, Mode: g.mode, Reentry: g.reentry, Task: g.task, Session: g.session,
		Token: g.token, HasToken: g.hasToken, Losable: g.lost != nil,
	}
}

// work keeps the lock for a while, and reports false if it was lost meanwhile.
// The engine chooses the length if it is zero.
func (a *actor) work(g *grip, length time.Duration) bool {
	if !g.told {
		a.awaitLoss(g, a.p.Linger(client.Work, length))
	}
	return a.stillHolds(g)
}

func (a *actor) awaitLoss(g *grip, timer *client.Timer) {
	recipes.Await(a.handle, timer, g.lost)
	timer.Stop()
}

// stillHolds is false once the lost signal has fired. If the client knows that
// the session is over, the signal has one session timeout in which to do so.
func (a *actor) stillHolds(g *grip) bool {
	if g.lost == nil || g.told {
		return !g.told
	}
	if h := a.handle; !g.lost.Fired() && (h.Forsaken(g.session) || g.session == 0) {
		a.awaitLoss(g, a.p.Linger(client.Grace, h.Timeout()))
		if !g.lost.Fired() {
			a.mark(g.mark(Silent))
		}
	}
	if g.lost.Fired() {
		g.told = true
		lost := g.mark(Lost)
		lost.Limited = a.p.Alarmed(g.task) // a lease has run out
		a.mark(lost)
	}
	return !g.told
}

// release calls Release once. After an error the thread goes on, as programs do.
func (a *actor) release(g *grip) {
	a.mark(g.mark(Releasing))
	done := g.mark(Released)
	a.grips = slices.DeleteFunc(a.grips, func(other *grip) bool { return other == g })
	a.p.EnterRecipe(a.owner)
	err := client.CallRelease(g.lock)
	a.p.LeaveRecipe()
	if err != nil {
		done.Kind, done.Err, done.Limited = ReleaseFailed, err.Error(), a.timedOut(g, err)
	}
	a.mark(done)
}
