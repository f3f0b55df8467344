package zktest

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy stands between one client and the server.
type Proxy struct {
	listener net.Listener
	server   string
	workers  sync.WaitGroup

	mu          sync.Mutex
	conns       []net.Conn
	cut, closed bool
	// doomed is the opcode of the request whose reply is to be lost, or 0.
	doomed  int32
	dropped int
}

// OpCreate is the opcode of a create.
const OpCreate = 1

// NewProxy returns a proxy to the server at Address, which lasts as long as the test.
func NewProxy(t testing.TB) *Proxy {
	t.Helper()
	p := &Proxy{server: Address(t)}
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

// Cut silently discards everything, in both directions, until Heal.
func (p *Proxy) Cut() { p.locked(func() { p.cut = true }) }

// Heal ends a cut, and closes the connections that lost data to it.
func (p *Proxy) Heal() {
	p.locked(func() {
		p.cut = false
		p.reset()
	})
}

// DropReply closes the connection in place of the reply to the next request with that opcode.
func (p *Proxy) DropReply(opcode int32) { p.locked(func() { p.doomed = opcode }) }

// Dropped counts the replies that DropReply has lost.
func (p *Proxy) Dropped() (n int) {
	p.locked(func() { n = p.dropped })
	return n
}

func (p *Proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *Proxy) reset() {
	for _, conn := range p.conns {
		shut(conn)
	}
	p.conns = nil
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", p.server)
		if err != nil {
			shut(client)
			continue
		}
		p.locked(func() {
			if p.conns = append(p.conns, client, server); p.closed {
				p.reset()
			}
		})
		p.join(client, server)
	}
}

// join relays both ways. After the handshake, every packet starts with an xid,
// which in a request is followed by the opcode.
func (p *Proxy) join(client, server net.Conn) {
	var doomedXid atomic.Uint32
	p.workers.Go(func() {
		p.relay(client, server, func(request []byte) {
			if p.doomed != 0 && int32(binary.BigEndian.Uint32(request[4:])) == p.doomed {
				p.doomed = 0
				doomedXid.Store(binary.BigEndian.Uint32(request))
			}
		})
	})
	p.workers.Go(func() {
		p.relay(server, client, func(reply []byte) {
			if binary.BigEndian.Uint32(reply) == doomedXid.Load() {
				p.dropped++
				p.reset()
			}
		})
	})
}

// settling holds up the first packets after a handshake. go-zookeeper has a data
// race, on its last zxid, if a reply comes before it has sent setWatches.
const settling = 50 * time.Millisecond

// relay copies packets, and shows inspect, under the mutex, each one after the handshake.
func (p *Proxy) relay(from, to net.Conn, inspect func(body []byte)) {
	for handshake := true; ; handshake = false {
		packet, err := readPacket(from)
		var cut bool
		p.locked(func() {
			if cut = p.cut; err == nil && !cut && !handshake {
				inspect(packet[4:])
			}
		})
		switch {
		case err != nil && cut:
			return // not even the end of the stream gets through
		case err != nil:
			shut(to)
			return
		case !cut:
			_, _ = to.Write(packet) // the other direction notices a failure
		}
		if handshake {
			time.Sleep(settling)
		}
	}
}

func readPacket(conn net.Conn) ([]byte, error) {
	packet := make([]byte, 4)
	if _, err := io.ReadFull(conn, packet); err != nil {
		return nil, err
	}
	packet = append(packet, make([]byte, binary.BigEndian.Uint32(packet))...)
	_, err := io.ReadFull(conn, packet[4:])
	return packet, err
}
