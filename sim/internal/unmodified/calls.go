package unmodified

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim/internal/loop"
)

// lockCalls is how the workload calls the lock, whose code needs a real goroutine.
type lockCalls struct {
	built Built
	// jobs all go to one goroutine, since a lock may care which one calls it.
	jobs chan func()
	// left is set once built.Close has been called, and leaving until that returns.
	left    atomic.Bool
	leaving bool
	// busy is set while a goroutine is in that code on the workload's behalf.
	busy bool
	// lastAcquire is the ID of the last acquire if it may still be making calls, as one that has failed or a candidate's may.
	lastAcquire int
	// cancel gives up the acquire that has a limit.
	cancel context.CancelFunc
	// loss is the lost signal of the current hold, if there is one.
	loss *loss
	// flag is the latest that has been polled, or nil, and pollTimer asks for its next poll.
	flag      *flag
	pollTimer loop.Timer
	traffic
}

func (l *lockCalls) work() {
	for job := range l.jobs {
		job()
	}
}

// call runs f on the lock's goroutine, and blocks the workload's thread until it
// returns. When the limit is reached it cancels f's context, and waits on.
func (c *goClient) call(limit recipes.Limit, f func(context.Context) error) (err error) {
	ctx := c.run.ctx
	if limit.Deadline != nil || limit.Cancel != nil {
		// A lock may tie its hold to the context, so only the limit and the end of the run cancel it.
		ctx, c.cancel = context.WithCancel(ctx)
	}
	var done recipes.Latch
	var failure *client.Failure
	c.busy = true
	c.flag.awaitAnswer()
	c.run.pace.syncClock()
	if limit.Deadline != nil {
		ctx = withDeadline{ctx, time.Now().Add(c.machine.Patience)}
	}
	c.jobs <- func() {
		returned := false
		defer func() {
			if !returned {
				failure = client.Panicked(recover())
			}
			c.post(func() {
				c.busy = false
				done.Fire()
				c.flag.putNext()
				c.run.wakeOnLoss()
				c.wake()
			})
		}()
		err, returned = f(ctx), true
	}
	if c.scheduler.Wait(limit, &done) != nil {
		c.run.pace.syncClock()
		c.cancel()
		c.scheduler.Await(&done)
	}
	if failure != nil {
		panic(failure)
	}
	return err
}

// withDeadline tells a lock of its deadline. The workload's own timer ends the context, and only while the acquire is under way.
type withDeadline struct {
	context.Context
	deadline time.Time
}

func (c withDeadline) Deadline() (time.Time, bool) { return c.deadline, true }

func (c withDeadline) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

// leave closes the client.
func (c *goClient) leave() {
	if closeIt := c.built.Close; closeIt != nil {
		c.built.Close, c.leaving = nil, true
		c.left.Store(true)
		c.run.pace.syncClock()
		go func() {
			closeIt()
			c.post(func() { c.leaving = false })
		}()
	}
}
