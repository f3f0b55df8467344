//go:build live

// These tests confirm what the profiles say of the client libraries, apart from their locks.

package locks_test

import (
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/testkit/zktest/libraries"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/recipes"
)

// The goroutine that reads the socket is held up, so a write is the first to meet the end of the connection.
func TestRealGoZookeeperReturnsTheSocketsError(t *testing.T) {
	t.Parallel()
	proxy, path := zktest.NewProxy(t), newPath()
	stalled, resumed := make(chan struct{}), make(chan struct{})
	resume := sync.OnceFunc(func() { close(resumed) })
	defer resume()
	conn, _, err := zk.Connect([]string{proxy.Address()}, longSession, zk.WithLogger(quiet), zk.WithEventCallback(func(event zk.Event) {
		if event.Type == zk.EventNodeCreated {
			close(stalled)
			<-resumed
		}
	}))
	must(t, err)
	t.Cleanup(conn.Close)
	_, _, _, err = conn.ExistsW(path)
	must(t, err)
	_, err = observe(t, zktest.Address(t)).conn.Create(path, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
	must(t, err)
	waittest.Receive(t, stalled)
	proxy.Reset()

	// The first write after a close succeeds, and only brings on the reset.
	var calls []<-chan error
	waittest.Until(t, "a call to fail", func() bool {
		calls = append(calls, waittest.Go(func() error { return conn.Delete(path, -1) }))
		for _, call := range calls {
			select {
			case err = <-call:
				return true
			default:
			}
		}
		return false
	})
	if _, raw := errors.AsType[*net.OpError](err); !raw || !recipes.IsTransient(err) || conn.State() != zk.StateHasSession {
		t.Errorf("a call fails with %#v in %v, want a transient *net.OpError before the state changes", err, conn.State())
	}
}

func TestRealRepliesDoNotWaitForWatchers(t *testing.T) {
	t.Parallel()
	together(t, map[string]libraries.Kind{"java": libraries.CuratorMutex, "kazoo": libraries.KazooLock()}, func(t *testing.T, kind libraries.Kind) {
		must(t, kind.Open(t, zktest.Address(t), longSession, newPath()).OutrunWatcher(newPath()))
	})
}

func TestRealKazooDoesNotNoticeSilenceWhileItIsBusy(t *testing.T) {
	t.Parallel()
	const session = 3 * time.Second
	proxy := zktest.NewProxy(t)
	busy, idle := libraries.KazooLock().Open(t, proxy.Address(), session, newPath()), libraries.KazooLock().Open(t, proxy.Address(), session, newPath())
	calling := waittest.Go(func() error { return busy.KeepCalling(session/60, session*3/2) })
	time.Sleep(moment)
	proxy.Cut()
	defer proxy.Heal()
	must(t, waittest.Receive(t, calling))
	for lock, want := range map[*libraries.Lock]bool{busy: true, idle: false} {
		if id, err := lock.Session(); err != nil || (id != 0) != want {
			t.Errorf("connected is %t (%v) for the client whose being busy is %t", id != 0, err, want)
		}
	}
}

// One client's dials are refused. The other's are taken and closed, as by a server that has no quorum.
func TestRealJavaClientsExpireTheirOwnSessionsFrom393(t *testing.T) {
	t.Parallel()
	const (
		session = 1500 * time.Millisecond
		// The client looks at the time between its sleeps, which take up to 2 s.
		limit = session*4/3 + 4*time.Second
	)
	java := libraries.Java(t)
	server := zktest.Ensemble(t, localzk.Config{Servers: 1, Tick: 500 * time.Millisecond, MaxSession: longSession})
	address := server.Address(1)
	tree, proxy := observe(t, address), zktest.NewProxyTo(t, address)
	refused := waittest.Go(func() error { return java.AwaitExpiry(address, session, "/refused", limit) })
	closed := waittest.Go(func() error { return java.AwaitExpiry(proxy.Address(), session, "/closed", limit) })
	exists := func(path string) bool {
		exists, _, err := tree.conn.Exists(path)
		return exists && err == nil
	}
	waittest.Until(t, "both nodes", func() bool { return exists("/refused") && exists("/closed") })
	server.Kill(1)

	wantErr(t, waittest.Receive(t, closed), recipes.ErrTimeout)
	if java.Version < 30903 {
		wantErr(t, waittest.Receive(t, refused), recipes.ErrTimeout)
		return
	}
	must(t, waittest.Receive(t, refused))
	must(t, server.Restart(1))
	if exists, _, err := observe(t, address).conn.Exists("/refused"); !exists {
		t.Errorf("the node has not outlived its client's expiry (%v)", err)
	}
}
