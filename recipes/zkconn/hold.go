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
	isLost        bool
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

// driver calls a recipe's lock, from inside the recipe's process.
type driver struct {
	process *client.Process
	recipe  recipes.Recipe
	path    string
	reader  bool
	// lock was built on handle, and is nil until it is needed.
	lock   recipes.Lock
	handle *client.Handle
}

// run is the whole life of a hold, on one thread.
func (d *driver) run(h *hold, limit recipes.Limit) error {
	if err := d.build(&h.giveUp); err != nil {
		return err
	}
	if err := d.lock.Acquire(limit); err != nil {
		return err
	}
	if fencing, ok := d.lock.(recipes.Fencing); ok {
		h.token = fencing.Token()
	}
	// The connection's loss counts even for a recipe that has no signal of its own.
	ends := []recipes.Signal{&h.leave, d.handle.SessionW()}
	if losable, ok := d.lock.(recipes.Losable); ok {
		ends = append(ends, losable.Lost())
	}
	if d.handle.State() != zk.StateHasSession || slices.ContainsFunc(ends, fired) {
		h.lose() // before the caller can look
	}
	close(h.won)

	if !h.isLost {
		recipes.Await(d.handle, ends...)
		h.lose()
	}
	recipes.Await(d.handle, &h.leave)
	return d.lock.Release()
}

func fired(signal recipes.Signal) bool { return signal != nil && signal.Fired() }

// build makes sure that there is a lock on a live handle.
func (d *driver) build(giveUp recipes.Signal) error {
	for d.lock == nil || d.handle.Dead() {
		if d.process.Handle().Dead() {
			d.process.Reopen()
		}
		d.lock, d.handle = nil, d.process.Handle()
		if err := d.handle.AwaitSession(recipes.Limit{Cancel: giveUp}); err != nil {
			return err
		}
		if d.handle.Dead() {
			continue
		}
		lock, err := d.newLock()
		if err != nil {
			return err
		}
		d.lock = lock
	}
	return recipes.Limit{Cancel: giveUp}.Err()
}

func (d *driver) newLock() (recipes.Lock, error) {
	lock, err := d.recipe.New(d.handle, d.path)
	both, readable := lock.(recipes.ReadWrite)
	switch {
	case err != nil:
		return nil, err
	case lock == nil:
		return nil, errors.New("the recipe's New returned neither a lock nor an error")
	case !d.reader:
		return lock, nil
	case readable:
		return both.Reader(), nil
	default:
		return nil, ErrNoReadSide
	}
}
