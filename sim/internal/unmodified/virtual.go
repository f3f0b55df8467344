package unmodified

import (
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/mailbox"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/sim/internal/goruntime"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

// virtual is the pace inside a synctest bubble. The clients get one thing at a time, and
// run until they all block before the loop goes on, so that a seed nearly always repeats.
type virtual struct {
	run   *run
	loop  *loop.Loop
	pulse *escape.Pulse
	inbox *mailbox.Mailbox
	// now is the bubble's time, on the loop's scale. Among the servers the loop may
	// run up to lead ahead of it, which only makes a client's packet that much slower.
	now, lead    time.Duration
	mayHaveWoken bool
	closed       atomic.Bool
}

func newVirtual(r *run, pulse *escape.Pulse) *virtual {
	l := &r.engine.Loop
	return &virtual{run: r, loop: l, pulse: pulse, inbox: mailbox.New(), now: l.Now(), lead: r.engine.Config.Timing.Tick / 100}
}

func (p *virtual) gather(*goClient) {}
func (p *virtual) post(f func())    { p.inbox.Post(f) }

func (p *virtual) syncClock() {
	if ahead := p.loop.Now() - p.now; ahead > 0 {
		if !goruntime.Skip(ahead) {
			time.Sleep(ahead)
		}
		p.now += ahead
	}
	p.mayHaveWoken = true
}

func (p *virtual) drive(done func() bool) {
	timer := time.NewTimer(loop.Never)
	defer timer.Stop()
	for {
		if p.mayHaveWoken {
			p.mayHaveWoken = false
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
		case p.mayHaveWoken:
		case next <= max(p.now+p.lead, p.loop.Now()):
			p.loop.Step()
		case len(p.inbox.Ready) == 0 && goruntime.Skip(next-p.now):
			p.now = next
		default:
			p.await(timer, next)
		}
	}
}

// await lets the bubble's time pass until the loop's next event, or until a client acts.
func (p *virtual) await(timer *time.Timer, next time.Duration) {
	began := time.Now()
	timer.Reset(next - p.now)
	select {
	case <-timer.C:
		p.now = next
		p.pulse.Beat()
	case <-p.inbox.Ready:
		timer.Stop()
		p.inbox.Post(func() {}) // it is run once they have all blocked
		p.now += time.Since(began)
		p.loop.RunUntil(min(p.now, next-1))
		p.mayHaveWoken = true
	}
}

func (p *virtual) endpoint(c *goClient) (Endpoint, error) {
	dial := func(_, address string, _ time.Duration) (net.Conn, error) { return p.dial(c, address) }
	return Endpoint{Servers: xslices.Map(c.ring, remote.Address), SessionTimeout: c.machine.Timeout(), Dial: dial}, nil
}

// dial runs on one of the client's goroutines.
func (p *virtual) dial(c *goClient, address string) (net.Conn, error) {
	server := remote.ServerAt(address, len(c.ring))
	if server == 0 {
		return nil, p.run.refuseStray(address)
	}
	if c.crashed.Load() && !p.closed.Load() {
		<-p.run.ctx.Done() // or it would redial until the run is over
	}
	if c.dials.Add(1) > 1 {
		c.noteWaitingCalls()
	}
	switch {
	case c.refusing.Load()&(1<<server) != 0 && !p.closed.Load():
		return nil, syscall.ECONNREFUSED
	case !p.closed.Load():
		return c.dial(server), nil
	case !c.threads[0].left.Load():
		runtime.Goexit() // nothing else would free a client that has no Close
	}
	return nil, net.ErrClosed
}

// close hangs up first, so that closing a connection need wait for nothing, and then
// gives the goroutines time to end. Any that are left stay blocked for ever.
func (p *virtual) close() {
	synctest.Wait()
	p.inbox.Run()
	for _, c := range p.run.clients {
		c.Stop()
		c.catchUp()
	}
	for _, t := range p.run.threads {
		t.left.Store(t.built.Close != nil)
	}
	p.closed.Store(true)
	for _, c := range p.run.clients {
		c.hangUp()
	}
	for _, t := range p.run.threads {
		t.leave()
	}
	p.linger(10 * time.Second)
	// A connection that still dials is one that its lock has leaked. It is ended as that of a lock with no Close is.
	for _, t := range p.run.threads {
		t.left.Store(false)
	}
	p.linger(2 * time.Second)
}

// linger lets time pass for the clients alone, however long they take over it.
func (p *virtual) linger(d time.Duration) {
	const step = time.Second
	for ; d > 0; d -= step {
		if !goruntime.Skip(step) {
			time.Sleep(step)
		}
		p.pulse.Beat()
	}
	synctest.Wait()
}
