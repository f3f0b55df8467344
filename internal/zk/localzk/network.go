package localzk

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/finesleep"
)

// Link is the state of the network from one server to another. The zero Link is open.
type Link struct {
	// Reset breaks and refuses the connections between the two, in both directions.
	Reset bool
	// Held silently holds back what is sent, the end of a stream included, until it is lifted.
	Held bool
	// Delay is added to each byte, and does not limit throughput.
	Delay time.Duration
}

// route is one direction between two servers.
type route struct{ from, to int }

func (r route) back() route { return route{r.to, r.from} }

// peerAddress is the pair of ports at which a server is reached by another.
type peerAddress struct{ quorum, election int }

// network carries all that the servers say to each other. Each server has its own pair of proxy
// ports for each peer, which is how a connection's two ends are known.
type network struct {
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	proxies map[route]peerAddress
	links   map[route]Link
	// changed is closed, and replaced, when a link is set.
	changed chan struct{}
	relays  map[*relay]bool
}

func newNetwork() *network {
	n := &network{
		proxies: map[route]peerAddress{}, links: map[route]Link{},
		changed: make(chan struct{}), relays: map[*relay]bool{},
	}
	n.ctx, n.stop = context.WithCancel(context.Background())
	return n
}

// view opens a server's proxies, and returns where it is to find each server, itself included.
func (n *network) view(from *server, servers []*server) ([]peerAddress, error) {
	var view []peerAddress
	for _, to := range servers {
		address := peerAddress{to.quorum.number, to.election.number}
		if to != from {
			r := route{from.id, to.id}
			quorum, quorumErr := n.proxy(target{r, to.quorum.address(), false})
			election, electionErr := n.proxy(target{r, to.election.address(), true})
			if err := errors.Join(quorumErr, electionErr); err != nil {
				return nil, err
			}
			address = peerAddress{quorum, election}
			n.mu.Lock()
			n.proxies[r] = address
			n.mu.Unlock()
		}
		view = append(view, address)
	}
	return view, nil
}

// proxy listens on a new port, which it returns, for connections to a target.
func (n *network) proxy(t target) (int, error) {
	listener, err := listen()
	if err != nil {
		return 0, err
	}
	n.workers.Go(func() {
		<-n.ctx.Done()
		shut(listener)
	})
	n.workers.Go(func() {
		for n.ctx.Err() == nil {
			if conn, err := listener.AcceptTCP(); err == nil {
				n.workers.Go(func() { n.serve(conn, t) })
			} else {
				pause(n.ctx, redialInterval) // it may be a passing shortage of descriptors
			}
		}
	})
	return portOf(listener), nil
}

func (n *network) serve(caller *net.TCPConn, t target) {
	r := &relay{network: n, target: t}
	r.ctx, r.cancel = context.WithCancel(n.ctx)
	defer r.cancel()
	n.mu.Lock()
	n.relays[r] = true
	if n.links[t.route].Reset || n.links[t.route.back()].Reset {
		r.cancel()
	}
	n.mu.Unlock()

	r.run(caller)

	n.mu.Lock()
	delete(n.relays, r)
	n.mu.Unlock()
}

func (n *network) set(way route, l Link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.links[way] = l
	for r := range n.relays {
		if l.Reset && (r.route == way || r.route == way.back()) {
			r.cancel()
		}
	}
	close(n.changed)
	n.changed = make(chan struct{})
}

// link returns a route's state, and a channel that closes when it may have changed.
func (n *network) link(way route) (Link, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.links[way], n.changed
}

func (n *network) electionProxy(way route) port {
	n.mu.Lock()
	defer n.mu.Unlock()
	return port{number: n.proxies[way].election}
}

