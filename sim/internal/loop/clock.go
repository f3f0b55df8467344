package loop

import "time"

// Clock is one node's time. It can run fast or slow, and the node can be frozen.
type Clock struct {
	loop *Loop
	// The clock read `reading` at the loop's time `since`, and has run at
	// 100+skew percent from then on.
	since, reading time.Duration
	skew           int64
	frozenUntil    time.Duration
}

// NewClock returns a clock that is ahead of the loop by offset.
func NewClock(l *Loop, offset time.Duration) Clock {
	return Clock{loop: l, since: l.now, reading: l.now + offset}
}

// Now reads the clock.
func (c *Clock) Now() time.Duration {
	elapsed := c.loop.now - c.since
	if c.skew != 0 {
		elapsed += elapsed * time.Duration(c.skew) / 100
	}
	return c.reading + elapsed
}

// SetSkew makes the clock run faster by percent, or slower when that is negative.
func (c *Clock) SetSkew(percent int) {
	c.reading, c.since, c.skew = c.Now(), c.loop.now, int64(percent)
}

// Freeze stops the node, but not its clock, for d: whatever falls due waits.
func (c *Clock) Freeze(d time.Duration) { c.frozenUntil = max(c.frozenUntil, c.loop.now+d) }

// Postpone reports whether the node is frozen, and if so schedules event for the thaw.
func (c *Clock) Postpone(event Event) bool {
	if c.frozenUntil <= c.loop.now {
		return false
	}
	c.loop.At(c.frozenUntil, event)
	return true
}

// Deadline is the loop's time when d will have passed on this clock.
func (c *Clock) Deadline(d time.Duration) time.Duration {
	if c.skew != 0 {
		rate := time.Duration(100 + c.skew)
		d = (d*100 + rate - 1) / rate
	}
	return c.loop.now + d
}

// Timer calls a function once its time has come. Moving it later is free, which
// suits the read timeouts that every message pushes back.
type Timer struct {
	clock *Clock
	fire  func()
	// due is when to fire, if armed. queued is when the loop will next look,
	// if waiting; a look at any other time is left over from an earlier Reset.
	due, queued    time.Duration
	armed, waiting bool
}

// Init ties a zero Timer to its clock and function.
func (t *Timer) Init(clock *Clock, fire func()) { t.clock, t.fire = clock, fire }

// Reset makes the timer fire after d, in place of any earlier setting.
func (t *Timer) Reset(d time.Duration) {
	t.armed, t.due = true, t.clock.Deadline(max(d, 0))
	if !t.waiting || t.due < t.queued {
		t.enqueue(t.due)
	}
}

// Hasten is Reset, unless the timer is already set to fire sooner.
func (t *Timer) Hasten(d time.Duration) {
	if !t.armed || t.clock.Deadline(d) < t.due {
		t.Reset(d)
	}
}

// Stop disarms the timer.
func (t *Timer) Stop() { t.armed = false }

// Armed reports whether the timer has yet to fire.
func (t *Timer) Armed() bool { return t.armed }

func (t *Timer) enqueue(at time.Duration) {
	t.waiting, t.queued = true, at
	t.clock.loop.At(at, t)
}

// Fire is the loop's look at the timer.
func (t *Timer) Fire() {
	now := t.clock.loop.now
	if !t.waiting || t.queued != now {
		return
	}
	t.waiting = false
	switch due := max(t.due, t.clock.frozenUntil); {
	case !t.armed:
	case due > now:
		t.enqueue(due)
	default:
		t.armed = false
		t.fire()
	}
}
