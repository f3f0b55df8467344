package unmodified

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

const (
	grain = 12 * time.Millisecond
	// longestWait is how long clients get to do nothing before they are said to hang. It outlasts the back-offs that Curator is usually given.
	longestWait = 22 * time.Second
	// longestStart is how long the first clients wait for the others, and how long a run that is not judged may hang.
	longestStart = 6 * time.Second
)

// realTime is the pace of one run on loopback.
type realTime struct {
	*loopback
	ctx       context.Context
	run       *run
	pacer     *loop.Pacer
	listeners map[*goClient][]*remote.Listener
	over      atomic.Bool
	// started gives back the run's token.
	started func()
	// events are kept so that the run can be judged before it ends.
	events []event.Event
	// lag is how long the clients' process had been slow when the run last looked.
	lag time.Duration
	// gathered are the clients that have been built, the last of them at lastBuilt.
	gathered  []*goClient
	lastBuilt time.Duration
	// released is set once some client has been through a round. From then on even a probe's client has a rival, and what goes wrong is for the search to judge.
	released bool
	// askedWhere is set once the clients have been asked where they are blocked.
	askedWhere bool
}

func (b *loopback) newRealTime(ctx context.Context, c engine.Case) *realTime {
	p := &realTime{loopback: b, ctx: ctx, listeners: map[*goClient][]*remote.Listener{}, started: sync.OnceFunc(func() { <-b.starting })}
	// A longer search can afford longer faults.
	faultTime := min(max(2*c.Config.Timing.Granted(c.Config.Timing.Session)+time.Second/2, b.check.Scenario.Duration/10), time.Minute)
	clients := &engine.RealClients{Grain: grain, FaultTime: faultTime, LongHold: 2*faultTime + 2*time.Second, GivesUp: p.givesUp}
	// The search would have to wait for a long hold that came at its end. A repeat draws no faults, and keeps the hold that it had.
	if budget := b.check.Scenario.Duration; len(c.Config.FaultKinds) > 0 && budget > 0 && time.Since(b.began)+clients.LongHold > budget {
		clients.LongHold = 0
	}
	p.run = &run{check: b.check, engine: &engine.Run{RealTime: true, Real: clients}}
	return p
}

// begin is called once the servers are up.
func (p *realTime) begin() pace {
	e := p.run.engine
	p.pacer = loop.NewPacer(&e.Loop)
	p.pacer.Lead = grain / 2
	e.Events.Subscribe(p)
	e.Loop.After(time.Second/2, p.started) // its clients may be slow for reasons of their own
	if host := p.check.Host; host != nil {
		p.lag = host.Lag()
		p.watch(host)
	}
	return p
}

// watch keeps an eye on the process in which the clients live.
func (p *realTime) watch(host Host) {
	if err := host.Err(); err != nil {
		p.run.err = err
	} else if lag := host.Lag(); lag > p.lag && !p.run.engine.Over() {
		p.run.engine.Slowed(lag - p.lag)
		p.lag = lag
	}
	p.run.engine.Loop.After(time.Second/4, func() { p.watch(host) })
}

// troubles are the events that a lone client with no fault has no excuse for.
var troubles = []event.Kind{event.Failed, event.AcquireFailed, event.ReleaseFailed, event.Panicked}

// Observe implements event.Subscriber. A double hold ends the run at once, so that its story is not kept waiting.
func (p *realTime) Observe(e *event.Event) {
	p.events, p.released = append(p.events, *e), p.released || e.Kind == event.Released
	if r := p.run.engine; r.Exploratory && r.Config.Clients == 1 && !p.released && slices.Contains(troubles, e.Kind) && !e.TimedOut {
		what := e.Text
		if e.Kind != event.Panicked {
			what = e.TraceLine()
		}
		p.run.trouble = "a client " + what
		r.CutShort()
	} else if e.Kind == event.Acquired && len(p.run.holders) > 1 && p.run.trial == nil { // a real session's end is not known at once
		r.Loop.After(0, func() {
			if v := r.Harness.Judge.Outcome().Violation; v != nil && v.Property == history.Exclusion {
				r.CutShort()
			}
		})
	}
}

