package client

import (
	"iter"

	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Pool keeps coroutines between threads, and so their grown stacks. It is for
// one goroutine at a time.
type Pool struct {
	// Watchdog, if set, guards that goroutine.
	Watchdog Watchdog
	idle     []*coroutine
	names    []string // scratch for Survey
	calls    slab.Slab[Call]
	ops      slab.Slab[znode.Request]
	timers   slab.Slab[Timer]
	threads  slab.Slab[thread]
	acquires slab.Slab[Acquire]
}

// Recycle reuses the memory of the processes so far, which must all have been
// stopped. With keepCalls, the calls of the next ones may be kept for ever.
func (pool *Pool) Recycle(keepCalls bool) {
	pool.timers.Recycle()
	pool.threads.Recycle()
	pool.acquires.Recycle()
	pool.calls.RecycleUnless(keepCalls)
	pool.ops.RecycleUnless(keepCalls)
}

type coroutine struct {
	thread *thread
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
}

func (pool *Pool) take() *coroutine {
	if last := len(pool.idle) - 1; last >= 0 {
		co := pool.idle[last]
		pool.idle = pool.idle[:last]
		return co
	}
	co := &coroutine{}
	co.resume, co.stop = iter.Pull(func(yield func(struct{}) bool) {
		co.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			co.thread.run()
			co.thread = nil
		}
	})
	return co
}

// Close ends the idle coroutines.
func (pool *Pool) Close() {
	for _, co := range pool.idle {
		co.stop()
	}
	pool.idle = nil
}
