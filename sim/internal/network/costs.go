package network

import "time"

// Span is a time that something takes: Least, and up to Spread more.
type Span struct{ Least, Spread time.Duration }

// Costs is what a message takes beyond the network's own delay. Each machine
// has one processor and one outgoing link, at which messages queue.
type Costs[M any] struct {
	// Across takes the place of the network's delay between nodes of different sites. Its indexes are the two sites.
	Across [][]Span
	// Work is what a server spends on each message that it sends or receives.
	Work Span
	// Megabits is each link's speed in Mbit/s, or 0 for no limit. Size gives a message's bytes.
	Megabits int
	Size     func(*M) int
}

// Machine is the part of a node that Costs depends on.
type Machine struct {
	Site   int
	Server bool
	// The processor and the link are busy until these times.
	working, sending time.Duration
}

// path is the time that a message is on its way from one node to another.
func (n *Network[M]) path(from, to *Node[M]) Span {
	span := Span{n.Delay, n.Jitter}
	if n.Costs != nil && from.Site != to.Site {
		span = n.Costs.Across[from.Site][to.Site]
	}
	span.Least += from.Lag + to.Lag
	return span
}

func (n *Network[M]) draw(s Span) time.Duration { return s.Least + n.Loop.Within(s.Spread) }

// work returns when a node will have dealt with one more message.
func (n *Network[M]) work(node *Node[M]) time.Duration {
	if !node.Server {
		return n.Loop.Now()
	}
	node.working = max(node.working, n.Loop.Now()) + n.draw(n.Costs.Work)
	return node.working
}

// departure returns when a message will have left a node.
func (n *Network[M]) departure(from *Node[M], message *M) time.Duration {
	from.sending = max(from.sending, n.work(from))
	if megabits := n.Costs.Megabits; megabits > 0 {
		from.sending += time.Duration(n.Costs.Size(message)) * 8 * time.Microsecond / time.Duration(megabits)
	}
	return from.sending
}
