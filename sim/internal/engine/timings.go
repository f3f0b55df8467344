package engine

import (
	"cmp"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/loop"
)

// timings are the speeds of one run. Each seed draws its own, since a race that
// is hopeless at one speed is common at another.
type timings struct {
	network, disk scenario.Latency
	// requested is the session timeout that clients ask for, and session what they get.
	requested, session time.Duration
	containerSweep     time.Duration
	// write is about how long a write takes, which sets the width of most races.
	write       time.Duration
	think, work spread
	limit       spread
	// gap delays a call, as if its thread had lost the processor.
	gap spread
	// optionPercent is how often the workload departs from the plain choice.
	optionPercent [client.DrawKinds]int
}

// spread is a mix of short durations with a share of long ones.
type spread struct {
	fixed       time.Duration
	short, long time.Duration
	longPercent int
}

func (s *spread) draw(l *loop.Loop) time.Duration {
	switch {
	case s.fixed > 0:
		return s.fixed
	case l.Chance(s.longPercent):
		return l.Within(s.long)
	case s.short > 0:
		return l.Within(s.short)
	default:
		return 0
	}
}

func (s *spread) longest() time.Duration { return max(s.fixed, s.short, s.long) }

func (s *spread) mean() time.Duration {
	return cmp.Or(s.fixed, (s.short+s.long*time.Duration(s.longPercent)/100)/2)
}

func pick[T any](l *loop.Loop, choices ...T) T { return choices[l.Below(int64(len(choices)))] }

// drawLatency keeps what the scenario fixes. What it draws is well inside the
// tick, so that nothing times out without a fault.
func drawLatency(l *loop.Loop, fixed scenario.Latency, tick time.Duration, delays ...time.Duration) scenario.Latency {
	delay := min(pick(l, delays...), tick/200)
	return cmp.Or(fixed, scenario.Latency{Delay: delay, Jitter: delay * pick[time.Duration](l, 1, 4, 20) / 4})
}

func drawTimings(l *loop.Loop, s *scenario.Scenario) timings {
	const µs, ms = time.Microsecond, time.Millisecond
	tick := s.Timing.Tick
	t := timings{
		network:        drawLatency(l, s.Network, tick, 50*µs, 200*µs, 200*µs, ms, 4*ms),
		disk:           drawLatency(l, s.Disk, tick, 100*µs, 500*µs, 2*ms, 8*ms),
		requested:      cmp.Or(s.Timing.Session, tick*pick[time.Duration](l, 2, 2, 2, 2, 3, 3, 3, 3, 3, 5, 5, 20)),
		containerSweep: cmp.Or(s.Timing.ContainerSweep, pick(l, time.Minute, time.Minute, time.Second, 20*ms)),
	}
	t.session = s.Timing.Granted(t.requested)
	hop := max(t.network.Delay, s.Sites.Network.Delay) + 2*s.CPU.Delay
	write := 4*hop + 2*t.network.Jitter + t.disk.Delay + t.disk.Jitter/2
	t.write = write
	long := func() time.Duration { return pick(l, t.session/8, t.session, 2*t.session) }
	t.think = spread{s.Timing.Think, write * pick[time.Duration](l, 1, 4, 20), long(), pick(l, 0, 0, 0, 15)}
	t.work = spread{s.Timing.Hold, write * pick[time.Duration](l, 1, 4, 20), long(), pick(l, 0, 0, 20, 50)}
	t.limit = spread{0, write * pick[time.Duration](l, 2, 8, 40), long(), pick(l, 0, 30)}
	t.gap = spread{0, write * pick[time.Duration](l, 0, 0, 1, 4), long(), pick(l, 0, 0, 0, 4)}
	for kind := client.DrawLimit; kind < client.DrawKinds; kind++ {
		t.optionPercent[kind] = pick(l, 0, 25, 70)
	}
	return t
}

// fillPermits makes some runs' holds long enough for all of a large semaphore's permits to be taken, which would otherwise be too rare.
func (t *timings) fillPermits(l *loop.Loop, permits int) {
	if permits > 3 && t.work.fixed == 0 && l.Chance(25) {
		t.work.fixed = t.think.short + 20*time.Duration(permits)*t.write
	}
}

// fix keeps only the scenario's own timings, for a steady run.
func (t *timings) fix(s *scenario.Scenario) {
	t.network, t.disk, t.gap, t.optionPercent = s.Network, s.Disk, spread{}, [client.DrawKinds]int{}
}

// shorten cuts the long pauses down, for a run in real time. A fault can still make one outlast a session.
func (t *timings) shorten() {
	for _, s := range []*spread{&t.think, &t.work, &t.limit, &t.gap} {
		s.long /= 8
	}
}

// span is roughly how long the rounds take when nothing goes wrong.
func (t *timings) span(s *scenario.Scenario) time.Duration {
	round := t.work.mean() + 20*max(t.network.Delay, s.Sites.Network.Delay) + 2*t.disk.Delay
	return min(time.Duration(s.Rounds)*(t.think.mean()+time.Duration(s.Clients)*round), time.Hour)
}
