package zkconn_test

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/zkconn"
)

func TestUnreachableServer(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0") // a port that was only free a moment ago may be some other test's server
	must(t, err)
	go func() {
		for conn, err := silent.Accept(); err == nil; conn, err = silent.Accept() {
			_ = conn.Close()
		}
	}()
	defer func() { must(t, silent.Close()) }()
	p := connectTo(t, silent.Addr().String(), longSession)
	lock := p.lock(locks.Fenced(), "/lock")
	wantTimeout(t, lock)
	waiting := waittest.Go(lock.Lock)
	p.Close()
	wantErr(t, waittest.Receive(t, waiting), zkconn.ErrClosed)
}

func refuse(_, _ string, _ time.Duration) (net.Conn, error) { return nil, errors.New("refused") }

// offline runs f with a client that never connects. The bubble fails the test if a goroutine is left.
func offline(t *testing.T, f func(t *testing.T, p *peer)) {
	synctest.Test(t, func(t *testing.T) {
		conn, events, err := zk.Connect([]string{"127.0.0.1:1"}, longSession, zk.WithDialer(refuse), zk.WithLogger(quiet))
		must(t, err)
		p := &peer{zkconn.New(conn, events, zkconn.WithEvents(func(zk.Event) {})), t, conn}
		defer p.Close()
		f(t, p)
	})
}

func TestClosedConnection(t *testing.T) {
	offline(t, func(t *testing.T, p *peer) {
		lock := p.lock(locks.Fenced(), "/lock")
		waiting := waittest.Go(lock.Lock)
		synctest.Wait()
		p.conn.Close()
		wantErr(t, waittest.Receive(t, waiting), zkconn.ErrClosed)
		wantErr(t, lock.Lock(), zkconn.ErrClosed)
		wantErr(t, p.lock(locks.Fenced(), "/other").Lock(), zkconn.ErrClosed)
	})
}

func TestLockThatIsNotHeld(t *testing.T) {
	offline(t, func(t *testing.T, p *peer) {
		lock := p.lock(locks.Fenced(), "/lock")
		wantTimeout(t, lock)
		wantErr(t, lock.Unlock(), zkconn.ErrNotHeld)
		wantEqual(t, isClosed(lock.Lost()), true)
		wantEqual(t, lock.Token(), 0)
	})
}

func TestBadArguments(t *testing.T) {
	offline(t, func(t *testing.T, p *peer) {
		for _, path := range []string{"", "/", "locks", "/locks/", "/a//b"} {
			wantErr(t, errOf(p.NewLock(locks.Fenced(), path)), zk.ErrInvalidPath)
		}
		for _, recipe := range []recipes.Recipe{{Profile: recipes.Go}, scripted("perl", nil)} {
			if _, err := p.NewLock(recipe, "/lock"); err == nil {
				t.Errorf("%+v was accepted", recipe)
			}
		}
	})
}

// ownProvider is a HostProvider that zkconn knows nothing of.
type ownProvider struct{ zk.HostProvider }

func TestAChrootIsRefused(t *testing.T) {
	connect := func(hosts zk.HostProvider, addresses ...string) *peer {
		conn, events, err := zk.Connect(addresses, longSession, zk.WithHostProvider(hosts), zk.WithDialer(refuse), zk.WithLogger(quiet))
		must(t, err)
		return &peer{zkconn.New(conn, events), t, conn}
	}
	synctest.Test(t, func(t *testing.T) {
		// Only the last address of a list has the chroot.
		p := connect(zk.NewDNSHostProvider(), "127.0.0.1:1", "127.0.0.1:2/app")
		defer p.Close()
		wantErr(t, errOf(p.NewLock(locks.Fenced(), "/lock")), zkconn.ErrChroot)

		p = connect(ownProvider{zk.NewDNSHostProvider()}, "127.0.0.1:2/app")
		defer p.Close()
		wantErr(t, p.lock(locks.Fenced(), "/lock").Lock(), zkconn.ErrChroot)
	})
}