func (n *network) close() {
	n.stop()
	n.workers.Wait()
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// target is what a proxy port leads to. Its route runs from the caller to the callee.
type target struct {
	route    route
	address  string
	election bool
}

// relay carries one connection between two servers. Cancelling it resets both ends.
type relay struct {
	target
	network *network
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// chunk is what one read gave. One with no data is the end of the stream.
type chunk struct {
	data []byte
	sent time.Time
}

const (
	// chunksInFlight bounds one direction's memory. Beyond it the sender is made to wait.
	chunksInFlight = 1 << 14
	// A follower gives a new leader about this long to open its port. The proxy has accepted
	// already, so it must do that waiting in the follower's place.
	leaderPatience = 500 * time.Millisecond
	redialInterval = 10 * time.Millisecond
)

func (r *relay) run(caller *net.TCPConn) {
	defer r.workers.Wait()
	defer r.own(caller)()

	// The callee is not dialled until there is something to tell it. It takes election
	// connections one at a time, so a silent one would shut out all its other peers.
	var hello []byte
	if r.election {
		if hello = r.readHello(caller); hello == nil {
			return
		}
	}
	dialled := time.Now()
	requests := r.read(caller)
	if !r.await(r.route, dialled) {
		return
	}
	callee, err := r.dial()
	if err != nil {
		r.await(r.route.back(), time.Now()) // the refusal travels like anything else
		r.cancel()
		return
	}
	defer r.own(callee)()
	_, _ = callee.Write(hello) // reading will meet the same failure

	var directions sync.WaitGroup
	directions.Go(func() { r.deliver(r.route, requests, callee) })
	r.deliver(r.route.back(), r.read(callee), caller)
	directions.Wait()
}

// own resets a connection as soon as the relay is cancelled, and returns how to close it.
func (r *relay) own(conn *net.TCPConn) (release func()) {
	end := func() {
		if r.ctx.Err() != nil {
			_ = conn.SetLinger(0) // it fails only on a closed connection
		}
		shut(conn)
	}
	stop := context.AfterFunc(r.ctx, end)
	return func() {
		stop()
		end()
	}
}

// readHello returns the opening of an election connection, or nil if there is none. The callee
// may dial back to the address in it, so that is changed to the callee's proxy for the caller.
func (r *relay) readHello(caller io.Reader) []byte {
	const versionAndID, lengthSize = 16, 4
	head := make([]byte, versionAndID+lengthSize)
	if _, err := io.ReadFull(caller, head); err != nil {
		return nil
	}
	if _, err := io.CopyN(io.Discard, caller, int64(binary.BigEndian.Uint32(head[versionAndID:]))); err != nil {
		return nil
	}
	address := r.network.electionProxy(r.route.back()).address()
	binary.BigEndian.PutUint32(head[versionAndID:], uint32(len(address)))
	return append(head, address...)
}

func (r *relay) dial() (*net.TCPConn, error) {
	deadline := time.Now().Add(leaderPatience)
	for {
		conn, err := new(net.Dialer).DialContext(r.ctx, "tcp4", r.address)
		if err == nil {
			return conn.(*net.TCPConn), nil
		}
		if r.election || r.ctx.Err() != nil || time.Now().After(deadline) {
			return nil, err
		}
		pause(r.ctx, redialInterval)
	}
}

// read notes when each chunk was sent, however far behind the delivery is.
func (r *relay) read(conn net.Conn) <-chan *chunk {
	chunks := make(chan *chunk, chunksInFlight)
	r.workers.Go(func() {
		buffer := make([]byte, 32<<10)
		for n := -1; n != 0; {
			n, _ = conn.Read(buffer) // every error reads nothing, and ends the stream
			select {
			case chunks <- &chunk{bytes.Clone(buffer[:n]), time.Now()}:
			case <-r.ctx.Done():
				return
			}
		}
	})
	return chunks
}

// deliver ignores failures to write. The sender must learn that the receiver has gone from the
// other direction, which may be held.
func (r *relay) deliver(way route, chunks <-chan *chunk, to *net.TCPConn) {
	for {
		select {
		case <-r.ctx.Done():
			return
		case c := <-chunks:
			if !r.await(way, c.sent) {
				return
			}
			if len(c.data) == 0 {
				_ = to.CloseWrite()
				return
			}
			_, _ = to.Write(c.data)
		}
	}
}

// await waits until something sent at that time may arrive. It is false if the relay is cancelled.
func (r *relay) await(way route, sent time.Time) bool {
	for {
		link, changed := r.network.link(way)
		if r.ctx.Err() != nil {
			return false
		}
		var due <-chan time.Time
		if !link.Held {
			left := link.Delay - time.Since(sent)
			if left <= 0 {
				return true
			}
			if left <= finesleep.Longest {
				finesleep.For(left)
				continue
			}
			due = time.After(left - finesleep.Longest)
		}
		select {
		case <-due:
		case <-changed:
		case <-r.ctx.Done():
		}
	}
}
