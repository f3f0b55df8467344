package ensemble_test

import (
	"testing"
	"time"

	"github.com/zksim/zksim/sim/internal/ensemble"
)

// TestFailoverTimes strikes the leader at each point of a tick of 500 ms. The bounds
// follow from the protocol's timers, and docs/limits.md sets them against real times.
func TestFailoverTimes(t *testing.T) {
	const ms, tick = time.Millisecond, 500 * time.Millisecond
	type span struct{ from, to time.Duration }
	tests := []struct {
		name   string
		strike func(*cluster)
		// When the old leader stops serving, and when the new one starts.
		quits, serves span
	}{
		{"kill", func(c *cluster) { c.Server(3).Crash() }, span{0, 0}, span{220 * ms, 230 * ms}},
		// The leader counts its followers each tick.
		{"reset", func(c *cluster) { c.isolate([]ensemble.ID{3}, false) }, span{0, 510 * ms}, span{220 * ms, 230 * ms}},
		// Five ticks run from the last ping, which was up to half a tick before.
		{"silence", func(c *cluster) { c.isolate([]ensemble.ID{3}, true) }, span{2490 * ms, 3000 * ms}, span{2470 * ms, 2730 * ms}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			for phase := time.Duration(0); phase < tick; phase += 5 * ms {
				quits, serves := failOver(t, tick, phase, test.strike)
				if quits < test.quits.from || quits > test.quits.to {
					t.Errorf("%v into a tick: the old leader quits after %v, want %v to %v", phase, quits, test.quits.from, test.quits.to)
				}
				if serves < test.serves.from || serves > test.serves.to {
					t.Errorf("%v into a tick: the new leader serves after %v, want %v to %v", phase, serves, test.serves.from, test.serves.to)
				}
			}
		})
	}
}

// failOver gives a negative time for what does not happen.
func failOver(t *testing.T, tick, phase time.Duration, strike func(*cluster)) (quits, serves time.Duration) {
	c := newCluster(t, zooCfg(3, tick), 1, 0)
	c.Boot()
	c.wait(tick + phase)
	old, struck := c.Leader(), c.loop.Now()
	quits, serves = -1, -1
	c.onChange = func(s *ensemble.Server) {
		switch {
		case s == old && quits < 0:
			quits = c.loop.Now() - struck
		case s == c.Leader():
			serves = c.loop.Now() - struck
		}
	}
	strike(c)
	c.wait(10 * tick)
	return quits, serves
}
