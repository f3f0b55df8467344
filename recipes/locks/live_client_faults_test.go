//go:build live

// These failures need only one server, and at most a fault on the way to it.

package locks_test

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/testkit/zktest/libraries"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

type semaphore struct {
	libraries.Kind
	leases int
}

var semaphores = map[string]semaphore{
	"semaphore": {libraries.CuratorSemaphore(2), 2}, "semaphore-mutex": {libraries.CuratorSemaphoreMutex, 1},
}

// leakLease has a semaphore fail at the release of its inner mutex, and checks that it has one lease the fewer.
func leakLease(t *testing.T, failRelease func(t *testing.T, lock *libraries.Lock, proxy *zktest.Proxy, gate string)) {
	together(t, semaphores, func(t *testing.T, s semaphore) {
		address, proxy, path := zktest.Address(t), zktest.NewProxy(t), newPath()
		lock := s.Open(t, twice(proxy.Address()), longSession, path)
		failRelease(t, lock, proxy, path+"/locks/")
		for range s.leases - 1 {
			finish(t, s.Open(t, address, longSession, path).Lock)
		}
		tree := observe(t, address)
		waittest.Until(t, "the inner mutex to be free", func() bool {
			names, _, err := tree.conn.Children(path + "/locks")
			return err == nil && len(names) == 0
		})
		wantBlocked(t, s.Kind, address, path)
		if leases := tree.nodes(t, path+"/leases"); len(leases) != s.leases || leases[0].Owner != sessionOf(t, lock) {
			t.Errorf("the leases are %v, want %d, the first from the failed acquire", leases, s.leases)
		}
	})
}

func TestRealCuratorSemaphoresLeakALeaseWhenInterrupted(t *testing.T) {
	t.Parallel()
	leakLease(t, func(t *testing.T, lock *libraries.Lock, proxy *zktest.Proxy, gate string) {
		release := proxy.Hold(zktest.Answered, znode.Delete, gate)
		acquired := waittest.Go(lock.Lock)
		waittest.Receive(t, release.Reached())
		must(t, lock.Cancel())
		wantErr(t, waittest.Receive(t, acquired), recipes.ErrCancelled)
		release.Release()
	})
}

func TestRealCuratorSemaphoresLeakALeaseWhenRetriesRunOut(t *testing.T) {
	t.Parallel()
	leakLease(t, func(t *testing.T, lock *libraries.Lock, proxy *zktest.Proxy, gate string) {
		const tries = 4
		for range tries {
			proxy.Drop(zktest.Answered, znode.Delete, gate)
		}
		if err := waittest.Receive(t, waittest.Go(lock.Lock)); err == nil || !strings.Contains(err.Error(), "ConnectionLoss") {
			t.Fatalf("the acquire returns %v, want ConnectionLoss", err)
		}
	})
}

func TestRealCuratorLetsAnExpiredWriterRead(t *testing.T) {
	t.Parallel()
	address, proxy, path := zktest.Address(t), zktest.NewProxy(t), newPath()
	stale := libraries.CuratorWriter.Open(t, twice(proxy.Address()), 4*time.Second, path)
	rival := libraries.CuratorWriter.Open(t, address, longSession, path)
	finish(t, stale.Lock)
	proxy.Cut()
	finish(t, rival.Lock) // once the other's session has expired
	proxy.Heal()
	finish(t, stale.AlsoRead)
	// Newer releases give the read node the number of the write node that it has lost, so either may be first.
	nodes := observe(t, address).nodes(t, path)
	has := func(lock *libraries.Lock, kind string) bool {
		session := sessionOf(t, lock)
		return slices.ContainsFunc(nodes, func(n node) bool { return n.Owner == session && strings.Contains(n.Name, kind) })
	}
	if len(nodes) != 2 || !has(rival, "__WRIT__") || !has(stale, "__READ__") {
		t.Errorf("%s has %v, want the rival's write node and the expired writer's read node", path, nodes)
	}
}

