// Package network carries messages between simulated nodes over TCP-like
// connections, which keep their order and lose data only by breaking.
package network

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/sim/internal/loop"
)

// Handler is the owner of one end of a connection.
type Handler[M any] interface {
	// Receive handles a message, which is only valid during the call.
	Receive(*M)
	// Closed says that the peer has closed the connection, or that it broke.
	Closed()
}

// Node is a machine.
type Node[M any] struct {
	Name  string
	Clock loop.Clock
	// Accept returns the handler for a new connection, given its first message.
	// The connection is refused when Accept is nil or returns nil.
	Accept func(*End[M], *M) Handler[M]
	// Lag is added to every message to or from the node.
	Lag time.Duration
	Machine

	ends []*End[M]
}

// Reset makes n a new machine, and keeps its memory.
func (n *Node[M]) Reset(name string, clock loop.Clock) {
	*n = Node[M]{Name: name, Clock: clock, ends: n.ends[:0]}
}

// Crash resets every connection. Only the peers hear of it.
func (n *Node[M]) Crash() {
	for len(n.ends) > 0 {
		end := n.ends[len(n.ends)-1]
		end.Break()
		end.Close()
	}
}

// Network joins the nodes of one run.
type Network[M any] struct {
	Loop *loop.Loop
	// A message takes Delay, and up to Jitter more.
	Delay, Jitter time.Duration
	// Costs is nil if nothing else takes time.
	Costs *Costs[M]
	// Tap sees each message just before its receiver does.
	Tap func(from, to *Node[M], message *M)

	cuts []*Cut[M]
	// stalled are the ends whose next packet waits behind a cut.
	stalled []*End[M]
	spare   *packet[M]
	ends    slab.Slab[[2]End[M]]
}

// Reset forgets every connection and cut, and keeps their memory.
func (n *Network[M]) Reset(l *loop.Loop, delay, jitter time.Duration) {
	*n = Network[M]{Loop: l, Delay: delay, Jitter: jitter, spare: n.spare, ends: n.ends}
	n.ends.Recycle()
}

// Dial opens a connection. The peer learns of it from the first message.
func (n *Network[M]) Dial(from, to *Node[M], handler Handler[M]) *End[M] {
	ends := n.ends.New()
	near, far := &ends[0], &ends[1]
	*near = End[M]{net: n, node: from, peer: far, handler: handler}
	*far = End[M]{net: n, node: to, peer: near}
	from.ends = append(from.ends, near)
	if n.Refuses(from, to) {
		near.Break()
	}
	return near
}

// Cut stops traffic from some nodes to others.
type Cut[M any] struct {
	// From and To are the two sides. A nil To is every node outside From.
	From, To []*Node[M]
	// ToEach, if set, picks out the second side in place of To. It can take in nodes that do not exist yet.
	ToEach func(*Node[M]) bool
	// OneWay lets traffic from To reach From.
	OneWay bool
	// A silent cut holds packets back until it heals, as TCP's retries do. Any
	// other breaks the connections across it, both ways, and refuses new ones.
	Silent bool
}

func (c *Cut[M]) blocks(from, to *Node[M]) bool {
	return c.leads(from, to) || (!c.OneWay || !c.Silent) && c.leads(to, from)
}

func (c *Cut[M]) leads(from, to *Node[M]) bool {
	if c.ToEach != nil {
		return slices.Contains(c.From, from) && c.ToEach(to)
	}
	return slices.Contains(c.From, from) && (c.To == nil && !slices.Contains(c.From, to) || slices.Contains(c.To, to))
}

// Sever applies a cut until Heal.
func (n *Network[M]) Sever(cut *Cut[M]) {
	n.cuts = append(n.cuts, cut)
	if cut.Silent {
		return
	}
	for _, node := range cut.From {
		for _, end := range node.ends {
			if cut.blocks(node, end.peer.node) {
				end.Break()
			}
		}
	}
}

// Heal lifts a cut, and lets the packets that it held go on.
func (n *Network[M]) Heal(cut *Cut[M]) {
	n.cuts = slices.DeleteFunc(n.cuts, func(c *Cut[M]) bool { return c == cut })
	for _, end := range n.stalled {
		n.Loop.At(n.Loop.Now()+n.draw(n.path(end.peer.node, end.node)), end)
	}
	n.stalled = n.stalled[:0]
}

// Refuses reports whether a cut resets the connections between two nodes.
func (n *Network[M]) Refuses(from, to *Node[M]) bool { return n.cut(from, to, false) }

// Holds reports whether a silent cut holds back what one node sends another.
func (n *Network[M]) Holds(from, to *Node[M]) bool { return n.cut(from, to, true) }

func (n *Network[M]) cut(from, to *Node[M], silent bool) bool {
	for _, cut := range n.cuts {
		if cut.Silent == silent && cut.blocks(from, to) {
			return true
		}
	}
	return false
}
