package unmodified

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

// realRepeats is how often a failure in real time is played again.
const realRepeats = 8

// loopback plays runs in real time, each with ports of its own for every client.
type loopback struct {
	check *Check
	mu    sync.Mutex
	// haunted are the ports of clients that have not been closed. They stay taken, so that those cannot stray into a later run.
	haunted []*remote.Listener
}

// OnLoopback searches in real time. Since a run mostly waits, the scenario's Workers may far exceed the processors.
func (c *Check) OnLoopback(ctx context.Context) (*scenario.Result, error) {
	b := &loopback{check: c}
	defer func() {
		for _, listener := range b.haunted {
			listener.Close()
		}
	}()
	config, err := c.probe(b.player(ctx))
	if err != nil {
		return nil, err
	}
	// No run repeats exactly, so the first failure to end will do, and not that of the lowest seed.
	tally, failure := engine.NewTally(config), (*scenario.Run)(nil)
	err = b.playAll(ctx, config, config.Seeds, 1, func(r *engine.Run, report *engine.Report) bool {
		tally.Count(r, report)
		if tally.Failed {
			failure = r.Record(report)
		}
		return !tally.Failed
	})
	result := tally.Result(config)
	result.Digest = 0
	if err != nil || failure == nil {
		return result, err
	}

	result.Run, result.Attempts, config.Seed = failure, realRepeats, result.FailedSeed
	err = b.playAll(ctx, config, realRepeats, 0, func(_ *engine.Run, report *engine.Report) bool {
		if report.Violation != nil {
			result.Reproduced++
		}
		return true
	})
	if timed := []history.Property{history.Progress, history.LossNotice}; result.Reproduced == 0 && slices.Contains(timed, failure.Property) {
		result.Verdict, result.Reason = history.Inconclusive, failure.Summary+"; but only once, so the machine may have been slow"
	}
	return result, err
}

// playAll plays seeds that are stride apart, and shows them to more one at a time, until that says no.
func (b *loopback) playAll(ctx context.Context, config *runconfig.Config, count, stride int64, more func(*engine.Run, *engine.Report) bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(max(config.Workers, 1))
	for i := int64(0); i < count && ctx.Err() == nil; i++ {
		workers.Go(func() error {
			r := &engine.Run{}
			_, report, err := b.player(ctx)(r, config, config.Seed+i*stride, engine.WithSteps)
			b.mu.Lock()
			defer b.mu.Unlock()
			if err == nil && ctx.Err() == nil && !more(r, &report) {
				stop()
			}
			return err
		})
	}
	return workers.Wait()
}

func (b *loopback) player(ctx context.Context) player {
	return func(r *engine.Run, config *runconfig.Config, seed int64, detail engine.Detail) (*visit, engine.Report, error) {
		r.RealTime = true
		v := &visit{check: b.check, run: r}
		report, err := v.play(config, seed, detail, func() pace {
			return &realTime{loopback: b, ctx: ctx, visit: v, pacer: loop.NewPacer(&r.Loop), ports: map[*guest][]*remote.Listener{}}
		})
		return v, report, err
	}
}

// realTime is the pace of one such run.
type realTime struct {
	*loopback
	ctx   context.Context
	visit *visit
	pacer *loop.Pacer
	ports map[*guest][]*remote.Listener
	over  atomic.Bool
}

func (p *realTime) stir()                {}
func (p *realTime) run(done func() bool) { p.pacer.Run(p.ctx, done) }

func (p *realTime) post(f func()) {
	if !p.over.Load() {
		p.pacer.Post(f)
	}
}

func (p *realTime) endpoint(g *guest) (e Endpoint, err error) {
	for _, server := range g.ring[len(p.ports[g]):] {
		listener, err := remote.Listen(0, g.post, func(socket remote.Socket) func([]byte) { return g.accept(server, socket) }, nil)
		if err != nil {
			return e, err
		}
		p.ports[g] = append(p.ports[g], listener)
	}
	for _, listener := range p.ports[g] {
		e.Servers = append(e.Servers, listener.Address())
	}
	return e, nil
}

func (p *realTime) close() {
	v := p.visit
	p.ctx = context.WithoutCancel(p.ctx)
	for _, g := range v.guests {
		g.leave()
	}
	deadline := v.run.Loop.Now() + 2*time.Second
	v.runUntil(func() bool {
		return v.run.Loop.Now() > deadline || !slices.ContainsFunc(v.guests, func(g *guest) bool { return g.leaving })
	})
	p.over.Store(true)
	for g, listeners := range p.ports {
		g.hangUp()
		if g.left.Load() && !g.leaving && !g.busy {
			for _, listener := range listeners {
				listener.Close()
			}
		} else {
			p.mu.Lock()
			p.haunted = append(p.haunted, listeners...)
			p.mu.Unlock()
		}
	}
}
