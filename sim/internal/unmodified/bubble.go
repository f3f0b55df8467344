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
	"github.com/zksim/zksim/sim/internal/search"
)

// Each connection allocates 1.5 MB that it hardly uses, and clearing that would take
// a third of a run. Memory that is fresh from the system needs no clearing, so it is
// given back every so many connections. The ballast, which is never touched, keeps
// the collector from reusing it before then.
const (
	connsPerRelease = 128
	ballast         = 256 << 20
)

// bubbles plays each run in a synctest bubble of its own.
type bubbles struct {
	t      *testing.T
	check  *Check
	pulse  *escape.Pulse
	engine engine.Run
	// alone is set unless other tests may be running.
	alone bool
	// failed is set if the test had before the check began.
	failed bool
	conns  int
}

// InBubbles searches in virtual time.
func (c *Check) InBubbles(ctx context.Context, t *testing.T) (*scenario.Result, error) {
	b := &bubbles{t: t, check: c, alone: isAlone(t), failed: t.Failed()}
	if b.alone {
		// The goroutines take turns anyway. On one processor that is cheaper, and their order repeats.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		cryptotest.SetGlobalRandom(t, 0) // its clean-up also makes up for that of a bubble that stalls
	}
	defer runtime.KeepAlive(make([]byte, ballast))
	// A failure is played 20 times, since Go's scheduler is not ours.
	return c.search(ctx, search.Search{Workers: 1, Repeats: 20, ShrinkBudget: 300}, func(work func(player) error) error {
		return escape.WatchBubbles(func(pulse *escape.Pulse) error {
			b.pulse = pulse
			return work(b.play)
		})
	})
}

// isAlone asks in the only way there is: what changes the whole process panics in a parallel test.
func isAlone(t *testing.T) (alone bool) {
	synctest.Test(t, func(t *testing.T) {
		defer func() { alone = recover() == nil }()
		cryptotest.SetGlobalRandom(t, 0)
	})
	return alone
}

func (b *bubbles) play(ctx context.Context, c engine.Case, detail engine.Detail) (r *run, report engine.Report, err error) {
	b.conns += c.Config.Fresh()
	if b.conns > connsPerRelease {
		b.conns = 0
		debug.FreeOSMemory()
	}
	r = &run{check: b.check, engine: &b.engine}
	b.pulse.Begin()
	func() {
		defer ignoreLeftovers()
		synctest.Test(b.t, func(t *testing.T) {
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
	if b.t.Failed() && !b.failed {
		err = fmt.Errorf("the lock has failed the test itself, at seed %d", c.Seed)
	}
	return r, report, err
}

// ignoreLeftovers lets a bubble end with goroutines that are still blocked, which no property forbids.
func ignoreLeftovers() {
	value := recover()
	if err, ok := value.(error); value != nil && (!ok || !strings.Contains(err.Error(), "main bubble goroutine has exited")) {
		panic(value)
	}
}