func TestRealCuratorMultiLocksInOppositeOrdersDeadlock(t *testing.T) {
	t.Parallel()
	path := newPath()
	type side struct {
		lock            *libraries.Lock
		second, watched *zktest.Trap
		acquired        <-chan error
	}
	takeFirst := func(first, second string) side {
		proxy := zktest.NewProxy(t)
		s := side{
			lock:    libraries.CuratorMultiLock(first, second).Open(t, proxy.Address(), longSession, path),
			second:  proxy.Hold(zktest.Asked, znode.Create, path+"/"+second),
			watched: proxy.Notice(zktest.Answered, znode.GetData, path+"/"+second),
		}
		s.acquired = waittest.Go(s.lock.Lock)
		waittest.Receive(t, s.second.Reached())
		return s
	}
	ab, ba := takeFirst("a", "b"), takeFirst("b", "a")
	for _, s := range []side{ab, ba} {
		s.second.Release()
		waittest.Receive(t, s.watched.Reached())
	}
	wantWaiting(t, ab.acquired)
	wantWaiting(t, ba.acquired)
	tree := observe(t, zktest.Address(t))
	tree.wantOwners(t, path+"/a", sessionOf(t, ab.lock), sessionOf(t, ba.lock))
	tree.wantOwners(t, path+"/b", sessionOf(t, ba.lock), sessionOf(t, ab.lock))

	// Each waited only for the other.
	must(t, ab.lock.Cancel())
	wantErr(t, waittest.Receive(t, ab.acquired), recipes.ErrCancelled)
	must(t, waittest.Receive(t, ba.acquired))
}

func TestRealKazooTriesItsCleanUpOnlyOnce(t *testing.T) {
	t.Parallel()
	together(t, map[string]libraries.Kind{
		"kazoo": libraries.KazooLock(), "kazoo-go": libraries.KazooLock("-lock-"),
	}, func(t *testing.T, kind libraries.Kind) {
		address, proxy, path := zktest.Address(t), zktest.NewProxy(t), newPath()
		holder, waiter := kind.Open(t, address, longSession, path), kind.Open(t, proxy.Address(), longSession, path)
		finish(t, holder.Lock)
		proxy.Drop(zktest.Asked, znode.Delete, path)
		wantErr(t, waiter.TryLock(moment), recipes.ErrTimeout)
		finish(t, holder.Unlock)
		session := sessionOf(t, waiter) // it is connected again
		wantBlocked(t, kind, address, path)
		observe(t, address).wantOwners(t, path, session)
	})
}

func TestRealGoZookeeperLeavesItsNodeAfterAnError(t *testing.T) {
	t.Parallel()
	proxy, path := zktest.NewProxy(t), newPath()
	conn, _ := dial(t, proxy.Address())
	lock := zk.NewLock(conn, path, zk.WorldACL(zk.PermAll))
	proxy.Drop(zktest.Answered, znode.GetChildren, path)
	wantErr(t, waittest.Receive(t, waittest.Go(lock.Lock)), zk.ErrConnectionClosed)
	wantErr(t, lock.Unlock(), zk.ErrNotLocked)

	// Its next try waits behind the node of the first.
	watched := proxy.Notice(zktest.Answered, znode.GetData, path)
	acquired := waittest.Go(lock.Lock)
	waittest.Receive(t, watched.Reached())
	wantWaiting(t, acquired)
	session := znode.SessionID(conn.SessionID())
	observe(t, zktest.Address(t)).wantOwners(t, path, session, session)
}

// logger is a zk.Logger that is given each message's format.
type logger func(format string)

func (l logger) Printf(format string, _ ...any) { l(format) }

