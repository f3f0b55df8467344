package unmodified

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/goruntime"
	"github.com/zksim/zksim/sim/internal/search"
)

// Each connection allocates 1.5 MB that it hardly uses, and clearing that would take
// a third of a run. Memory that is fresh from the system needs no clearing, so it is
// given back every so many connections. The ballast, which is never touched, keeps
// the collector from reusing it before then.
const (
	connsPerRelease = 256
	ballast         = 512 << 20
)

// connsPerCollection takes their place where the patch recycles those buffers. What else the runs allocate then stays in the processor's cache.
const connsPerCollection = 96

// repeatsInBubbles is how often a failure is played, since a lock may have randomness that no seed reaches.
const repeatsInBubbles = 20

func newSearchInBubbles() search.Search {
	return search.Search{Workers: 1, Batch: 16, Repeats: repeatsInBubbles, ShrinkBudget: 300}
}

// bubbles plays each run in a synctest bubble of its own.
type bubbles struct {
	// test is the one that the lock may fail, and host the one that the bubbles belong to.
	test   testing.TB
	host   *testing.T
	check  *Check
	pulse  *escape.Pulse
	engine engine.Run
	// alone is set unless other tests may be running.
	alone bool
	// failed is set if the test had before the check began.
	failed bool
	conns  int
	// last is the latest run, or nil.
	last *run
}

// InProcess is the Runner in virtual time for a test that has no children. Go's scheduler is then not ours.
type InProcess struct {
	*Check
	T *testing.T
}

func (p InProcess) watch(work func(player) error) error {
	b := &bubbles{test: p.T, host: p.T, check: p.Check, alone: isAlone(p.T), failed: p.T.Failed()}
	if b.alone {
		// The goroutines take turns anyway. On one processor that is cheaper, and their order mostly repeats.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		cryptotest.SetGlobalRandom(p.T, 0) // its clean-up also makes up for that of a bubble that stalls
	}
	defer runtime.KeepAlive(make([]byte, ballast))
	return b.watch(func() error { return work(b.play) })
}

// Search implements Runner.
func (p InProcess) Search(ctx context.Context) (*scenario.Result, error) {
	return p.search(ctx, newSearchInBubbles(), p.watch)
}

// Replay implements Runner.
func (p InProcess) Replay(ctx context.Context, saved *scenario.Counterexample) (result *scenario.Result, err error) {
	err = p.watch(func(play player) (err error) {
		if _, err = p.probe(ctx, play); err == nil {
			result, err = p.repeatInBubbles(ctx, play, Repeat{Saved: saved, Times: repeatsInBubbles})
		}
		return err
	})
	return result, err
}

// isAlone asks in the only way there is: what changes the whole process panics in a parallel test.
func isAlone(t *testing.T) (alone bool) {
	synctest.Test(t, func(t *testing.T) {
		defer func() { alone = recover() == nil }()
		cryptotest.SetGlobalRandom(t, 0)
	})
	return alone
}

// watch abandons work if virtual time stops.
func (b *bubbles) watch(work func() error) error {
	return escape.WatchBubbles(func(pulse *escape.Pulse) error {
		b.pulse = pulse
		return work()
	})
}

func (b *bubbles) play(ctx context.Context, c engine.Case, detail engine.Detail) (r *run, report engine.Report, err error) {
	b.last.dismantle()
	b.collectGarbage(c.Config.Fresh())
	r = &run{check: b.check, engine: &b.engine}
	b.last = r
	goruntime.EmptyPools()
	b.pulse.Begin()
	func() {
		defer ignoreLeftovers()
		synctest.Test(b.host, func(t *testing.T) {
			goruntime.NewGroup(uint64(c.Seed), nil).Join()
			if b.alone {
				cryptotest.SetGlobalRandom(t, uint64(c.Seed)) // for GUIDs
			}
			report, err = r.play(c, detail, func() pace { return newVirtual(r, b.pulse) })
		})
	}()
	if r.longest >= smallPacket && !b.check.largePackets {
		b.check.largePackets = true
		return b.play(ctx, c, detail)
	}
	if b.test.Failed() && !b.failed {
		err = fmt.Errorf("the lock has failed the test itself, or has a data race, at seed %d", c.Seed)
	}
	return r, report, err
}

// collectGarbage comes before a run that makes about so many connections.
func (b *bubbles) collectGarbage(conns int) {
	collect, limit := debug.FreeOSMemory, connsPerRelease
	if goruntime.RecyclesBuffers() {
		collect, limit = runtime.GC, connsPerCollection
	}
	if b.conns += conns; b.conns > limit {
		b.conns = 0
		collect()
		goruntime.LeaveHeadroom()
	}
}

// ignoreLeftovers lets a bubble end with goroutines that are still blocked, which no property forbids.
func ignoreLeftovers() {
	value := recover()
	if err, ok := value.(error); value != nil && (!ok || !strings.Contains(err.Error(), "main bubble goroutine has exited")) {
		panic(value)
	}
}
