package unmodified

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
	"github.com/zksim/zksim/sim/internal/search"
)

// loopback plays runs in real time, each with ports of its own for every client.
type loopback struct {
	check *Check
	mu    sync.Mutex
	// leaked are the ports of clients that have not been closed. They stay taken, so that those cannot stray into a later run.
	leaked []*remote.Listener
}

// OnLoopback searches in real time. Since a run mostly waits, the scenario's Workers may far exceed the processors.
func (c *Check) OnLoopback(ctx context.Context) (*scenario.Result, error) {
	b := &loopback{check: c}
	defer b.close()
	result, err := c.search(ctx, search.Search{Workers: max(c.Scenario.Workers, 1), Repeats: 8, Blind: true}, func(work func(player) error) error { return work(b.play) })
	if err != nil {
		return nil, err
	}
	result.Digest = 0 // no run repeats exactly
	var sure []scenario.Finding
	var doubt string
	for _, f := range result.Failures {
		if f.Accepted || f.Reproduced > 0 || !dependsOnSpeed(f.Run.Property) {
			sure = append(sure, f)
		} else {
			doubt = f.Run.Summary + onlyOnce
		}
	}
	if doubt != "" {
		result.Verdict, result.Reason = history.Inconclusive, doubt
		result.SetFailures(sure...)
	}
	return result, nil
}

// dependsOnSpeed reports whether a slow machine can seem to break a property, so that one failure of it is not enough.
func dependsOnSpeed(property history.Property) bool {
	return property == history.Progress || property == history.LossNotice
}

const onlyOnce = "; but only once, so the machine may have been slow"

func (b *loopback) close() {
	for _, listener := range b.leaked {
		listener.Close()
	}
}

func (b *loopback) play(ctx context.Context, c engine.Case, detail engine.Detail) (*run, engine.Report, error) {
	return b.playOn(ctx, nil, c, detail)
}

// playOn uses simulated servers if the trial is nil.
func (b *loopback) playOn(ctx context.Context, trial engine.Trial, c engine.Case, detail engine.Detail) (*run, engine.Report, error) {
	r := &run{check: b.check, trial: trial, engine: &engine.Run{RealTime: true}}
	report, err := r.play(c, detail, func() pace {
		return &realTime{loopback: b, ctx: ctx, run: r, pacer: loop.NewPacer(&r.engine.Loop), ports: map[*goClient][]*remote.Listener{}}
	})
	if err == nil && ctx.Err() != nil {
		err = engine.ErrStopped
	}
	return r, report, err
}

// realTime is the pace of one such run.
type realTime struct {
	*loopback
	ctx   context.Context
	run   *run
	pacer *loop.Pacer
	ports map[*goClient][]*remote.Listener
	over  atomic.Bool
}

func (p *realTime) syncClock()                {}
func (p *realTime) returnTime() time.Duration { return 250 * time.Millisecond }
func (p *realTime) drive(done func() bool)    { p.pacer.Run(p.ctx, done) }

func (p *realTime) post(f func()) {
	if !p.over.Load() {
		p.pacer.Post(f)
	}
}

func (p *realTime) endpoint(c *goClient) (e Endpoint, err error) {
	for _, server := range c.ring[len(p.ports[c]):] {
		listener, err := remote.Listen(0, c.post, func(socket remote.Socket) func([]byte) { return c.accept(server, socket) }, nil)
		if err != nil {
			return e, err
		}
		p.ports[c] = append(p.ports[c], listener)
	}
	return Endpoint{Servers: xslices.Map(p.ports[c], (*remote.Listener).Address)}, nil
}

func (p *realTime) close() {
	r := p.run
	p.ctx = context.WithoutCancel(p.ctx)
	for _, c := range r.clients {
		c.leave()
	}
	deadline := r.engine.Loop.Now() + 2*time.Second
	r.runUntil(func() bool {
		return r.engine.Loop.Now() > deadline || !slices.ContainsFunc(r.clients, func(c *goClient) bool { return c.leaving })
	})
	p.over.Store(true)
	for c, listeners := range p.ports {
		c.hangUp()
		if c.left.Load() && !c.leaving && !c.busy {
			for _, listener := range listeners {
				listener.Close()
			}
		} else {
			p.mu.Lock()
			p.leaked = append(p.leaked, listeners...)
			p.mu.Unlock()
		}
	}
}
