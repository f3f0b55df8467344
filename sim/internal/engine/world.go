package engine

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/network"
)

// world is a network with an ensemble on it, and the record of what it carried.
type world struct {
	Loop     loop.Loop
	Net      ensemble.Network
	ensemble ensemble.Ensemble
	// origin is the loop's time when the ensemble had booted and the clients started.
	origin          time.Duration
	Messages, pings int64
	digest          digest
	tracing         bool
	Trace           []trace.Line
	sites           int
	// commits counts those since the last compaction.
	commits int
}

// reset empties the network, on a loop that has been reset.
func (w *world) reset(latency scenario.Latency, tracing bool) {
	w.origin, w.Messages, w.pings, w.digest, w.tracing, w.Trace = 0, 0, 0, 0, tracing, nil
	w.Net.Reset(&w.Loop, latency.Delay, latency.Jitter)
	w.Net.Tap = w.count
	if tracing {
		w.Net.Tap = w.tap
	}
}

// charge gives the network the costs that a scenario has beyond its delay.
func (w *world) charge(s *scenario.Scenario) {
	w.sites = s.Sites.Count
	if w.sites > 1 || s.CPU.Delay > 0 || s.Bandwidth > 0 {
		span := func(l scenario.Latency) network.Span { return network.Span{Least: l.Delay, Spread: l.Jitter} }
		w.Net.Costs = &network.Costs[ensemble.Message]{
			Across: span(s.Sites.Network), Work: span(s.CPU), Megabits: s.Bandwidth, Size: (*ensemble.Message).Size,
		}
	}
}

// Place puts the server or client with that number at its site.
func (w *world) Place(node *ensemble.Node, number int) { node.Site = (number - 1) % max(w.sites, 1) }

func (w *world) boot(config ensemble.Config, observer ensemble.Observer) {
	w.commits = 0
	w.ensemble.Reset(config, &w.Net, observer)
	for id := 1; id <= config.Servers; id++ {
		node := &w.ensemble.Server(ensemble.ID(id)).Node
		node.Server = true
		w.Place(node, id)
	}
	w.ensemble.Boot()
	w.origin = w.Loop.Now()
	for i := range w.Trace {
		w.Trace[i].Time -= w.origin
	}
}

// committed counts a txn, and now and then forgets all but the newest kept. Each holds on to a version of the tree.
func (w *world) committed(kept int) {
	w.commits++
	if w.commits == kept {
		w.Loop.After(0, func() {
			w.commits = 0
			w.ensemble.Compact(kept)
		})
	}
}

// Count fills in what the network has carried.
func (w *world) Count(c *scenario.Coverage) {
	c.Messages, c.Pings, c.Digest = w.Messages, w.pings, uint64(w.digest)
}

func (w *world) count(_, _ *ensemble.Node, m *ensemble.Message) {
	w.Messages++
	if m.IsHeartbeat() {
		w.pings++
	}
	w.digest.add(uint64(w.Loop.Now())<<8 ^ uint64(m.Kind) ^ uint64(m.Zxid)<<20)
}

func (w *world) tap(from, to *ensemble.Node, m *ensemble.Message) {
	w.count(from, to, m)
	if w.tracing {
		w.addLine(from.Name+"->"+to.Name, m.String())
	}
}

func (w *world) addLine(who, text string) {
	w.Trace = append(w.Trace, trace.Line{Time: w.Loop.Now() - w.origin, Who: who, Text: text})
}

// broken words a breach of the ensemble's own invariants, unless that is nil.
func broken(breach error) error {
	if breach == nil {
		return nil
	}
	return fmt.Errorf("the simulated ensemble broke its own rules: %w", breach)
}
