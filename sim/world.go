package sim

import (
	"time"

	"github.com/zksim/zksim/internal/trace"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// world is a network with an ensemble on it, and the record of what it carried.
type world struct {
	loop     loop.Loop
	net      ensemble.Network
	ensemble ensemble.Ensemble
	// origin is the loop's time when the ensemble had booted and the clients started.
	origin          time.Duration
	messages, pings int64
	digest          digest
	tracing         bool
	trace           []trace.Line
}

// boot starts an ensemble on a loop that has been reset.
func (w *world) boot(config ensemble.Config, latency scenario.Latency, observer ensemble.Observer, tracing bool) {
	w.origin, w.messages, w.pings, w.digest, w.tracing, w.trace = 0, 0, 0, 0, tracing, nil
	w.net.Reset(&w.loop, latency.Delay, latency.Jitter)
	w.net.Tap = w.tap
	w.ensemble.Reset(config, &w.net, observer)
	w.ensemble.Boot()
	w.origin = w.loop.Now()
	for i := range w.trace {
		w.trace[i].Time -= w.origin
	}
}

func (w *world) tap(from, to *ensemble.Node, m *ensemble.Message) {
	w.messages++
	if m.IsHeartbeat() {
		w.pings++
	}
	w.digest.add(uint64(w.loop.Now())<<8 ^ uint64(m.Kind) ^ uint64(m.Zxid)<<20)
	if w.tracing {
		w.addLine(from.Name+"->"+to.Name, m.String())
	}
}

func (w *world) addLine(who, text string) {
	w.trace = append(w.trace, trace.Line{Time: w.loop.Now() - w.origin, Who: who, Text: text})
}
