package unmodified

import (
	"context"
	"math/rand/v2"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim/internal/goruntime"
	"github.com/zksim/zksim/sim/internal/loop"
)

// thread is how one of the workload's threads calls its lock, whose code needs a real goroutine.
type thread struct {
	*goClient
	number int
	// group has that goroutine, and those that it starts.
	group goruntime.Group
	// owner is the lock as the scheduler knows it, or nil before it is built.
	owner *client.Owner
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
	// While it holds in real time, holdSession is the session of its hold, and openAtHold has those that were open when that began.
	holdSession znode.SessionID
	openAtHold  []znode.SessionID
	// failures counts its acquires that have failed since one last succeeded, and failedBuilds its builds likewise.
	failures, failedBuilds int
}

func newThread(c *goClient, number int) *thread {
	t := &thread{goClient: c, number: number, jobs: make(chan func(), 1)}
	t.group = goruntime.NewGroup(c.seedFor(number), c)
	t.pollTimer.Init(&c.Node.Clock, t.pollOnTime)
	t.spawn(t.work)
	return t
}

// seedFor is behind the randomness of a thread. It follows the client's role, so that it stays as it is when the shrinker takes another client away.
func (c *goClient) seedFor(thread int) uint64 {
	e := c.run.engine
	return rand.NewPCG(uint64(e.Seed), uint64(e.Role(c.ID))<<40|uint64(c.starts)<<20|uint64(thread)).Uint64()
}

// spawn starts a goroutine on which the lock's code may run.
func (t *thread) spawn(f func()) {
	t.group.Do(func() {
		go pprof.Do(context.Background(), pprof.Labels(labelKey, t.label), func(context.Context) { f() })
	})
}

func (t *thread) work() {
	for job := range t.jobs {
		job()
	}
}

// holds counts those that it has yet to release. A re-entry is one more.
func (t *thread) holds() (count int) {
	for _, h := range t.run.holders {
		if h == (holder{t.ID, t.number}) {
			count++
		}
	}
	return count
}

// call runs f on the lock's goroutine, and blocks the workload's thread until it
// returns. When the limit is reached it cancels f's context, and waits on.
func (t *thread) call(limit recipes.Limit, f func(context.Context) error) (err error) {
	ctx := t.run.ctx
	if limit.Deadline != nil || limit.Cancel != nil {
		// A lock may tie its hold to the context, so only the limit and the end of the run cancel it.
		ctx, t.cancel = context.WithCancel(ctx)
	}
	var done recipes.Latch
	var failure *client.Failure
	t.busy = true
	t.flag.awaitAnswer()
	t.run.pace.syncClock()
	if limit.Deadline != nil {
		ctx = withDeadline{ctx, time.Now().Add(t.machine.Patience)}
	}
	t.jobs <- func() {
		returned := false
		defer func() {
			if !returned {
				failure = client.Panicked(recover())
			}
			t.post(func() {
				t.busy = false
				done.Fire()
				t.flag.putNext()
				t.run.wakeOnLoss()
				t.wake()
			})
		}()
		err, returned = f(ctx), true
	}
	if t.scheduler.Wait(limit, &done) != nil {
		t.run.pace.syncClock()
		t.group.Do(t.cancel)
		t.scheduler.Await(&done)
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

// leave closes its lock.
func (t *thread) leave() {
	if closeIt := t.built.Close; closeIt != nil {
		t.built.Close, t.leaving = nil, true
		t.left.Store(true)
		t.run.pace.syncClock()
		t.spawn(func() {
			closeIt()
			t.post(func() { t.leaving = false })
		})
	}
}
