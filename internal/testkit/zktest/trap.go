package zktest

import (
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Point is how far a call has got.
type Point int

// The points.
const (
	Asked    Point = iota // the proxy has the request, and the server has not
	Sent                  // the request has gone on to the server
	Answered              // the proxy has the reply, and the client has not
)

// Trap catches one call on its way through a proxy.
type Trap struct {
	point  Point
	op     znode.Op
	prefix string
	// caught runs when the call gets to the point, after which it waits for released.
	caught            func()
	reached, released chan struct{}
}

// Hold stops the next call of that kind, whose path has that prefix, at a point. The call and
// all that follows it in its direction wait for Release, or are lost with their connection.
func (p *Proxy) Hold(point Point, op znode.Op, prefix string) *Trap {
	return p.set(point, op, prefix, func() {})
}

// Notice is a Hold that is released already.
func (p *Proxy) Notice(point Point, op znode.Op, prefix string) *Trap {
	trap := p.Hold(point, op, prefix)
	trap.Release()
	return trap
}

// Drop is a Hold that closes the connection as soon as it has caught its call.
func (p *Proxy) Drop(point Point, op znode.Op, prefix string) *Trap {
	return p.set(point, op, prefix, p.Reset)
}

// Reached is closed once the call has got to the trap's point.
func (t *Trap) Reached() <-chan struct{} { return t.reached }

// Release lets a held call go on.
func (t *Trap) Release() { close(t.released) }

func (p *Proxy) set(point Point, op znode.Op, prefix string, caught func()) *Trap {
	trap := &Trap{point, op, prefix, caught, make(chan struct{}), make(chan struct{})}
	p.locked(func() { p.traps = append(p.traps, trap) })
	return trap
}

// trapOfRequest springs the oldest trap that fits, and returns it unless it is to wait for the reply.
func (p *Proxy) trapOfRequest(l *proxiedConn, body []byte) *Trap {
	var request jute.Request
	if request.Decode(body) != nil {
		return nil // the server is the one to refuse it
	}
	i := slices.IndexFunc(p.traps, func(t *Trap) bool {
		return t.op == request.Unguarded().Op && strings.HasPrefix(request.Unguarded().Path, t.prefix)
	})
	if i < 0 {
		return nil
	}
	trap := p.traps[i]
	p.traps = slices.Delete(p.traps, i, i+1)
	if trap.point == Answered {
		l.sprung[request.Xid] = trap
		return nil
	}
	return trap
}

func trapOfReply(l *proxiedConn, body []byte) *Trap {
	xid := jute.XidOf(body)
	defer delete(l.sprung, xid)
	return l.sprung[xid]
}

// around forwards a packet, before or after the wait. A nil trap only forwards it.
func (t *Trap) around(l *proxiedConn, forward func()) {
	if t == nil {
		forward()
		return
	}
	if t.point == Sent {
		forward()
	} else {
		defer forward() // which does nothing to a broken connection
	}
	close(t.reached)
	t.caught()
	select {
	case <-t.released:
	case <-l.broken:
	}
}
