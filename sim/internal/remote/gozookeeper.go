package remote

import (
	"io"
	"log"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// ring is a zk.HostProvider that tries the servers in a fixed order. go-zookeeper's own shuffles them.
type ring struct {
	order []ensemble.ID
	// tried counts the dials since the last one that worked, from -1 at first.
	index, tried int
	onLap        func()
}

// Init implements zk.HostProvider.
func (r *ring) Init([]string) error { return nil }

// Len implements zk.HostProvider.
func (r *ring) Len() int { return len(r.order) }

// Next implements zk.HostProvider.
func (r *ring) Next() (address string, lapped bool) {
	r.index, r.tried = (r.index+1)%len(r.order), r.tried+1
	if lapped = r.tried > 0 && r.tried%len(r.order) == 0; lapped && r.onLap != nil {
		r.onLap()
	}
	return Address(r.order[r.index]), lapped
}

// Connected implements zk.HostProvider.
func (r *ring) Connected() { r.tried = 0 }

// Address is the name of a server on the simulated network, which only a dialer of ours
// knows. Its port is one at which a client that ignores the dialer finds no ZooKeeper.
func Address(id ensemble.ID) string { return host + strconv.Itoa(int(id)) }

const host = "127.0.0.1:"

// ServerAt is the inverse of Address, or 0 if there is no such server.
func ServerAt(address string, servers int) ensemble.ID {
	port, isOurs := strings.CutPrefix(address, host)
	if id, _ := strconv.Atoi(port); isOurs && id >= 1 && id <= servers {
		return ensemble.ID(id)
	}
	return 0
}

var silence = log.New(io.Discard, "", 0)

// Connect starts a go-zookeeper connection that reaches its servers through dial.
// Replies may have up to limit bytes, or any number if that is 0. heard is told of every event, and
// onLap is called just before the library fails its queued calls because no server was reached. Both may be nil.
func Connect(order []ensemble.ID, timeout time.Duration, limit int, dial zk.Dialer, heard zk.EventCallback, onLap func()) (*zk.Conn, <-chan zk.Event) {
	conn, events, err := zk.Connect([]string{Address(1)}, timeout,
		zk.WithDialer(dial), zk.WithHostProvider(&ring{order: order, index: -1, tried: -1, onLap: onLap}), zk.WithEventCallback(heard),
		zk.WithLogger(silence), zk.WithLogInfo(false), zk.WithMaxBufferSize(limit))
	if err != nil {
		panic(err) // it fails only without servers, or in a provider's Init
	}
	return conn, events
}

// LimitDial closes a line if TCP's handshake would have outlasted go-zookeeper's dial.
func LimitDial(l *loop.Loop, line *Line) {
	l.After(client.ProfileOf(recipes.Go).DialTimeout, func() {
		if line.Session == 0 && !line.End.Established() {
			line.Closed()
		}
	})
}
