package unmodified

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/search"
)

// RealTimeTiming is that of the servers for clients in real time. A session is as short as it can be if
// Java's client, which waits for up to a second before it redials, is to keep it across a lost connection.
var RealTimeTiming = scenario.Timing{Tick: 250 * time.Millisecond, InitLimit: 20, SyncLimit: 10, Session: 2 * time.Second, MaxSession: 2 * time.Second}

const repeatsInRealTime = 4

// loopback plays runs in real time, each with ports of its own for every client.
type loopback struct {
	check *Check
	began time.Time
	// starting has a token for each run whose clients are being made. That takes the processor, so
	// a few at a time keep it busy, and more would only hold up the runs that are under way.
	starting chan struct{}
	// waiting counts the runs that want a token, or that no other should start beside, and playing those that are under way.
	waiting, playing atomic.Int32
	dealing          sync.Mutex

	ports ports

	mu sync.Mutex
	// established are the hangs and orphans that have outlasted the longest wait in some run.
	established scenario.FailureIDs
}

func (c *Check) newLoopback() *loopback {
	return &loopback{check: c, starting: make(chan struct{}, 3*runtime.GOMAXPROCS(0)), began: time.Now()}
}

// OnLoopback searches in real time. Since a run mostly waits, the scenario's Workers may far exceed the processors.
// The search is the caller's, with what it wants to be told.
func (c *Check) OnLoopback(ctx context.Context, s search.Search) (*scenario.Result, error) {
	b := c.newLoopback()
	defer b.ports.close()
	s.Workers, s.Repeats, s.RealTime, s.Ready = max(c.Scenario.Workers, 1), repeatsInRealTime, true, b.awaitRoom
	if found := s.Found; found != nil {
		s.Found = func(f scenario.Finding) {
			if !isDoubtful(f) {
				found(f)
			}
		}
	}
	result, err := c.search(ctx, s, func(work func(player) error) error { return work(b.play) })
	if err != nil {
		return nil, err
	}
	result.Digest = 0 // no run repeats exactly
	if i := slices.IndexFunc(result.Failures, isDoubtful); i >= 0 {
		result.Verdict, result.Reason = history.Inconclusive, result.Failures[i].Run.Summary+onlyOnce
		result.SetFailures(slices.DeleteFunc(result.Failures, isDoubtful)...)
	}
	return result, nil
}

// dependsOnSpeed reports whether a busy machine can seem to break a property, so that one failure of it is not enough.
// A hang is not among them, since a run waits out the time for which the machine was slow.
func dependsOnSpeed(property history.Property) bool {
	return property == history.LossNotice || property == history.Deadline || property == history.Panic
}

const onlyOnce = "; but only once, so the machine may have been slow"

func isDoubtful(f scenario.Finding) bool {
	return !f.Accepted && f.Reproduced == 0 && dependsOnSpeed(f.Run.Property)
}

// awaitRoom returns when another run could start at once. A host that is always busy still gets a few runs
// a second, but only up to a number, since each would slow the others until none ended.
func (b *loopback) awaitRoom(ctx context.Context) {
	const mostIfBusy = 16
	b.dealing.Lock()
	defer b.dealing.Unlock()
	for began, full := time.Now(), true; ctx.Err() == nil && full; {
		time.Sleep(5 * time.Millisecond)
		isOwed := time.Since(began) >= time.Second/4 && b.playing.Load() < mostIfBusy
		full = b.waiting.Load() > 0 || b.check.Host != nil && b.check.Host.Busy() && !isOwed
	}
}

func (b *loopback) play(ctx context.Context, c engine.Case, detail engine.Detail) (*run, engine.Report, error) {
	return b.playOn(ctx, nil, c, detail)
}

// playOn uses simulated servers if the trial is nil.
func (b *loopback) playOn(ctx context.Context, trial engine.Trial, c engine.Case, detail engine.Detail) (*run, engine.Report, error) {
	b.waiting.Add(1)
	select {
	case b.starting <- struct{}{}:
		// A repeat comes out as its failure did only if its clients get the processor when they want it, so no search run starts beside it.
		var ahead time.Duration
		if detail >= engine.WithStory {
			ahead = 3 * time.Second / 2
		}
		time.AfterFunc(ahead, func() { b.waiting.Add(-1) })
	case <-ctx.Done():
		b.waiting.Add(-1)
		return nil, engine.Report{}, engine.ErrStopped
	}
	b.playing.Add(1)
	defer b.playing.Add(-1)
	p := b.newRealTime(ctx, c)
	p.run.trial = trial
	defer p.started()
	report, err := p.run.play(c, detail, p.begin)
	if err == nil && ctx.Err() != nil {
		err = engine.ErrStopped
	}
	return p.run, report, err
}
