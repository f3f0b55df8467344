package zkconn

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

var (
	// ErrNotHeld is the error of an Unlock without a hold.
	ErrNotHeld = errors.New("zkconn: the lock is not held")
	// ErrNoReadSide is the error of acquiring a read lock whose recipe is not a recipes.ReadWrite.
	ErrNoReadSide = errors.New("zkconn: the recipe has no read side")
	// ErrBroken is wrapped by every error of a Lock whose recipe has panicked, or
	// looped without blocking. Its nodes stay until the session ends.
	ErrBroken = errors.New("zkconn: the recipe is broken")
)

// Lock is one contender for a lock. It is safe for concurrent use and, like a
// sync.Mutex, never re-entrant, whatever its recipe allows: goroutines that share
// it take turns, and any of them may unlock it. It needs no closing.
type Lock struct {
	c *Client
	// turn is full from the start of an acquire to the end of its release or clean-up.
	turn chan struct{}
	held atomic.Pointer[hold]
	// host and runner belong to the loop.
	host   *host
	runner runner
}

// NewLock returns a contender for the lock at path, or for the write side of a
// read-write lock. It makes no call: the first acquire builds the recipe's lock.
func (c *Client) NewLock(recipe recipes.Recipe, path string) (*Lock, error) {
	return c.newLock(runner{recipe: recipe, path: path})
}

// NewReadLock is NewLock for the read side of a recipes.ReadWrite lock.
// Goroutines that are to read at the same time need one each.
func (c *Client) NewReadLock(recipe recipes.Recipe, path string) (*Lock, error) {
	return c.newLock(runner{recipe: recipe, path: path, reader: true})
}

func (c *Client) newLock(r runner) (*Lock, error) {
	profile := client.ProfileOf(r.recipe.Profile)
	switch {
	case c.unusable != nil:
		return nil, c.unusable
	case r.recipe.New == nil:
		return nil, fmt.Errorf("zkconn: recipe %q has no New", r.recipe.Name)
	case profile == nil:
		return nil, fmt.Errorf("zkconn: recipe %q has the unknown profile %q", r.recipe.Name, r.recipe.Profile)
	case r.path == "/" || !znode.ValidPath(r.path, false):
		return nil, fmt.Errorf("zkconn: a lock cannot be at %q: %w", r.path, zk.ErrInvalidPath)
	}
	h := newHost(c, *profile)
	r.process, r.lease = h.process, &c.lease
	return &Lock{c: c, turn: make(chan struct{}, 1), host: h, runner: r}, nil
}

// Lock blocks until the lock is held, or the recipe fails.
func (l *Lock) Lock() error { return l.LockContext(context.Background()) }

// LockContext is Lock, but returns ctx.Err() as soon as ctx ends. The recipe then
// cleans up in the background, and a lock that it wins all the same is released.
// Once the lock is held, ctx no longer matters.
func (l *Lock) LockContext(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case <-l.c.done:
		return l.c.cause
	default:
	}
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-l.c.done:
		return l.c.cause
	}

	h := newHold(l.turn)
	limit := limitFor(ctx, &l.runner.recipe, &h.giveUp)
	l.c.inbox.Post(func() { l.begin(h, limit) })
	select {
	case <-h.won:
		l.held.Store(h)
		return nil
	case <-h.ended:
		return h.err
	case <-ctx.Done():
		l.signal(&h.giveUp, &h.leave)
		return ctx.Err()
	case <-l.c.done:
		return l.c.cause
	}
}

// limitFor turns a context into a deadline or a cancellation, whichever the recipe supports, as the simulator's workloads do.
func limitFor(ctx context.Context, recipe *recipes.Recipe, giveUp recipes.Signal) recipes.Limit {
	_, hasDeadline := ctx.Deadline()
	switch {
	case ctx.Done() == nil:
		return recipes.Limit{}
	case recipe.Timed && (hasDeadline || !recipe.Cancellable):
		return recipes.Limit{Deadline: giveUp}
	case recipe.Cancellable:
		return recipes.Limit{Cancel: giveUp}
	default:
		return recipes.Limit{}
	}
}

// begin starts the thread of a hold. It runs in the loop.
func (l *Lock) begin(h *hold, limit recipes.Limit) {
	host := l.host
	if host.err != nil {
		h.end(host.err)
		return
	}
	host.hold = h
	host.activate()
	l.c.refresh()
	host.catchUp()
	host.process.Spawn(func() { host.finish(l.runner.run(h, limit)) })
	host.process.Wake()
}

// signal has the loop fire latches of a hold.
func (l *Lock) signal(latches ...*recipes.Latch) {
	l.c.inbox.Post(func() {
		for _, latch := range latches {
			latch.Fire()
		}
		l.host.process.Wake()
	})
}

// Unlock ends the hold, even if it returns an error, and must follow every
// successful Lock, even one that has been lost.
func (l *Lock) Unlock() error {
	h := l.held.Swap(nil)
	if h == nil {
		return ErrNotHeld
	}
	l.signal(&h.leave)
	<-h.ended
	return h.err
}

// Lost returns a channel that closes once the current hold cannot be relied on:
// the connection or the session is in doubt, the recipe signals loss or panics, the Client is
// closed, or Unlock is called. Without a hold it is closed already.
func (l *Lock) Lost() <-chan struct{} {
	if h := l.held.Load(); h != nil {
		return h.lost
	}
	closed := make(chan struct{})
	close(closed)
	return closed
}

// Token is the current hold's fencing token. It is 0 without a hold, or if the
// recipe is not a recipes.Fencing.
func (l *Lock) Token() int64 {
	if h := l.held.Load(); h != nil {
		return h.token
	}
	return 0
}
