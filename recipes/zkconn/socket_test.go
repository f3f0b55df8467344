//go:build live

package zkconn_test

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/zkconn"
)

// failingSocket shuts its own sending side just before a write, so that the write gets the system's error.
type failingSocket struct {
	*net.TCPConn
	failNext *atomic.Bool
}

func (s failingSocket) Write(data []byte) (int, error) {
	if s.failNext.Swap(false) {
		_ = s.CloseWrite() // if this fails, so does the write
	}
	return s.TCPConn.Write(data)
}

func TestASocketsErrorCountsAsALostConnection(t *testing.T) {
	t.Parallel()
	var failNext atomic.Bool
	address, path := zktest.Address(t), newPath()
	dial := func(network, address string, timeout time.Duration) (net.Conn, error) {
		socket, err := net.DialTimeout(network, address, timeout)
		if err != nil {
			return nil, err
		}
		return failingSocket{socket.(*net.TCPConn), &failNext}, nil
	}
	conn, events, err := zk.Connect([]string{address, address}, longSession, zk.WithLogger(quiet), zk.WithDialer(dial))
	must(t, err)
	p := &peer{zkconn.New(conn, events), t, conn}
	t.Cleanup(p.Close)
	lock := p.hold(locks.Fenced(), path)

	for _, step := range []func() error{lock.Unlock, lock.Lock, lock.Unlock} {
		failNext.Store(true)
		must(t, waittest.Receive(t, waittest.Go(step)))
	}
	connect(t).awaitNodes(path, 0)
}