// gather holds a new client back until the first ones all have sessions, since they take far longer to start than to take a lock.
func (p *realTime) gather(c *goClient) {
	e := p.run.engine
	if len(p.gathered) == e.Config.Clients || slices.Contains(p.gathered, c) {
		return
	}
	p.gathered = append(p.gathered, c)
	// Some clients connect only when they are first used.
	isStarting := func(c *goClient) bool {
		return !slices.Contains(p.gathered, c) || c.Link().Session == 0 && e.Now()-p.lastBuilt < time.Second/2
	}
	for p.lastBuilt = e.Now(); e.Now() < longestStart && e.Calm() && slices.ContainsFunc(p.run.clients, isStarting); {
		c.scheduler.Await(c.scheduler.StartTimer(client.Exact, grain))
	}
	p.started()
	c.scheduler.Await(c.scheduler.StartTimer(client.Exact, c.machine.Stagger()))
	c.scheduler.Await(c.scheduler.StartTimer(client.Think, 0))
}

// givesUp ends a run that would fail only in ways that have been established already, and otherwise waits for as long as a lock could need.
func (p *realTime) givesUp(idle time.Duration) bool {
	if host := p.check.Host; host != nil && host.Lag() > p.lag { // which the run has yet to allow for
		return false
	}
	if !p.askedWhere {
		p.askedWhere = true
		p.askWhere()
		return false
	}
	if p.run.engine.Exploratory {
		if idle >= longestStart && !p.released {
			p.run.trouble = p.describeHang()
		}
		return idle >= longestStart || p.run.engine.Harness.Judge.Finished()
	}
	failures := p.run.engine.Harness.FailuresAtEnd(p.events, p.run.engine.Now())
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range failures {
		if !p.established.Cover(id) {
			if idle < longestWait {
				return false
			}
			p.established = append(p.established, id)
		}
	}
	// Clients that have yet to finish may still break a property that is not the one that they seem to.
	return len(failures) > 0 || p.run.engine.Harness.Judge.Finished() || idle >= longestWait/2
}

// describeHang is for a run of one client, and the one that joins it at the end.
func (p *realTime) describeHang() string {
	t := p.run.threads[len(p.run.threads)-1]
	text := "a client hangs"
	switch {
	case t.Link().Session == 0:
		text = "a client never connects to the addresses that it is given"
	case p.run.holds == 0 && !t.busy:
		text = "a client never comes to hold the lock, or to lead"
	}
	return text + p.check.faultyCall()
}

func (p *realTime) askWhere() {
	for _, t := range p.run.threads {
		if where := t.built.Where; where != nil && t.busy && !t.Muted {
			go func() {
				if place := where(); place != "" {
					t.post(func() { t.remark("is blocked at " + place) })
				}
			}()
		}
	}
}

func (p *realTime) syncClock()             {}
func (p *realTime) drive(done func() bool) { p.pacer.Run(p.ctx, done) }

func (p *realTime) post(f func()) {
	if !p.over.Load() {
		p.pacer.Post(f)
	}
}

func (p *realTime) endpoint(c *goClient) (e Endpoint, err error) {
	for _, server := range c.ring[len(p.listeners[c]):] {
		listener, err := p.ports.take(c.post, func(socket remote.Socket) func([]byte) {
			packet := c.accept(server, socket)
			return func(body []byte) { packet(body, caller{}) }
		}, func(word string) string { return c.Ask(server, word) })
		if err != nil {
			p.run.err = err
			return e, err
		}
		p.listeners[c] = append(p.listeners[c], listener)
	}
	servers := xslices.Map(p.listeners[c], (*remote.Listener).Address)
	dial := func(network, address string, timeout time.Duration) (net.Conn, error) {
		if id := remote.ServerAt(address, len(c.ring)); id != 0 {
			address = servers[slices.Index(c.ring, id)]
		} else if !slices.Contains(servers, address) {
			return nil, p.run.refuseStray(address)
		}
		return net.DialTimeout(network, address, timeout)
	}
	return Endpoint{Servers: servers, SessionTimeout: c.machine.Timeout(), Dial: dial}, nil
}

func (p *realTime) close() {
	r := p.run
	p.ctx = context.WithoutCancel(p.ctx)
	closed := map[*goClient]chan struct{}{}
	for _, t := range r.threads { // in real time a client has only one
		if closeIt, done := t.built.Close, make(chan struct{}); closeIt != nil {
			closed[t.goClient], t.built.Close = done, func() {
				closeIt()
				close(done)
			}
		}
		t.leave()
	}
	deadline := r.engine.Loop.Now() + time.Second/2 // a client that takes longer goes on closing by itself
	r.runUntil(func() bool {
		return r.engine.Loop.Now() > deadline || !slices.ContainsFunc(r.threads, func(t *thread) bool { return t.leaving })
	})
	p.over.Store(true)
	for c, listeners := range p.listeners {
		c.hangUp()
		for _, listener := range listeners {
			listener.Release()
		}
		if done := closed[c]; done != nil {
			go func() {
				<-done
				p.ports.giveBack(listeners)
			}()
		}
	}
}
