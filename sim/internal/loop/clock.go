package loop

import "time"

// Clock is one node's time. It can run fast or slow, and the node can be frozen.
type Clock struct {
	loop *Loop
	// The clock read `reading` at the loop's time `since`. It runs at `rate`
	// percent from then to `until`, and true after that.
	since, until, reading time.Duration
	rate                  time.Duration
	frozenUntil           time.Duration
}

// NewClock returns a clock that is ahead of the loop by offset.
func NewClock(l *Loop, offset time.Duration) Clock {
	return Clock{loop: l, since: l.now, until: l.now, reading: l.now + offset}
}

// Now reads the clock.
func (c *Clock) Now() time.Duration {
	now := c.loop.now
	if c.until == c.since {
		return c.reading + now - c.since
	}
	return c.reading + (min(now, c.until)-c.since)*c.rate/100 + max(now-c.until, 0)
}

// Skew makes the clock run faster by percent for d, or slower if that is
// negative. Timers that are already set keep their time.
func (c *Clock) Skew(percent int, d time.Duration) {
	c.reading, c.since, c.until, c.rate = c.Now(), c.loop.now, c.loop.now+d, time.Duration(100+percent)
}

// Freeze stops the node, but not its clock, for d: whatever falls due waits.
func (c *Clock) Freeze(d time.Duration) { c.frozenUntil = max(c.frozenUntil, c.loop.now+d) }

// Frozen reports whether the node is frozen.
func (c *Clock) Frozen() bool { return c.frozenUntil > c.loop.now }

// Postpone reports whether the node is frozen, and if so schedules event for the thaw.
func (c *Clock) Postpone(event Event) bool {
	if !c.Frozen() {
		return false
	}
	c.loop.At(c.frozenUntil, event)
	return true
}

// Deadline is the loop's time when d will have passed on this clock.
func (c *Clock) Deadline(d time.Duration) time.Duration {
	now := c.loop.now
	if now >= c.until {
		return now + d
	}
	if whileSkewed := (c.until - now) * c.rate / 100; d > whileSkewed {
		return c.until + d - whileSkewed
	}
	return now + (d*100+c.rate-1)/c.rate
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
