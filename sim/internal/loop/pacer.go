package loop

import (
	"context"
	"time"

	"github.com/zksim/zksim/internal/finesleep"
	"github.com/zksim/zksim/internal/mailbox"
)

// Pacer keeps a loop in step with the clock of package time, so that it can deal with goroutines.
type Pacer struct {
	// Exact makes events come on time, where otherwise they may be a millisecond late.
	Exact bool
	// Lead is how early an event may fire, so that one wake-up serves a whole exchange of messages.
	Lead time.Duration
	// napping is the time of the event for which a goroutine is napping.
	napping time.Duration

	loop  *Loop
	inbox *mailbox.Mailbox
	// origin is when the loop's time would have been zero.
	origin time.Time
}

// NewPacer makes the loop's present the real one.
func NewPacer(l *Loop) *Pacer {
	return &Pacer{loop: l, inbox: mailbox.New(), origin: time.Now().Add(-l.now)}
}

// Post has the loop run f. It may be called from any goroutine, and never blocks.
func (p *Pacer) Post(f func()) { p.inbox.Post(f) }

// Run fires each event when its time has come, until done says so or the context ends.
func (p *Pacer) Run(ctx context.Context, done func() bool) {
	timer := time.NewTimer(Never)
	defer timer.Stop()
	for !done() && ctx.Err() == nil {
		timer.Reset(p.wait())
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-p.inbox.Ready:
		}
		// Time always moves, so that a cause is stamped before its effect even on a coarse clock.
		p.loop.RunUntil(max(time.Since(p.origin), p.loop.now+1))
		p.inbox.Run()
		p.loop.RunUntil(p.loop.now)
		for limit := time.Since(p.origin) + p.Lead; p.Lead > 0 && p.loop.Next() <= limit; {
			p.loop.Step()
		}
	}
}

// wait is how long to wait for the next event, unless something is posted.
func (p *Pacer) wait() time.Duration {
	next := p.loop.Next()
	left := next - time.Since(p.origin)
	switch {
	case p.Lead > 0 && left > p.Lead: // the pacers of many runs then wake together
		return time.Until(time.Now().Add(left).Truncate(p.Lead))
	case !p.Exact || left <= 0:
	case left > finesleep.Longest:
		return left - finesleep.Longest
	case p.napping != next:
		p.napping = next
		go func() {
			finesleep.For(left)
			p.Post(func() {})
		}()
	}
	return left
}
