package loop_test

import (
	"slices"
	"testing"
	"time"

	"github.com/zksim/zksim/sim/internal/loop"
)

func TestSkewChangesTheRateWithoutAJump(t *testing.T) {
	l := newLoop(1)
	clock := loop.NewClock(l, 7)
	for _, step := range []struct {
		skew int
		want time.Duration
	}{{0, 107}, {50, 257}, {-20, 337}, {0, 437}} {
		clock.Skew(step.skew, time.Hour)
		l.RunUntil(l.Now() + 100)
		if got := clock.Now(); got != step.want {
			t.Errorf("after 100ns at %+d%% the clock reads %v, want %v", step.skew, got, step.want)
		}
	}
}

// A timer that fired early would be set again for the rest, perhaps for ever.
func TestADeadlineIsNeverEarlyOnASkewedClock(t *testing.T) {
	for seed := range uint64(1000) {
		l := newLoop(seed)
		clock := loop.NewClock(l, 0)
		skew, d := int(l.Int64N(101))-50, l.Within(time.Minute)
		clock.Skew(skew, l.Within(2*time.Minute))
		l.RunUntil(l.Within(time.Minute))
		start := clock.Now()
		l.RunUntil(clock.Deadline(d))
		if passed := clock.Now() - start; passed < d || passed > d+2 {
			t.Fatalf("at %+d%%, a wait of %v takes %v", skew, d, passed)
		}
	}
}

func TestTimer(t *testing.T) {
	type times = []time.Duration
	// Each timer is set at time 0 to fire at 100, and changed at time 10.
	tests := []struct {
		name   string
		change func(*loop.Timer, *loop.Clock)
		want   times
	}{
		{"left alone", func(*loop.Timer, *loop.Clock) {}, times{100}},
		{"later", func(t *loop.Timer, _ *loop.Clock) { t.Reset(200) }, times{210}},
		{"sooner", func(t *loop.Timer, _ *loop.Clock) { t.Reset(20) }, times{30}},
		{"sooner and back", func(t *loop.Timer, _ *loop.Clock) { t.Reset(20); t.Reset(90) }, times{100}},
		{"in the past", func(t *loop.Timer, _ *loop.Clock) { t.Reset(-5) }, times{10}},
		{"stopped", func(t *loop.Timer, _ *loop.Clock) { t.Stop() }, nil},
		{"hastened", func(t *loop.Timer, _ *loop.Clock) { t.Hasten(20) }, times{30}},
		{"hastened to later", func(t *loop.Timer, _ *loop.Clock) { t.Hasten(200) }, times{100}},
		{"stopped and hastened", func(t *loop.Timer, _ *loop.Clock) { t.Stop(); t.Hasten(200) }, times{210}},
		{"on a fast clock", func(t *loop.Timer, c *loop.Clock) { c.Skew(100, time.Hour); t.Reset(100) }, times{60}},
		{"on a slow clock", func(t *loop.Timer, c *loop.Clock) { c.Skew(-50, time.Hour); t.Reset(100) }, times{210}},
		{"past the end of a skew", func(t *loop.Timer, c *loop.Clock) { c.Skew(-50, 40); t.Reset(100) }, times{130}},
		{"set before a skew", func(_ *loop.Timer, c *loop.Clock) { c.Skew(100, time.Hour) }, times{100}},
		{"frozen briefly", func(_ *loop.Timer, c *loop.Clock) { c.Freeze(50) }, times{100}},
		{"frozen past it", func(_ *loop.Timer, c *loop.Clock) { c.Freeze(300); c.Freeze(5) }, times{310}},
	}
	for _, test := range tests {
		l := newLoop(1)
		clock := loop.NewClock(l, time.Hour)
		var timer loop.Timer
		var fired times
		timer.Init(&clock, func() { fired = append(fired, l.Now()) })
		timer.Reset(100)
		l.RunUntil(10)
		test.change(&timer, &clock)
		if timer.Armed() != (test.want != nil) {
			t.Errorf("%s: armed is %t", test.name, timer.Armed())
		}
		l.RunUntil(1000)
		if !slices.Equal(fired, test.want) || timer.Armed() {
			t.Errorf("%s: fired at %v and armed is %t, want %v and false", test.name, fired, timer.Armed(), test.want)
		}
	}
}
