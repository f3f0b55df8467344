//go:build live

package locks_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/testkit/zktest/libraries"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/zkconn"
)

type locker interface {
	Lock() error
	Unlock() error
}

// contender is a lock, real or ours, that can be opened on a client of its own.
type contender struct {
	open func(t *testing.T, address, path string) locker
	// waitsWith and waitsBelow are the call with which it watches a rival, and where below the lock's path.
	waitsWith  znode.Op
	waitsBelow string
}

func genuine(kind libraries.Kind) contender {
	open := func(t *testing.T, address, path string) locker { return kind.Open(t, address, longSession, path) }
	return contender{open, znode.GetData, "/"}
}

func ours(recipe recipes.Recipe) contender {
	return contender{func(t *testing.T, address, path string) locker {
		client := zkconn.New(dial(t, address))
		t.Cleanup(client.Close)
		lock, err := client.NewLock(recipe, path)
		must(t, err)
		return lock
	}, znode.GetData, "/"}
}

var goZookeeperLock = contender{func(t *testing.T, address, path string) locker {
	conn, _ := dial(t, address)
	return zk.NewLock(conn, path, zk.WorldACL(zk.PermAll))
}, znode.GetData, "/"}

// wantOutcome checks an entry such as those of mixedOutcomes. An asker that waits has to win after the release.
func wantOutcome(t *testing.T, holder, asker contender, want string) {
	t.Helper()
	path, proxy := newPath(), zktest.NewProxy(t)
	held := holder.open(t, zktest.Address(t), path)
	finish(t, held.Lock)
	watched := proxy.Notice(zktest.Answered, asker.waitsWith, path+asker.waitsBelow)
	acquired := waittest.Go(asker.open(t, proxy.Address(), path).Lock)
	if want == "waits" {
		select {
		case <-watched.Reached():
		case err := <-acquired:
			t.Fatalf("the asker does not wait, and returns %v", err)
		case <-time.After(waittest.Patience):
			t.Fatal("the asker sets no watch")
		}
		wantWaiting(t, acquired)
		finish(t, held.Unlock)
	}
	if err := waittest.Receive(t, acquired); (err != nil) != (want == "error") {
		t.Errorf("the asker returns %v, want %s", err, want)
	}
}

func TestRealLibrariesMixAsTheirPortsDo(t *testing.T) {
	t.Parallel()
	semaphore := genuine(libraries.CuratorSemaphoreMutex)
	semaphore.waitsWith, semaphore.waitsBelow = znode.GetChildren, "/leases"
	all := []contender{
		genuine(libraries.CuratorMutex), genuine(libraries.CuratorWriter), genuine(libraries.CuratorReader), semaphore,
		goZookeeperLock, genuine(libraries.KazooLock()), genuine(libraries.KazooLock("-lock-")),
	}
	for row, line := range mixedOutcomes {
		cells := map[string]func(*testing.T){}
		for column, want := range strings.Fields(line) {
			cells[fmt.Sprintf("row %d column %d", row, column)] = func(t *testing.T) { wantOutcome(t, all[row], all[column], want) }
		}
		together(t, cells, func(t *testing.T, cell func(*testing.T)) { cell(t) })
	}
}

func TestOurLocksAndRealCuratorExcludeEachOther(t *testing.T) {
	t.Parallel()
	curator := genuine(libraries.CuratorMutex)
	together(t, map[string]contender{
		"curator-mutex": ours(locks.CuratorMutex()), "fenced": ours(locks.Fenced()),
	}, func(t *testing.T, our contender) {
		wantOutcome(t, our, curator, "waits")
		wantOutcome(t, curator, our, "waits")
		contend(t, our, curator, our, curator)
	})
}

func TestTheTutorialDoesNotExcludeRealCurator(t *testing.T) {
	t.Parallel()
	wantOutcome(t, ours(locks.Tutorial()), genuine(libraries.CuratorMutex), "both")
}

// contend has each contender take one lock many times, all starting together.
func contend(t *testing.T, contenders ...contender) {
	var all []locker
	path := newPath()
	for _, c := range contenders {
		all = append(all, c.open(t, zktest.Address(t), path))
	}
	var inside atomic.Int32
	var results []<-chan error
	for _, lock := range all {
		results = append(results, waittest.Go(func() error {
			for range 50 {
				if err := lock.Lock(); err != nil {
					return err
				}
				if holders := inside.Add(1); holders > 1 {
					t.Errorf("%d hold the lock", holders)
				}
				time.Sleep(2 * time.Millisecond)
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
