package localzk

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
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
