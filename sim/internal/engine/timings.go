package engine

import (
	"cmp"
	"time"

	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes/scenario"
)

// timings are the speeds of one run. Each seed draws its own, since a race that
// is hopeless at one speed is common at another.
type timings struct {
	network, disk scenario.Latency
	// requested is the session timeout that clients ask for, and session what they get.
	requested, session time.Duration
	// expiry is long enough for the servers to end a silent session, and for a rival to notice.
	expiry         time.Duration
	containerSweep time.Duration
	// write is about how long a write takes, which sets the width of most races.
	write       time.Duration
	think, work spread
	limit       spread
	// gap delays a call, as if its thread had lost the processor.
	gap spread
	// stagger is the time between the starts of real clients, and paced is set if the pace is not the seed's.
	stagger time.Duration
	paced   bool
	// optionPercent is how often the workload departs from the plain choice.
	optionPercent [client.DrawKinds]int
}

// spread is a mix of short durations with a share of long ones.
type spread struct {
	fixed time.Duration
	// least is added to each.
	least, short, long time.Duration
	longPercent        int
}

// draw always makes two choices, so that a change to one duration leaves the later ones as they were.
func (s *spread) draw(c *choice.Stream) time.Duration {
	most := s.short
	if c.Chance(s.longPercent) {
		most = s.long
	}
	return cmp.Or(s.fixed, s.least+c.Within(most))
}

func (s *spread) longest() time.Duration { return max(s.fixed, s.short, s.long) }

func (s *spread) mean() time.Duration {
	return cmp.Or(s.fixed, (s.short+s.long*time.Duration(s.longPercent)/100)/2)
}

// drawLatency keeps what the scenario fixes. What it draws is well inside the
// tick, so that nothing times out without a fault.
func drawLatency(c *choice.Stream, fixed scenario.Latency, tick time.Duration, delays ...time.Duration) scenario.Latency {
	delay := min(choice.Pick(c, delays...), tick/200)
	return cmp.Or(fixed, scenario.Latency{Delay: delay, Jitter: delay * choice.Pick[time.Duration](c, 1, 4, 20) / 4})
}

func drawTimings(c *choice.Stream, s *scenario.Scenario) timings {
	const µs, ms = time.Microsecond, time.Millisecond
	tick := s.Timing.Tick
	t := timings{
		network:        drawLatency(c, s.Network, tick, 50*µs, 200*µs, 200*µs, ms, 4*ms),
		disk:           drawLatency(c, s.Disk, tick, 100*µs, 500*µs, 2*ms, 8*ms),
		requested:      cmp.Or(s.Timing.Session, tick*choice.Pick[time.Duration](c, 2, 2, 2, 2, 3, 3, 3, 3, 3, 5, 5, 20)),
		containerSweep: cmp.Or(s.Timing.ContainerSweep, choice.Pick(c, time.Minute, time.Minute, time.Second, 20*ms)),
	}
	t.session = s.Timing.Granted(t.requested)
	t.expiry = t.session + 2*tick
	hop := max(t.network.Delay, s.Sites.Farthest().Delay) + 2*s.CPU.Delay
	write := 4*hop + 2*t.network.Jitter + t.disk.Delay + t.disk.Jitter/2
	t.write = write
	long := func() time.Duration { return choice.Pick(c, t.session/8, t.session, 2*t.session) }
	t.think = spread{s.Timing.Think, 0, write * choice.Pick[time.Duration](c, 1, 4, 20), long(), choice.Pick(c, 0, 0, 0, 15)}
	t.work = spread{s.Timing.Hold, 0, write * choice.Pick[time.Duration](c, 1, 4, 20), long(), choice.Pick(c, 0, 0, 20, 50)}
	t.limit = spread{0, 0, write * choice.Pick[time.Duration](c, 2, 8, 40), long(), choice.Pick(c, 0, 30)}
	t.gap = spread{0, 0, write * choice.Pick[time.Duration](c, 0, 0, 1, 4), long(), choice.Pick(c, 0, 0, 0, 4)}
	for kind := client.DrawLimit; kind < client.DrawKinds; kind++ {
		t.optionPercent[kind] = choice.Pick(c, 0, 25, 70)
	}
	return t
}

// Pace is a way for clients to use a lock.
type Pace int64

// The paces. All but SeedsPace have clients that are never stalled, and that ask again almost at once.
const (
	ShortHolds Pace = iota
	// EveryOption has limits that run out, re-entries and readers, where the lock has them.
	EveryOption
	// LongHolds has some that outlast a session.
	LongHolds
	SeedsPace
)

// Change makes a run keep the pace.
func (p Pace) Change() scenario.Choice {
	return scenario.Choice{Stream: paceStream, Index: 1, Value: int64(p)}
}

func (t *timings) keepPace(c *choice.Stream) {
	pace := Pace(min(c.Int64N(1<<40), int64(SeedsPace))) // a draw is all but sure to give SeedsPace, so the others come only from Change
	if t.paced = pace != SeedsPace; !t.paced {
		return
	}
	t.think.short, t.work.short, t.limit.short = t.write, 8*t.write, 16*t.write
	t.think.longPercent, t.work.longPercent, t.limit.longPercent, t.gap.longPercent = 0, 0, 0, 0
	for kind := client.DrawLimit; kind < client.DrawKinds; kind++ {
		if t.optionPercent[kind] = 0; pace == EveryOption {
			t.optionPercent[kind] = 60
		}
	}
	if pace == LongHolds {
		t.work.long, t.work.longPercent = 2*t.expiry, 50
	}
}

// fillPermits makes some runs' holds long enough for all of a large semaphore's permits to be taken, which would otherwise be too rare.
func (t *timings) fillPermits(c *choice.Stream, permits int) {
	if permits > 3 && t.work.fixed == 0 && c.Chance(25) {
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
	round := t.work.mean() + 20*max(t.network.Delay, s.Sites.Farthest().Delay) + 2*t.disk.Delay
	return min(time.Duration(s.Rounds)*(t.think.mean()+time.Duration(s.Clients)*round), time.Hour)
}
