package zkconn

import (
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
)

// hold is one acquire and its release, as a caller and the loop share them.
type hold struct {
	// token may be read once won is closed, and err once ended is.
	won, lost, ended chan struct{}
	token            int64
	err              error
	// turn is the Lock's, to be given back at the end.
	turn chan struct{}

	// These belong to the loop. giveUp asks the acquire to stop, and leave asks for the release.
	giveUp, leave recipes.Latch
	isWon, isLost bool
}

func newHold(turn chan struct{}) *hold {
	return &hold{won: make(chan struct{}), lost: make(chan struct{}), ended: make(chan struct{}), turn: turn}
}

func (h *hold) lose() {
	if !h.isLost {
		h.isLost = true
		close(h.lost)
	}
}

func (h *hold) end(err error) {
	h.lose()
	h.err = err
	<-h.turn
	close(h.ended)
}

// runner calls a recipe's lock, from inside the recipe's process.
type runner struct {
	process *client.Process
	lease   *lease
	recipe  recipes.Recipe
	path    string
	reader  bool
	// lock was built on handle, and is nil until it is needed.
	lock   recipes.Lock
	handle *client.Handle
}

// run is the whole life of a hold, on one thread.
func (r *runner) run(h *hold, limit recipes.Limit) error {
	if err := r.build(&h.giveUp); err != nil {
		return err
	}
	if err := r.lock.Acquire(limit); err != nil {
		return err
	}
	if fencing, ok := r.lock.(recipes.Fencing); ok {
		h.token = fencing.Token()
	}
	// The connection's loss counts even for a recipe that has no signal of its own.
	ends := []recipes.Signal{&h.leave, r.handle.SessionW()}
	if losable, ok := r.lock.(recipes.Losable); ok {
		ends = append(ends, losable.Lost())
	}
	doubtful := func() bool { return r.handle.State() != zk.StateHasSession || slices.ContainsFunc(ends, fired) }
	if !doubtful() && passed(r.lease.due()) {
		// Nothing renews the lease during a wait, but any write does.
		_, _ = r.handle.Multi(recipes.Op{Kind: recipes.OpCheck, Path: "/", Version: -1})
	}
	if doubtful() || passed(r.lease.end()) {
		h.lose() // before the caller can look
	}
	h.isWon = true
	close(h.won)

	if !h.isLost {
		recipes.Await(r.handle, ends...)
		h.lose()
	}
	recipes.Await(r.handle, &h.leave)
	return r.lock.Release()
}

func fired(signal recipes.Signal) bool { return signal != nil && signal.Fired() }

// build makes sure that there is a lock on a live handle.
func (r *runner) build(giveUp recipes.Signal) error {
	for r.lock == nil || r.handle.Dead() {
		if r.process.Handle().Dead() {
			r.process.Reopen()
		}
		r.lock, r.handle = nil, r.process.Handle()
		if err := r.handle.AwaitSession(recipes.Limit{Cancel: giveUp}); err != nil {
			return err
		}
		if r.handle.Dead() {
			continue
		}
		lock, err := r.newLock()
		if err != nil {
			return err
		}
		r.lock = lock
	}
	return recipes.Limit{Cancel: giveUp}.Err()
}

func (r *runner) newLock() (recipes.Lock, error) {
	lock, err := r.recipe.New(r.handle, r.path)
	both, readable := lock.(recipes.ReadWrite)
	switch {
	case err != nil:
		return nil, err
	case lock == nil:
		return nil, errors.New("the recipe's New returned neither a lock nor an error")
	case !r.reader:
		return lock, nil
	case readable:
		return both.Reader(), nil
	default:
		return nil, ErrNoReadSide
	}
}
