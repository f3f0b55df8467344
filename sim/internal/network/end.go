package network

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/slab"
)

// End is one end of a connection.
type End[M any] struct {
	net     *Network[M]
	node    *Node[M]
	peer    *End[M]
	handler Handler[M]
	// first and last are the ends of the list of packets on their way here. While there are any,
	// the end is scheduled in the loop or listed as stalled, exactly once.
	first, last *packet[M]
	closed      bool
	broken      bool
}

type packet[M any] struct {
	message M
	due     time.Duration
	next    *packet[M]
	// final marks the end of the stream, and carries no message.
	final bool
	// worked is set once the receiver's processor has been charged for the packet.
	worked bool
}

// Send queues a message for the peer. It is lost if the connection has ended.
func (e *End[M]) Send(message M) { e.peer.expect(&message) }

// Ended reports whether either side has ended the connection, though this one may have yet to hear of it.
func (e *End[M]) Ended() bool { return e.closed || e.broken || e.peer.closed }

// Close ends the connection. The peer gets what was sent before, and then Closed.
func (e *End[M]) Close() {
	if e.closed {
		return
	}
	e.detach()
	if !e.broken && !e.peer.closed {
		e.peer.expect(nil)
	}
}

// Break resets the connection: what is on its way is lost, and both ends get Closed.
func (e *End[M]) Break() {
	for _, end := range [...]*End[M]{e, e.peer} {
		if !end.broken {
			end.broken = true
			end.expect(nil)
		}
	}
}

// Established reports whether the TCP handshake could have completed by now.
func (e *End[M]) Established() bool {
	return e.peer.handler != nil && !e.net.Holds(e.peer.node, e.node)
}

// Reaches reports whether the peer's machine is up, and packets get there and back.
func (e *End[M]) Reaches() bool {
	n, here, there := e.net, e.node, e.peer.node
	return there.Accept != nil && !n.Refuses(here, there) && !n.Holds(here, there) && !n.Holds(there, here)
}

func (e *End[M]) detach() {
	e.closed = true
	if i := slices.Index(e.node.ends, e); i >= 0 {
		e.node.ends = slab.Without(e.node.ends, i)
	}
}

// expect adds a packet to those on their way to e. Without a message, it is the end of the stream.
// All the work of Send is here, so that the compiler inlines Send and copies the message only once.
func (e *End[M]) expect(message *M) {
	if message != nil && e.peer.Ended() {
		return
	}
	n := e.net
	p := n.spare
	if p == nil {
		p = new(packet[M])
	}
	n.spare, p.next, p.final, p.worked = p.next, nil, message == nil, false
	leaves := n.Loop.Now()
	if message != nil {
		if p.message = *message; n.Costs != nil {
			leaves = n.departure(e.peer.node, &p.message)
		}
	}
	p.due = leaves + n.draw(n.path(e.peer.node, e.node))
	if e.first == nil {
		e.first = p
		n.Loop.At(p.due, e)
	} else {
		e.last.next = p
	}
	e.last = p
}

// Fire delivers the first packet, unless a cut or a frozen node holds it up.
func (e *End[M]) Fire() {
	n := e.net
	if len(n.cuts) > 0 && n.Holds(e.peer.node, e.node) {
		n.stalled = append(n.stalled, e)
		return
	}
	if e.node.Clock.Frozen() {
		e.node.Clock.Postpone(e)
		return
	}
	p := e.first
	if n.Costs != nil && e.node.Server && !p.worked && !p.final {
		p.worked = true
		n.Loop.At(n.work(e.node), e)
		return
	}
	e.first = p.next
	if e.first != nil {
		n.Loop.At(e.first.due, e)
	}
	switch {
	case e.closed:
	case p.final:
		e.detach()
		if e.handler != nil {
			e.handler.Closed()
		}
	case e.broken:
	case e.handler != nil || e.accept(&p.message):
		if n.Tap != nil {
			n.Tap(e.peer.node, e.node, &p.message)
		}
		e.handler.Receive(&p.message)
	}
	p.next, n.spare = n.spare, p
}

func (e *End[M]) accept(first *M) bool {
	if e.node.Accept != nil && !e.net.Refuses(e.peer.node, e.node) {
		e.handler = e.node.Accept(e, first)
	}
	if e.handler == nil {
		e.Close()
		return false
	}
	e.node.ends = append(e.node.ends, e)
	return true
}
