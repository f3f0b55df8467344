package guest

import (
	"context"
	"errors"
	"regexp"
	"sync/atomic"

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

// tenant is the unmodified code on a guest.
type tenant struct {
	built Built
	// jobs all go to one goroutine, since a lock may care which one calls it.
	jobs chan func()
	// left is set once built.Close has been called, and leaving until that returns.
	left    atomic.Bool
	leaving bool
	// busy is set while a goroutine is in that code on the workload's behalf, and
	// gaveUp if the last acquire failed, so that it may still be at work.
	busy, gaveUp bool
	// cancel gives up the acquire that has a limit.
	cancel context.CancelFunc
	// loss is the lost signal of the current hold, if there is one.
	loss *loss
}

func (t *tenant) work() {
	for job := range t.jobs {
		job()
	}
}

// call runs f on the tenant's goroutine, and blocks the workload's thread until it
// returns. When the limit is reached it cancels f's context, and waits on.
func (g *guest) call(c recipes.Client, limit recipes.Limit, f func(context.Context) error) (err error) {
	ctx := g.visit.ctx
	if limit.Deadline != nil || limit.Cancel != nil {
		// A lock may tie its hold to the context, so only the limit and the end of the run cancel it.
		ctx, g.cancel = context.WithCancel(ctx)
	}
	var done recipes.Latch
	var failure *client.Failure
	g.busy = true
	g.visit.pace.stir()
	g.jobs <- func() {
		returned := false
		defer func() {
			if !returned {
				failure = client.Panicked(recover())
			}
			g.post(func() {
				g.busy = false
				done.Fire()
				g.visit.wakeLosers()
				g.host.Wake()
			})
		}()
		err, returned = f(ctx), true
	}
	if c.Wait(limit, &done) != nil {
		g.visit.pace.stir()
		g.cancel()
		recipes.Await(c, &done)
	}
	if failure != nil {
		panic(failure)
	}
	return err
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
			return nil, err
		}
	}
	return &lock{guest: g, c: c, locker: g.built.Locker, reader: g.built.Reader}, nil
}

// lock makes a Locker a recipes.Lock.
type lock struct {
	guest          *guest
	c              recipes.Client
	locker, reader Locker
	token          int64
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

func (l *lock) Token() int64         { return l.token }
func (l *lock) Lost() recipes.Signal { return l.guest.loss }
func (l *lock) Reader() recipes.Lock { return &lock{guest: l.guest, c: l.c, locker: l.reader} }

func (l *lock) Acquire(limit recipes.Limit) error {
	g := l.guest
	var token int64
	var lost <-chan struct{}
	hadRival, holdsBefore := g.visit.run.Stage.Rivalry(g.host.ID)
	err := g.call(l.c, limit, func(ctx context.Context) (err error) {
		// Lock is what is called when nothing limits the wait, so that both get tried.
		if limited, ok := l.locker.(contextLocker); ok && ctx != g.visit.ctx {
			err = limited.LockContext(ctx)
		} else {
			err = l.locker.Lock()
		}
		if fencing, ok := l.locker.(recipes.Fencing); ok && err == nil {
			token = fencing.Token()
		}
		if losable, ok := l.locker.(losable); ok && err == nil {
			lost = losable.Lost()
		}
		return err
	})
	g.gaveUp = err != nil
	if err == nil {
		l.token = token
		g.watchLoss(lost)
		return nil
	}
	if hasRival, holds := g.visit.run.Stage.Rivalry(g.host.ID); hadRival || hasRival || holds > holdsBefore || timedOut.MatchString(err.Error()) {
		return gaveUp{err}
	}
	return err
}

// gaveUp is the error of an acquire that may have had a timeout of its own, which is out of sight.
type gaveUp struct{ error }

func (gaveUp) Is(target error) bool { return target == recipes.ErrTimeout }

var timedOut = regexp.MustCompile(`(?i)time(d )?out|deadline`)

func (l *lock) Release() error {
	return l.guest.call(l.c, recipes.Limit{}, func(context.Context) error { return l.locker.Unlock() })
}

// loss is a recipes.Signal made of a channel that is closed, or sent on.
type loss struct {
	channel <-chan struct{}
	fired   bool
	// dismiss ends the goroutine that waits on the channel.
	dismiss context.CancelFunc
}

func (l *loss) Fired() bool {
	select {
	case <-l.channel:
		l.fired = true
	default:
	}
	return l.fired
}

func (g *guest) watchLoss(channel <-chan struct{}) {
	if old := g.loss; old != nil && old.channel == channel && !old.Fired() {
		return
	} else if old != nil && !g.visit.check.Recipe.Reentrant {
		old.dismiss()
	}
	ctx, dismiss := context.WithCancel(g.visit.ctx)
	l := &loss{channel: channel, dismiss: dismiss}
	g.loss = l
	if channel == nil {
		return
	}
	g.visit.pace.stir()
	go func() {
		select {
		case <-channel:
			g.post(func() {
				l.fired = true
				g.host.Wake()
			})
		case <-ctx.Done():
		}
	}()
}

// wakeLosers ends the holds whose signals have fired, before another can begin.
func (v *visit) wakeLosers() {
	for _, g := range v.guests {
		if g.loss != nil && !g.loss.fired && !g.host.Node.Clock.Frozen() && g.loss.Fired() {
			g.host.Wake()
		}
	}
}
