package unmodified

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim/internal/remote"
)

// Endpoint is one client's way to the servers.
type Endpoint struct {
	// Name stays the same when the client restarts.
	Name           string
	Servers        []string
	SessionTimeout time.Duration
	Dial           zk.Dialer
	// Run ends when the run does.
	Run context.Context

	thread *thread
}

// Connect starts a go-zookeeper connection that does the same from the same seed. The threads of a client all get the same one.
func (e Endpoint) Connect() (*zk.Conn, <-chan zk.Event) {
	c := e.thread.goClient
	connect := func(heard zk.EventCallback) (*zk.Conn, <-chan zk.Event) {
		c.lapsSeen.Store(true)
		return remote.Connect(c.ring, e.SessionTimeout, c.run.packetLimit(), e.Dial, heard, c.noteFailedCalls)
	}
	if len(c.threads) == 1 {
		return connect(nil)
	}
	c.conn.once.Do(func() { c.conn.start(len(c.threads), connect) })
	return c.conn.Conn, c.conn.events[e.thread.number]
}

// Remark adds a line about the client to the run's story. It may be called from any goroutine.
func (e Endpoint) Remark(text string) {
	if e.thread.remarks.Load() < mostRemarks { // or a flood of lines would fill the loop's queue
		e.thread.post(func() { e.thread.remark(text) })
	}
}

// sharedConn is a connection with a channel of events for each thread, since an event can be received only once.
type sharedConn struct {
	*zk.Conn
	once   sync.Once
	events []chan zk.Event
}

func (s *sharedConn) start(threads int, connect func(zk.EventCallback) (*zk.Conn, <-chan zk.Event)) {
	const buffered = 6 // as in go-zookeeper, which also drops an event that does not fit
	for range threads {
		s.events = append(s.events, make(chan zk.Event, buffered))
	}
	conn, original := connect(func(e zk.Event) {
		for _, events := range s.events {
			select {
			case events <- e:
			default:
			}
		}
	})
	s.Conn = conn
	go func() {
		for range original {
			continue
		}
		for _, events := range s.events {
			close(events)
		}
	}()
}

func (r *run) refuseStray(address string) error {
	r.strayDial.CompareAndSwap(nil, &address)
	return fmt.Errorf("%s is not one of the simulated servers", address)
}

// go-zookeeper's buffer for replies would cost more than all else in a run in virtual time, so it starts small.
const smallPacket = 2 << 10

func (r *run) packetLimit() int {
	if r.engine.RealTime || r.check.largePackets {
		return 0
	}
	return smallPacket
}
