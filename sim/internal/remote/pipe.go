package remote

import (
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Pipe is a connection in memory: a net.Conn to a client, and a Socket to its
// Line. Neither side's writes block, unless it is told to ConfirmWrites.
type Pipe struct {
	// packet is given the body of each packet that the client writes, and then nil at its close.
	packet func(body []byte)
	// OnWord, if set before the first write, is given a four-letter command that comes in place of the first packet.
	OnWord func(word string)

	mu                      sync.Mutex
	changed                 sync.Cond
	unread, uncut           []byte
	hungUp, closed, waiting bool
	// asked is set after a command. Nothing that follows it is read.
	asked bool
	// written counts the client's packets. If confirms is set, a write waits until as many have been confirmed.
	written, confirmed int
	confirms           bool
	deadline           time.Time
	// alarm wakes a reader at alarmAt, which is not after the deadline.
	alarm   *time.Timer
	alarmAt time.Time
}

// NewPipe returns a pipe that calls packet on the client's goroutines, one call at a time.
func NewPipe(packet func(body []byte)) *Pipe {
	p := &Pipe{packet: packet}
	p.changed.L = &p.mu
	return p
}

// Deliver implements Socket.
func (p *Pipe) Deliver(packets []byte) { p.change(func() { p.unread = append(p.unread, packets...) }) }

// HangUp implements Socket.
func (p *Pipe) HangUp() { p.change(func() { p.hungUp = true }) }

// ConfirmWrites makes each later write wait until Confirm has been called for every packet so far, or else fail at a hang-up.
// A connection can then be reset just before a write, although nobody knew of that write until it was made.
func (p *Pipe) ConfirmWrites() { p.change(func() { p.confirms = true }) }

// Confirm says that the oldest unconfirmed packet has gone out.
func (p *Pipe) Confirm() { p.change(func() { p.confirmed++ }) }

func (p *Pipe) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.changed.Broadcast()
}

func (p *Pipe) Read(buffer []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		switch {
		case p.closed:
			return 0, net.ErrClosed
		case len(p.unread) > 0:
			n := copy(buffer, p.unread)
			p.unread = p.unread[:copy(p.unread, p.unread[n:])]
			return n, nil
		case p.hungUp:
			return 0, io.EOF
		case p.deadline.IsZero():
		case !time.Now().Before(p.deadline):
			return 0, os.ErrDeadlineExceeded
		default:
			p.setAlarm()
		}
		p.waiting = true
		p.changed.Wait()
		p.waiting = false
	}
}

// setAlarm leaves an earlier alarm as it is, since every packet moves the deadline.
func (p *Pipe) setAlarm() {
	if !p.alarmAt.IsZero() && !p.alarmAt.After(p.deadline) {
		return
	}
	p.alarmAt = p.deadline
	if p.alarm == nil {
		p.alarm = time.AfterFunc(time.Until(p.deadline), func() { p.change(func() { p.alarmAt = time.Time{} }) })
	} else {
		p.alarm.Reset(time.Until(p.deadline))
	}
}

func (p *Pipe) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.writeError(); err != nil {
		return 0, err
	}
	if p.asked {
		return len(data), nil
	}
	p.uncut = append(p.uncut, data...)
	if p.asked = p.OnWord != nil && p.written == 0 && len(p.uncut) >= 4 && isWord(string(p.uncut[:4])); p.asked {
		p.OnWord(string(p.uncut[:4]))
		return len(data), nil
	}
	for {
		body, rest, err := jute.CutPacket(p.uncut)
		if err != nil {
			p.hungUp = true // as a server does
			p.changed.Broadcast()
			return len(data), err
		}
		if body == nil {
			break
		}
		p.uncut = rest[:len(rest):len(rest)]
		p.written++
		p.packet(body)
	}
	for own := p.written; p.confirms && p.confirmed < own; p.changed.Wait() {
		if err := p.writeError(); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// writeError is what a TCP socket in the pipe's state would answer a write with.
func (p *Pipe) writeError() error {
	switch {
	case p.closed:
		return &net.OpError{Op: "write", Net: "tcp", Err: net.ErrClosed}
	case p.hungUp:
		return znode.SocketError.Err()
	default:
		return nil
	}
}

// Close implements net.Conn.
func (p *Pipe) Close() error {
	p.change(func() {
		if !p.closed {
			p.closed = true
			p.packet(nil)
		}
		if p.alarm != nil {
			p.alarm.Stop()
		}
	})
	return nil
}

// SetReadDeadline implements net.Conn.
func (p *Pipe) SetReadDeadline(t time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deadline = t
	if p.waiting {
		p.changed.Broadcast()
	}
	return nil
}

// SetDeadline implements net.Conn.
func (p *Pipe) SetDeadline(t time.Time) error { return p.SetReadDeadline(t) }

// SetWriteDeadline implements net.Conn.
func (p *Pipe) SetWriteDeadline(time.Time) error { return nil }

// LocalAddr implements net.Conn.
func (p *Pipe) LocalAddr() net.Addr { return &net.UnixAddr{Net: "pipe"} }

// RemoteAddr implements net.Conn.
func (p *Pipe) RemoteAddr() net.Addr { return p.LocalAddr() }
