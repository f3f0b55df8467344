package unmodified

import (
	"context"
	"errors"
	"regexp"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/recipes"
)

// Locker is an unmodified lock.
type Locker interface {
	Lock() error
	Unlock() error
}

// The methods that are used if a Locker has them.
type (
	contextLocker interface{ LockContext(context.Context) error }
	losable       interface{ Lost() <-chan struct{} }
)

// Built is what a client is made of.
type Built struct {
	Locker Locker
	// Reader is the read side, and Close frees the client. Either may be nil.
	Reader Locker
	Close  func()
}

// newLock is the New of the recipe that stands for the lock. A client has one Locker, however often it is called.
func newLock(c recipes.Client, _ string) (recipes.Lock, error) {
	g := c.(*client.Handle).Guest().(*guest)
	if g.built.Locker == nil {
		endpoint, err := g.visit.pace.endpoint(g)
		if err != nil {
			return nil, err
		}
		var built Built
		if err := g.call(c, recipes.Limit{}, func(context.Context) (err error) {
			if built, err = g.visit.check.Build(endpoint); err == nil && built.Locker == nil {
				panic("the function that builds the lock returned nil")
			}
			g.post(func() { g.built = built }) // even if the run ends first, it has to be closed
			return err
		}); err != nil {
			g.built = (Built{})
			if errors.Is(err, errors.ErrUnsupported) {
				g.visit.err = err
			}
			return nil, excuseTimeout(err)
		}
	}
	return &lock{guest: g, c: c, locker: g.built.Locker, reader: g.built.Reader}, nil
}

// lock makes a Locker a recipes.Lock.
type lock struct {
	guest          *guest
	c              recipes.Client
	locker, reader Locker
}

// Facets implements workload.Faceted.
func (l *lock) Facets() (facets workload.Facets) {
	if _, ok := l.locker.(losable); ok {
		facets.Losable = l
	}
	if _, ok := l.locker.(recipes.Fencing); ok {
		facets.Fencing = l
	}
	if l.reader != nil {
		facets.ReadWrite = l
	}
	return facets
}

// Token and Lost are calls of their own, made once the hold's session is settled. They
// may ask the servers, and be answered on a later session.
func (l *lock) Token() (token int64) {
	l.ask(func() { token = l.locker.(recipes.Fencing).Token() })
	return token
}

func (l *lock) Lost() recipes.Signal {
	var lost <-chan struct{}
	l.ask(func() { lost = l.locker.(losable).Lost() })
	l.guest.watchLoss(lost)
	return l.guest.loss
}

func (l *lock) ask(f func()) {
	_ = l.guest.call(l.c, recipes.Limit{}, func(context.Context) error {
		f()
		return nil
	})
}

func (l *lock) Reader() recipes.Lock { return &lock{guest: l.guest, c: l.c, locker: l.reader} }

func (l *lock) Acquire(limit recipes.Limit) error {
	g := l.guest
	hadRival, holdsBefore := g.visit.run.Stage.Rivalry(g.host.ID)
	err := g.call(l.c, limit, func(ctx context.Context) error {
		// Lock is what is called when nothing limits the wait, so that both get tried.
		if limited, ok := l.locker.(contextLocker); ok && ctx != g.visit.ctx {
			return limited.LockContext(ctx)
		}
		return l.locker.Lock()
	})
	if g.gaveUp = err != nil; err == nil {
		return nil
	}
	if hasRival, holds := g.visit.run.Stage.Rivalry(g.host.ID); hadRival || hasRival || holds > holdsBefore {
		return gaveUp{err}
	}
	return excuseTimeout(err)
}

func (l *lock) Release() error {
	return excuseTimeout(l.guest.call(l.c, recipes.Limit{}, func(context.Context) error { return l.locker.Unlock() }))
}

// gaveUp is the error of a call that may have had a timeout of its own, which is out of sight.
type gaveUp struct{ error }

func (gaveUp) Is(target error) bool { return target == recipes.ErrTimeout }

var timedOut = regexp.MustCompile(`(?i)time(d )?out|deadline`)

func excuseTimeout(err error) error {
	if err != nil && timedOut.MatchString(err.Error()) {
		return gaveUp{err}
	}
	return err
}
