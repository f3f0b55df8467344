package unmodified

import (
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/mailbox"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

// virtual is the pace inside a synctest bubble. The guests get one thing at a time, and
// run until they all block before the loop goes on, so that a seed nearly always repeats.
type virtual struct {
	visit *visit
	loop  *loop.Loop
	pulse *escape.Pulse
	inbox *mailbox.Mailbox
	// now is the bubble's time, on the loop's scale. Among the servers the loop may
	// run up to lead ahead of it, which only makes a guest's packet that much slower.
	now, lead time.Duration
	stirred   bool
	closed    atomic.Bool
}

func newVirtual(v *visit, pulse *escape.Pulse) *virtual {
	l := &v.run.Loop
	return &virtual{visit: v, loop: l, pulse: pulse, inbox: mailbox.New(), now: l.Now(), lead: v.run.Config.Timing.Tick / 100}
}

func (p *virtual) post(f func()) { p.inbox.Post(f) }

func (p *virtual) stir() {
	if ahead := p.loop.Now() - p.now; ahead > 0 {
		time.Sleep(ahead)
		p.now += ahead
	}
	p.stirred = true
}

func (p *virtual) run(done func() bool) {
	timer := time.NewTimer(loop.Never)
	defer timer.Stop()
	for {
		if p.stirred {
			p.stirred = false
			synctest.Wait()
			p.pulse.Beat()
			select {
			case <-p.inbox.Ready:
				p.inbox.Run()
			default:
			}
		}
		if done() {
			return
		}
		switch next := p.loop.Next(); {
		case p.stirred:
		case next <= max(p.now+p.lead, p.loop.Now()):
			p.loop.Step()
		default:
			p.await(timer, next)
		}
	}
}

// await lets the bubble's time pass until the loop's next event, or until a guest acts.
func (p *virtual) await(timer *time.Timer, next time.Duration) {
	began := time.Now()
	timer.Reset(next - p.now)
	select {
	case <-timer.C:
		p.now = next
	case <-p.inbox.Ready:
		p.inbox.Post(func() {}) // it is run once they have all blocked
		p.now += time.Since(began)
		p.loop.RunUntil(min(p.now, next-1))
		p.stirred = true
	}
}

func (p *virtual) endpoint(g *guest) (Endpoint, error) {
	e := Endpoint{SessionTimeout: g.host.Timeout(), ring: g.ring, limit: p.visit.check.packetLimit()}
	for _, server := range g.ring {
		e.Servers = append(e.Servers, remote.Address(server))
	}
	e.Dial = func(_, address string, _ time.Duration) (net.Conn, error) {
		if g.crashed.Load() && !p.closed.Load() {
			<-p.visit.ctx.Done() // or it would redial until the run is over
		}
		switch server := remote.ServerAt(address, len(g.ring)); {
		case server == 0:
			return nil, fmt.Errorf("%s is not one of the simulated servers", address)
		case g.refusing.Load()&(1<<server) != 0 && !p.closed.Load():
			return nil, syscall.ECONNREFUSED
		case !p.closed.Load():
			return g.dial(server), nil
		case !g.left.Load():
			runtime.Goexit() // nothing else would free a client that has no Close
		}
		return nil, net.ErrClosed
	}
	return e, nil
}

// close hangs up first, so that closing a connection need wait for nothing, and then
// gives the goroutines time to end. Any that are left stay blocked for ever.
func (p *virtual) close() {
	synctest.Wait()
	p.inbox.Run()
	for _, g := range p.visit.guests {
		g.Stop()
		g.catchUp()
		g.left.Store(g.built.Close != nil)
	}
	p.closed.Store(true)
	for _, g := range p.visit.guests {
		g.hangUp()
		g.leave()
	}
	time.Sleep(10 * time.Second)
	synctest.Wait()
}
