package network_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/network"
)

type (
	node = network.Node[int]
	cut  = network.Cut[int]
)

// delay is how long a message takes, in the nanoseconds that these tests count.
const delay = 10

// socket is one end of a connection, and what has reached it.
type socket struct {
	loop *loop.Loop
	end  *network.End[int]
	got  []int
	// closes counts the calls of Closed.
	closes int
	// log has each message and close with its time: "1@10 closed@20".
	log []string
}

func (s *socket) Receive(m *int) {
	s.got = append(s.got, *m)
	s.log = append(s.log, fmt.Sprintf("%d@%d", *m, s.loop.Now()))
}

func (s *socket) Closed() {
	s.closes++
	s.log = append(s.log, fmt.Sprintf("closed@%d", s.loop.Now()))
}

// pair is a network of two nodes, on which a dials b.
type pair struct {
	loop      loop.Loop
	net       network.Network[int]
	a, b      *node
	near, far *socket
}

func newPair(seed uint64, jitter time.Duration) *pair {
	p := new(pair)
	p.loop.Reset((&choice.Source{Seed: int64(seed)}).Stream(0))
	p.net.Reset(&p.loop, delay, jitter)
	p.a, p.b = p.newNode(), p.newNode()
	p.near, p.far = &socket{loop: &p.loop}, &socket{loop: &p.loop}
	p.b.Accept = func(end *network.End[int], _ *int) network.Handler[int] {
		p.far.end = end
		return p.far
	}
	return p
}

func (p *pair) newNode() *node { return &node{Clock: loop.NewClock(&p.loop, 0)} }

func (p *pair) wait(d time.Duration) { p.loop.RunUntil(p.loop.Now() + d) }

// dial opens the connection with the message 0.
func (p *pair) dial() {
	p.near.end = p.net.Dial(p.a, p.b, p.near)
	p.near.end.Send(0)
}

func (p *pair) severFor(d time.Duration, c cut) {
	p.net.Sever(&c)
	p.loop.After(d, func() { p.net.Heal(&c) })
}

// want lets everything arrive, and checks the log of each end.
func (p *pair) want(t *testing.T, near, far string) {
	t.Helper()
	p.wait(time.Second)
	if gotNear, gotFar := strings.Join(p.near.log, " "), strings.Join(p.far.log, " "); gotNear != near || gotFar != far {
		t.Errorf("a has %q and b has %q, want %q and %q", gotNear, gotFar, near, far)
	}
}

func nodes(list ...*node) []*node { return list }

// At time 10, as the fault strikes, 1 is on its way from a to b and 2 from b to a.
// At time 15 a sends 3.
func TestFaultsOnAConnection(t *testing.T) {
	tests := []struct {
		name   string
		strike func(*pair)
		a, b   string
	}{
		{"none", func(*pair) {}, "2@20", "1@20 3@25"},
		{"close", func(p *pair) { p.near.end.Close() }, "", "1@20 closed@20"},
		{"break", func(p *pair) { p.near.end.Break() }, "closed@20", "closed@20"},
		{"crash", func(p *pair) { p.b.Crash() }, "closed@20", ""},
		{"lag", func(p *pair) { p.b.Lag = 100 }, "2@20", "1@20 3@125"},
		{"freeze", func(p *pair) { p.b.Clock.Freeze(90) }, "2@20", "1@100 3@100"},
		{"reset", func(p *pair) { p.severFor(90, cut{From: nodes(p.b)}) }, "closed@20", "closed@20"},
		{"one-way reset", func(p *pair) {
			p.severFor(90, cut{From: nodes(p.b), OneWay: true})
		}, "closed@20", "closed@20"},
		{"silence", func(p *pair) {
			p.severFor(90, cut{From: nodes(p.b), Silent: true})
		}, "2@110", "1@110 3@110"},
		{"one-way silence", func(p *pair) {
			p.severFor(90, cut{From: nodes(p.a), To: nodes(p.b), Silent: true, OneWay: true})
		}, "2@20", "1@110 3@110"},
		{"two silences", func(p *pair) {
			p.severFor(90, cut{From: nodes(p.a), Silent: true})
			p.severFor(190, cut{From: nodes(p.b), Silent: true})
		}, "2@210", "1@210 3@210"},
		{"silence hides a crash", func(p *pair) {
			p.severFor(90, cut{From: nodes(p.b), Silent: true})
			p.b.Crash()
		}, "closed@110", ""},
		{"both on one side", func(p *pair) { p.severFor(90, cut{From: nodes(p.a, p.b)}) }, "2@20", "1@20 3@25"},
		{"a cut from another node", func(p *pair) {
			p.severFor(90, cut{From: nodes(p.a), To: nodes(p.newNode())})
		}, "2@20", "1@20 3@25"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := newPair(1, 0)
			p.dial()
			p.wait(delay)
			p.far.log = nil
			p.near.end.Send(1)
			p.far.end.Send(2)
			test.strike(p)
			p.wait(delay / 2)
			p.near.end.Send(3)
			p.want(t, test.a, test.b)
		})
	}
}

func TestDial(t *testing.T) {
	tests := []struct {
		name    string
		prepare func(*pair)
		// established is whether the handshake is done at time 50.
		established bool
		a, b        string
	}{
		{"accepted", func(*pair) {}, true, "", "0@10"},
		{"nobody listens", func(p *pair) { p.b.Accept = nil }, false, "closed@20", ""},
		{"turned away", func(p *pair) {
			p.b.Accept = func(*network.End[int], *int) network.Handler[int] { return nil }
		}, false, "closed@20", ""},
		{"across a reset", func(p *pair) { p.severFor(100, cut{From: nodes(p.b)}) }, false, "closed@10", ""},
		{"into a reset", func(p *pair) {
			p.loop.After(5, func() { p.severFor(100, cut{From: nodes(p.b)}) })
		}, false, "closed@20", ""},
		{"across a silence", func(p *pair) {
			p.severFor(100, cut{From: nodes(p.b), Silent: true})
		}, false, "", "0@110"},
		{"with no way back", func(p *pair) {
			p.severFor(100, cut{From: nodes(p.b), Silent: true, OneWay: true})
		}, false, "", "0@10"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := newPair(1, 0)
			test.prepare(p)
			p.dial()
			p.wait(50)
			if got := p.near.end.Established(); got != test.established {
				t.Errorf("established is %t", got)
			}
			p.want(t, test.a, test.b)
		})
	}
}
