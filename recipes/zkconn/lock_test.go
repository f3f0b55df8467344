package zkconn_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/zkconn"
)

// contend has a goroutine for each lock take it many times.
func contend(t *testing.T, contenders ...*zkconn.Lock) {
	var inside, lastToken atomic.Int64
	var results []<-chan error
	for _, lock := range contenders {
		results = append(results, waittest.Go(func() error {
			for range 20 {
				if err := lock.Lock(); err != nil {
					return err
				}
				wantEqual(t, inside.Add(1), 1)
				wantEqual(t, isClosed(lock.Lost()), false)
				if last := lastToken.Swap(lock.Token()); lock.Token() <= last {
					t.Errorf("token %d follows %d", lock.Token(), last)
				}
				time.Sleep(time.Millisecond)
				inside.Add(-1)
				if err := lock.Unlock(); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	for _, result := range results {
		must(t, waittest.Receive(t, result))
	}
}

func TestClientsExcludeEachOther(t *testing.T) {
	t.Parallel()
	path, fenced := newPath()+"/with/parents", locks.Fenced()
	contend(t, connect(t).lock(fenced, path), connect(t).lock(fenced, path), connect(t).lock(fenced, path))
}

func TestLocksOfOneClientExcludeEachOther(t *testing.T) {
	t.Parallel()
	p, path, fenced := connect(t), newPath(), locks.Fenced()
	contend(t, p.lock(fenced, path), p.lock(fenced, path), p.lock(fenced, path))
}

func TestGoroutinesSharingAReentrantLockExcludeEachOther(t *testing.T) {
	t.Parallel()
	lock := connect(t).lock(locks.Fenced(), newPath())
	contend(t, lock, lock, lock)
}

func TestEveryRecipeAcquiresAndReleases(t *testing.T) {
	t.Parallel()
	a, b := connect(t), connect(t)
	for _, recipe := range locks.All() {
		t.Run(recipe.Name, func(t *testing.T) {
			path := newPath()
			for _, p := range []*peer{a, b} {
				lock, err := p.NewLock(recipe, path)
				must(t, err)
				for range 2 {
					must(t, waittest.Receive(t, waittest.Go(lock.Lock)))
					lost := lock.Lost()
					wantEqual(t, isClosed(lost), false)
					must(t, lock.Unlock())
					wantEqual(t, isClosed(lost), true)
				}
			}
		})
	}
}

func TestReadersShareAndWritersWait(t *testing.T) {
	t.Parallel()
	p, path, recipe := connect(t), newPath(), locks.CuratorReadWrite()
	var readers [2]*zkconn.Lock
	for i := range readers {
		var err error
		readers[i], err = p.NewReadLock(recipe, path)
		must(t, err)
		must(t, waittest.Receive(t, waittest.Go(readers[i].Lock)))
	}
	writer := p.lock(recipe, path)
	for _, reader := range readers {
		wantTimeout(t, writer)
		must(t, reader.Unlock())
	}
	must(t, waittest.Receive(t, waittest.Go(writer.Lock)))
	wantTimeout(t, readers[0])

	notReadWrite, err := p.NewReadLock(locks.Fenced(), path)
	must(t, err)
	wantErr(t, notReadWrite.Lock(), zkconn.ErrNoReadSide)
}

func TestFencedAndGoZookeeperExcludeEachOther(t *testing.T) {
	t.Parallel()
	p, path := connect(t), newPath()
	theirs := zk.NewLock(connect(t).conn, path, zk.WorldACL(zk.PermAll))
	ours := p.hold(locks.Fenced(), path)
	waiting := waittest.Go(theirs.Lock)
	p.awaitNodes(path, 2)
	select {
	case err := <-waiting:
		t.Fatalf("zk.Lock did not wait: %v", err)
	case <-time.After(100 * time.Millisecond):
	}
	must(t, ours.Unlock())
	must(t, waittest.Receive(t, waiting))

	wantTimeout(t, ours)
	must(t, theirs.Unlock())
	must(t, waittest.Receive(t, waittest.Go(ours.Lock)))
}

func TestAbandonedAcquiresLeaveNoNode(t *testing.T) {
	t.Parallel()
	for _, recipe := range []recipes.Recipe{locks.Fenced(), locks.CuratorMutex()} {
		p, path := connect(t), newPath()
		holder, waiter := p.hold(recipe, path), connect(t).lock(recipe, path)
		cancel := startCancellable(t, waiter)
		p.awaitNodes(path, 2)
		cancel()
		p.awaitNodes(path, 1)
		wantTimeout(t, waiter)
		p.awaitNodes(path, 1)

		// This acquire waits on the watch that the abandoned ones left.
		waiting := waittest.Go(waiter.Lock)
		p.awaitNodes(path, 2)
		must(t, holder.Unlock())
		must(t, waittest.Receive(t, waiting))
	}
}

func TestLateAcquireIsReleased(t *testing.T) {
	t.Parallel()
	p, path, ignoresLimits := connect(t), newPath(), locks.Textbook()
	holder, waiter := p.hold(ignoresLimits, path), p.lock(ignoresLimits, path)
	cancel := startCancellable(t, waiter)
	p.awaitNodes(path, 2)
	cancel()
	wantErr(t, waiter.Unlock(), zkconn.ErrNotHeld)
	must(t, holder.Unlock())
	p.awaitNodes(path, 0)
	must(t, waittest.Receive(t, waittest.Go(waiter.Lock)))
}

func TestRecipeGetsOnlyALimitThatItHonours(t *testing.T) {
	t.Parallel()
	p := connect(t)
	distant, stop := context.WithTimeout(t.Context(), time.Hour)
	defer stop()
	for _, test := range []struct {
		timed, cancellable, deadline bool
		want                         error
	}{
		{true, true, true, recipes.ErrTimeout},
		{true, true, false, recipes.ErrCancelled},
		{true, false, false, recipes.ErrTimeout},
		{false, true, true, recipes.ErrCancelled},
		{false, false, true, nil},
	} {
		parent := t.Context()
		if test.deadline {
			parent = distant
		}
		ctx, cancel := context.WithCancel(parent)
		seen := make(chan error, 1)
		recipe := scripted(recipes.Go, func(c recipes.Client, limit recipes.Limit) (err error) {
			if cancel(); limit != (recipes.Limit{}) {
				err = c.Wait(limit)
			}
			seen <- err
			return err
		})
		recipe.Timed, recipe.Cancellable = test.timed, test.cancellable
		_ = p.lock(recipe, "/unused").LockContext(ctx) // the last recipe may win or not
		wantErr(t, waittest.Receive(t, seen), test.want)
		cancel()
	}
}

func TestContextSurvivesAStuckRecipe(t *testing.T) {
	t.Parallel()
	entered, unstuck := make(chan struct{}), make(chan struct{})
	lock := connect(t).lock(scripted(recipes.Go, func(recipes.Client, recipes.Limit) error {
		close(entered)
		<-unstuck
		return nil
	}), "/unused")
	defer close(unstuck)
	cancel := startCancellable(t, lock)
	waittest.Receive(t, entered)
	cancel()
}

func TestPanicBreaksOnlyItsOwnLock(t *testing.T) {
	t.Parallel()
	p, path := connect(t), newPath()
	bystander := p.hold(locks.Fenced(), newPath())
	err := p.run(recipes.Go, func(recipes.Client) error { panic("in acquire") })
	if !errors.Is(err, zkconn.ErrBroken) || !strings.Contains(err.Error(), "in acquire") {
		t.Errorf("got %v", err)
	}

	lock := p.hold(scripted(recipes.Go, func(c recipes.Client, _ recipes.Limit) error {
		_, _, created, err := c.ExistsW(path)
		c.Go(func() {
			recipes.Await(c, created)
			panic("while held")
		})
		return err
	}), path)
	_, err = p.conn.Create(path, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
	must(t, err)
	waittest.Receive(t, lock.Lost())
	wantErr(t, lock.Unlock(), zkconn.ErrBroken)
	wantErr(t, lock.Lock(), zkconn.ErrBroken)

	wantEqual(t, isClosed(bystander.Lost()), false)
	must(t, bystander.Unlock())
}

func TestClosingEndsHoldsAndWaits(t *testing.T) {
	t.Parallel()
	for _, closeIt := range []func(*peer){(*peer).Close, func(p *peer) { p.conn.Close() }} {
		p, rival, path := connect(t), connect(t), newPath()
		held := p.hold(locks.Fenced(), path)
		waiting := waittest.Go(p.lock(locks.Fenced(), path).Lock)
		rival.awaitNodes(path, 2)
		closeIt(p)
		waittest.Receive(t, held.Lost())
		wantErr(t, waittest.Receive(t, waiting), zkconn.ErrClosed)
		wantErr(t, held.Unlock(), zkconn.ErrClosed)
		wantErr(t, held.Lock(), zkconn.ErrClosed)
		rival.awaitNodes(path, 0)
	}
}

func TestEventsArePassedOnWithoutDelayingLocks(t *testing.T) {
	t.Parallel()
	events := make(chan zk.Event)
	p := connect(t, zkconn.WithEvents(func(event zk.Event) {
		select {
		case events <- event:
		case <-t.Context().Done():
		}
	}))
	p.hold(locks.Fenced(), newPath())
	for _, want := range []zk.State{zk.StateConnecting, zk.StateConnected, zk.StateHasSession} {
		wantEqual(t, waittest.Receive(t, events).State, want)
	}
}

func TestACL(t *testing.T) {
	t.Parallel()
	owner, path := connect(t, zkconn.WithACL(zk.DigestACL(zk.PermAll, "orders", "secret"))), newPath()
	must(t, owner.conn.AddAuth("digest", []byte("orders:secret")))
	must(t, owner.hold(locks.Fenced(), path).Unlock())
	wantErr(t, connect(t).lock(locks.Fenced(), path).Lock(), zk.ErrNoAuth)
	wantErr(t, connect(t, zkconn.WithACL(nil)).lock(locks.Fenced(), newPath()).Lock(), zk.ErrInvalidACL)
}

// The test is not parallel, since it counts what the whole program has.
func TestNothingPilesUp(t *testing.T) {
	short.SkipUnlessThorough(t)
	zktest.Address(t) // the server has goroutines too
	atStart := runtime.NumGoroutine()
	p, busy, free := connect(t), newPath(), newPath()
	p.hold(locks.Fenced(), busy)
	waiter := p.lock(locks.Fenced(), busy)
	cycle := func(n int) (objects int) {
		for range n {
			must(t, p.hold(locks.Fenced(), free).Unlock())
			cancel := startCancellable(t, waiter)
			p.awaitNodes(busy, 2)
			cancel()
			p.awaitNodes(busy, 1)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapObjects)
	}
	// The runtime's own caches add up to about 200 objects, so a leak has to outgrow those.
	const cycles = 700
	before := cycle(50)
	if grown := cycle(cycles) - before; grown > cycles/2 {
		t.Errorf("%d cycles left %d more objects", cycles, grown)
	}
	runtime.KeepAlive(waiter)
	p.Close()
	waittest.Until(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= atStart })
}
