package localzk

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/finesleep"
)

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