// The waiter stalls as it hears that its turn has come, and goes on after its session has ended.
func TestRealGoZookeeperWinsWithoutANode(t *testing.T) {
	t.Parallel()
	address, proxy, path := zktest.Address(t), zktest.NewProxy(t), newPath()
	rivalConn, _ := dial(t, address)
	rival := zk.NewLock(rivalConn, path, zk.WorldACL(zk.PermAll))
	finish(t, rival.Lock)

	heard, resumed, unsendable := make(chan struct{}), make(chan struct{}), make(chan struct{})
	resume, noteUnsendable := sync.OnceFunc(func() { close(resumed) }), sync.OnceFunc(func() { close(unsendable) })
	defer resume()
	// Calls that are queued fail after a lap of the servers, so the lap has to outlast two dials.
	servers := []string{proxy.Address(), proxy.Address(), proxy.Address()}
	conn, _, err := zk.Connect(servers, 4*time.Second, zk.WithLogger(logger(func(format string) {
		if strings.HasPrefix(format, "send loop terminated") {
			noteUnsendable()
		}
	})), zk.WithEventCallback(func(event zk.Event) {
		if event.Type == zk.EventNodeDeleted {
			close(heard)
			<-resumed
		}
	}))
	must(t, err)
	t.Cleanup(conn.Close)
	watched := proxy.Notice(zktest.Answered, znode.GetData, path)
	acquired := waittest.Go(zk.NewLock(conn, path, zk.WorldACL(zk.PermAll)).Lock)
	waittest.Receive(t, watched.Reached())

	finish(t, rival.Unlock)
	waittest.Receive(t, heard)
	proxy.Reset()
	finish(t, rival.Lock)           // once the waiter's session has expired
	waittest.Receive(t, unsendable) // so its listing cannot fail with the old connection
	resume()
	must(t, waittest.Receive(t, acquired))
	observe(t, address).wantOwners(t, path, znode.SessionID(rivalConn.SessionID()))
}

// The search for a lost create shares the create's retry loop, and marks it as complete.
func TestRealCuratorForgetsANodeWhoseSecondCreateLosesItsReply(t *testing.T) {
	t.Parallel()
	type lock struct {
		libraries.Kind
		below string
	}
	together(t, map[string]lock{
		"mutex": {libraries.CuratorMutex, ""}, "semaphore": {libraries.CuratorSemaphoreMutex, "/leases"},
	}, func(t *testing.T, l lock) {
		address, proxy, path := zktest.Address(t), zktest.NewProxy(t), newPath()
		lock, dir := l.Open(t, twice(proxy.Address()), longSession, path), path+l.below
		proxy.Drop(zktest.Asked, znode.Create, dir+"/_c_")
		proxy.Notice(zktest.Asked, znode.Create, dir+"/_c_") // which finds no directory
		proxy.Drop(zktest.Answered, znode.Create, dir+"/_c_")
		nullPath := regexp.MustCompile(`Path cannot be null|"ourPath" is null`) // the second is from 5.9.0
		if err := waittest.Receive(t, waittest.Go(lock.Lock)); err == nil || !nullPath.MatchString(err.Error()) {
			t.Fatalf("the acquire returns %v, want an error about a null path", err)
		}
		session := sessionOf(t, lock)
		wantBlocked(t, l.Kind, address, path)
		observe(t, address).wantOwners(t, dir, session)
	})
}

// The release of the inner mutex is retried on the next session, where NoNode counts as success.
func TestRealCuratorSemaphoresReturnALeaseOfAnExpiredSession(t *testing.T) {
	t.Parallel()
	together(t, semaphores, func(t *testing.T, s semaphore) {
		address, proxy, path := zktest.Address(t), zktest.NewProxy(t), newPath()
		stale := s.Open(t, twice(proxy.Address()), 4*time.Second, path)
		first := sessionOf(t, stale)
		release := proxy.Hold(zktest.Asked, znode.Delete, path+"/locks/")
		acquired := waittest.Go(stale.Lock)
		waittest.Receive(t, release.Reached())
		proxy.Cut()
		var rivals []znode.SessionID
		for range s.leases {
			rival := s.Open(t, address, longSession, path)
			finish(t, rival.Lock) // once the other's session has expired
			rivals = append(rivals, sessionOf(t, rival))
		}
		proxy.Heal()
		must(t, waittest.Receive(t, acquired))
		if sessionOf(t, stale) == first {
			t.Error("the acquire returned before the client knew that its session was over")
		}
		observe(t, address).wantOwners(t, path+"/leases", rivals...)
	})
}
