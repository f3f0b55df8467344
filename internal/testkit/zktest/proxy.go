package zktest

import (
	"encoding/binary"
	"math"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/zk/jute"
)

// Proxy stands between one client and a server.
type Proxy struct {
	listener net.Listener
	workers  sync.WaitGroup

	mu          sync.Mutex
	server      string
	conns       []*proxiedConn
	cut, closed bool
	// traps are those that no call has sprung yet.
	traps []*Trap
}

// proxiedConn is one connection through the proxy.
type proxiedConn struct {
	client, server net.Conn
	broken         chan struct{}
	// sprung has the traps that wait for a reply, by xid. The proxy's mutex guards it.
	sprung map[int32]*Trap
}

// NewProxy returns a proxy to the server at Address, which lasts as long as the test.
func NewProxy(t testing.TB) *Proxy {
	t.Helper()
	return NewProxyTo(t, Address(t))
}

// NewProxyTo is NewProxy for another server.
func NewProxyTo(t testing.TB, server string) *Proxy {
	t.Helper()
	p := &Proxy{server: server}
	var err error
	if p.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	p.workers.Go(p.accept)
	t.Cleanup(func() {
		p.locked(func() { p.closed = true })
		shut(p.listener)
		p.Reset()
		p.workers.Wait()
	})
	return p
}

// Address is where the client should connect.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Reset closes the current connections.
func (p *Proxy) Reset() { p.locked(p.reset) }

// Redirect sends later connections to another server.
func (p *Proxy) Redirect(server string) { p.locked(func() { p.server = server }) }

// Cut silently discards everything, in both directions, until Heal.
func (p *Proxy) Cut() { p.locked(func() { p.cut = true }) }

// Heal ends a cut, and closes the connections that lost data to it.
func (p *Proxy) Heal() {
	p.locked(func() {
		p.cut = false
		p.reset()
	})
}

func (p *Proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *Proxy) reset() {
	for _, l := range p.conns {
		shut(l.client)
		shut(l.server)
		close(l.broken)
	}
	p.conns = nil
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.locked(func() { p.join(client) })
	}
}

func (p *Proxy) join(client net.Conn) {
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		shut(client)
		return
	}
	l := &proxiedConn{client, server, make(chan struct{}), map[int32]*Trap{}}
	p.conns = append(p.conns, l)
	if p.closed {
		p.reset()
	}
	p.workers.Go(func() { p.relay(l, client, server, p.trapOfRequest) })
	p.workers.Go(func() { p.relay(l, server, client, trapOfReply) })
}

// settling holds up the first packets after a handshake. go-zookeeper has a data
// race, on its last zxid, if a reply comes before it has sent setWatches.
const settling = 50 * time.Millisecond

// relay copies packets one way. It asks trapOf, under the mutex, about each one after the handshake.
func (p *Proxy) relay(l *proxiedConn, from, to net.Conn, trapOf func(l *proxiedConn, body []byte) *Trap) {
	for handshake := true; ; handshake = false {
		body, err := jute.ReadPacket(from, math.MaxInt32)
		var cut bool
		var trap *Trap
		p.locked(func() {
			cut = p.cut
			if err == nil && !cut && !handshake {
				trap = trapOf(l, body)
			}
		})
		switch {
		case err != nil && cut:
			return // not even the end of the stream gets through
		case err != nil:
			shut(to)
			return
		case !cut:
			packet := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
			trap.around(l, func() { _, _ = to.Write(packet) }) // the other direction notices a failure
		}
		if handshake {
			time.Sleep(settling)
		}
	}
}
