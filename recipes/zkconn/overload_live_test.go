//go:build live

package zkconn_test

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/zkconn"
)

// In both cases the server stops hearing from a holder, and go-zookeeper reports nothing until after the session has ended.
func TestLostClosesInTimeWhateverElseUsesTheConnection(t *testing.T) {
	const session = 2 * shortSession
	for name, distract := range map[string]func(t *testing.T, holder, other *peer, dir string) (afterCut func()){
		"a full socket": func(_ *testing.T, holder, _ *peer, dir string) func() {
			return func() {
				time.Sleep(session / 2)
				for range 16 {
					go holder.conn.Set(dir, make([]byte, 900_000), -1) //nolint:errcheck // it never gets through
				}
			}
		},
		"a stream of watch events": func(t *testing.T, holder, other *peer, dir string) func() {
			const events = 12
			for i := range events {
				_, _, _, err := holder.conn.ExistsW(fmt.Sprint(dir, "/", i))
				must(t, err)
			}
			return func() {
				for i := range events {
					time.Sleep(session * 3 / 4 / events)
					must(t, errOf(other.conn.Create(fmt.Sprint(dir, "/", i), nil, 0, zk.WorldACL(zk.PermAll))))
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, proxy := connectByProxy(t, session)
			other, path, dir := connect(t), newPath(), newPath()
			must(t, errOf(other.conn.Create(dir, nil, 0, zk.WorldACL(zk.PermAll))))
			afterCut := distract(t, p, other, dir)
			holder := p.hold(locks.Fenced(), path)
			node := path + "/" + other.awaitNodes(path, 1)[0]
			stillThere := waittest.Go(func() error {
				<-holder.Lost()
				_, _, err := other.conn.Get(node)
				return err
			})

			cut := proxy.Hold(zktest.Asked, znode.SetData, dir) // the proxy reads no more
			go p.conn.Set(dir, nil, -1)                         //nolint:errcheck // nor does this
			waittest.Receive(t, cut.Reached())
			afterCut()
			must(t, waittest.Receive(t, stillThere))
			proxy.Reset()
		})
	}
}

func TestALongWaitAndALongHoldAreNotLost(t *testing.T) {
	t.Parallel()
	const session = 2 * shortSession
	path := newPath()
	first, second := connectTo(t, zktest.Address(t), session).hold(locks.Fenced(), path), connectTo(t, zktest.Address(t), session).lock(locks.Fenced(), path)
	acquired := waittest.Go(second.Lock)
	time.Sleep(session)
	wantEqual(t, isClosed(first.Lost()), false)
	must(t, first.Unlock())
	must(t, waittest.Receive(t, acquired))
	wantEqual(t, isClosed(second.Lost()), false)
}

// throttleCounter counts the replies whose header ends in the error -127.
type throttleCounter struct {
	net.Conn
	count *atomic.Int64
}

func (c throttleCounter) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n == 16 && bytes.HasSuffix(p[:n], []byte{0xff, 0xff, 0xff, 0x81}) {
		c.count.Add(1)
	}
	return n, err
}

func TestThrottledCallsAreSentAgain(t *testing.T) {
	t.Parallel()
	address := zktest.Ensemble(t, localzk.Config{Servers: 1, Properties: []string{
		"zookeeper.throttled_op_wait_time=1", "zookeeper.request_throttle_max_requests=1", "zookeeper.request_throttle_stall_time=5",
	}}).Address(1)
	var throttled atomic.Int64
	conn, events, err := zk.Connect([]string{address}, longSession, zk.WithLogger(quiet),
		zk.WithDialer(func(network, address string, timeout time.Duration) (net.Conn, error) {
			socket, err := net.DialTimeout(network, address, timeout)
			return throttleCounter{socket, &throttled}, err
		}))
	must(t, err)
	p, crowd, path := &peer{zkconn.New(conn, events), t, conn}, connectTo(t, address, longSession), newPath()
	t.Cleanup(p.Close)
	lock := p.lock(locks.Fenced(), path)

	// throttles makes a call behind a burst of another client's, and reports whether any of its requests was throttled.
	throttles := func(call func() error) bool {
		var burst sync.WaitGroup
		defer burst.Wait()
		for range 200 {
			burst.Go(func() { _, _ = crowd.conn.Set("/", nil, -1) })
		}
		time.Sleep(2 * time.Millisecond)
		before := throttled.Load()
		must(t, waittest.Receive(t, waittest.Go(call)))
		return throttled.Load() > before
	}
	var acquire, release bool
	waittest.Until(t, "a throttled acquire and release", func() bool {
		acquire = throttles(lock.Lock) || acquire
		release = throttles(lock.Unlock) || release
		return acquire && release
	})
	p.awaitNodes(path, 0)
}
