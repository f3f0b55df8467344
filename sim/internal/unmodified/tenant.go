package unmodified

import (
	"context"
	"sync/atomic"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
)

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

// leave closes the client.
func (g *guest) leave() {
	if closeIt := g.built.Close; closeIt != nil {
		g.built.Close, g.leaving = nil, true
		g.left.Store(true)
		g.visit.pace.stir()
		go func() {
			closeIt()
			g.post(func() { g.leaving = false })
		}()
	}
}
