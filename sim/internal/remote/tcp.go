package remote

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/zk/jute"
)

const (
	// helloLimit is how long a connection may take over its first packet, as in ZooKeeper.
	helloLimit = 10 * time.Second
	// lingerLimit is how long a client has to read the end of its stream.
	lingerLimit = 2 * time.Second
	// backlogLimit is how many bytes may wait, in either direction, before the client's packets are left unread.
	backlogLimit = 64 << 10
	// packetCost is about what a waiting packet takes beyond its bytes.
	packetCost = 64
)

// tcpSocket is a Socket with a goroutine for each direction, so that the loop
// never waits for a client. One that sends too fast, or does not read, is held up by TCP.
type tcpSocket struct {
	owner *owner
	conn  *net.TCPConn
	// packet and paused belong to the loop.
	packet func(body []byte)
	paused bool

	mu             sync.Mutex
	room, writable sync.Cond
	// inbox has the packets that wait for the loop, and unread is their cost.
	inbox  [][]byte
	unread int
	// posted is set while a call of drain is on its way.
	posted bool
	outbox []byte
	// unsent counts the outbox, and the write that is under way.
	unsent int
	hungUp bool
	// garbled is why no more packets are read, if the client is to blame.
	garbled error
}

func serveTCP(o *owner, workers *sync.WaitGroup, conn *net.TCPConn) {
	s := &tcpSocket{owner: o, conn: conn}
	s.room.L, s.writable.L = &s.mu, &s.mu
	drop := func() {
		_ = conn.Close() // it may be closed already
		s.HangUp()
	}
	defer context.AfterFunc(o.ctx, drop)()
	workers.Go(s.read)
	s.write()
	drop()
}

// Deliver implements Socket.
func (s *tcpSocket) Deliver(packets []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hungUp {
		s.outbox, s.unsent = append(s.outbox, packets...), s.unsent+len(packets)
		s.writable.Signal()
	}
}

// HangUp implements Socket.
func (s *tcpSocket) HangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hungUp {
		s.hungUp = true
		_ = s.conn.SetWriteDeadline(time.Now().Add(lingerLimit)) // it fails only if closed
		s.writable.Signal()
		s.room.Signal()
	}
}

// Pause implements throttled.
func (s *tcpSocket) Pause(paused bool) {
	s.paused = paused
	if !paused {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.wake()
	}
}

func (s *tcpSocket) read() {
	reader := bufio.NewReader(s.conn)
	_ = s.conn.SetReadDeadline(time.Now().Add(helloLimit)) // it fails only if closed
	if start, err := reader.Peek(4); err == nil && isWord(string(start)) {
		word := string(start)
		s.owner.post(func() {
			s.Deliver([]byte(s.owner.word(word)))
			s.HangUp()
		})
		return
	}
	body, err := jute.ReadPacket(reader, jute.MaxRequest)
	if err != nil && !errors.Is(err, jute.ErrGarbled) {
		s.HangUp()
		return
	}
	_ = s.conn.SetReadDeadline(time.Time{})
	for err == nil && s.queue(body) {
		body, err = jute.ReadPacket(reader, jute.MaxRequest)
	}
	if errors.Is(err, jute.ErrGarbled) {
		s.mu.Lock()
		s.garbled = err
		s.mu.Unlock()
	}
	s.queue(nil)
}

// Garbled implements framing.
func (s *tcpSocket) Garbled() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.garbled
}

// queue passes a packet to the loop, waits for room for the next, and reports whether that is wanted.
func (s *tcpSocket) queue(body []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inbox, s.unread = append(s.inbox, body), s.unread+len(body)+packetCost
	s.wake()
	for s.unread > backlogLimit && !s.hungUp {
		s.room.Wait()
	}
	return !s.hungUp
}

// wake has the loop look at the inbox. The caller holds the lock.
func (s *tcpSocket) wake() {
	if !s.posted && len(s.inbox) > 0 {
		s.posted = true
		s.owner.post(s.drain)
	}
}

func (s *tcpSocket) drain() {
	if s.packet == nil {
		s.packet = s.owner.accept(s)
	}
	for _, body := range s.take() {
		s.packet(body)
	}
}

// take gives the loop a few packets, so that every client has its turn, and
// that no more replies are called for while many are unsent.
func (s *tcpSocket) take() (packets [][]byte) {
	const turn = 16
	s.mu.Lock()
	defer s.mu.Unlock()
	s.posted = false
	if s.paused || s.unsent > backlogLimit && !s.hungUp {
		return nil
	}
	n := min(len(s.inbox), turn)
	packets = append(packets, s.inbox[:n]...)
	clear(s.inbox[:n])
	s.inbox = s.inbox[n:]
	for _, body := range packets {
		s.unread -= len(body) + packetCost
	}
	if s.unread <= backlogLimit/2 {
		s.room.Signal()
	}
	s.wake()
	return packets
}

func (s *tcpSocket) write() {
	var batch []byte
	for {
		batch = s.swap(batch)
		if len(batch) == 0 {
			return
		}
		if _, err := s.conn.Write(batch); err != nil {
			return
		}
	}
}

// swap takes back the bytes that have been written, and waits for more. There are none at the end of the stream.
func (s *tcpSocket) swap(written []byte) (next []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsent -= len(written)
	s.wake()
	for len(s.outbox) == 0 && !s.hungUp {
		s.writable.Wait()
	}
	if cap(written) > 2*backlogLimit {
		written = nil
	}
	next, s.outbox = s.outbox, written[:0]
	return next
}
