package engine

import (
	"time"

	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/recipes/scenario"
)

// Most holds are over in milliseconds, and recovery from a fault takes seconds. A client that recovers wrongly would
// often find that its rivals have long finished, and do no harm. So the run makes some holds last until that would show.

// lingering is which holds wait for the clients to recover from the latest fault.
type lingering struct {
	choices choice.Stream
	// Holds that begin at or after from may last until until.
	from, until time.Duration
	// withoutNode is a client whose hold is being kept up because it has no node in its session, or 0.
	withoutNode int
	// calls, unless it is 0, is how many more the clients make until those holds end. kept is the last that was put off.
	calls int
	kept  *alarm
}

// The holds that wait after a fault.
const (
	noHolds = iota
	everyHold
	laterHolds // a release during the recovery can also be what goes wrong
	untilACall // and so can a release between two of its calls
	holdChoices
)

// Linger is the change that makes a run's first fault keep up one set of holds or another, depending on n.
func Linger(n int64) scenario.Choice {
	return scenario.Choice{Stream: lingerStream, Index: 1, Value: n % holdChoices}
}

// mayLinger is false for the few and slow runs on real servers.
func (r *Run) mayLinger() bool { return !r.RealTime || r.Real != nil }

func (r *Run) lingerAfter(struck *event.Event) {
	l, now := &r.lingering, r.Loop.Now()
	if r.Steady || !r.mayLinger() || struck.Fault == nil || now < l.until && !r.recovered() {
		return
	}
	l.from, l.calls, l.until = 0, 0, now+struck.Fault.For+r.timings.expiry
	switch l.choices.Int64N(holdChoices) {
	case noHolds:
		l.until = 0
	case laterHolds:
		l.from = now + 1
	case untilACall:
		l.calls = 1 + int(l.choices.Int64N(8))
	}
}

// lingerAfterElection counts the clients' recovery from the election, since real servers come back seconds after their fault has healed.
func (r *Run) lingerAfterElection() {
	if l := &r.lingering; r.Real != nil && l.until != 0 {
		l.until = max(l.until, r.Loop.Now()+r.timings.expiry)
	}
}

// endsHoldBeforeCall is told of each call that a client is about to make. It reports whether the hold that has been kept up now ends ahead of it.
func (r *Run) endsHoldBeforeCall(m *Machine) bool {
	l := &r.lingering
	if l.calls == 0 || l.kept == nil || m.Link().State != Connected {
		return false
	}
	if l.calls--; l.calls > 0 {
		return false
	}
	r.Loop.At(r.Loop.Now(), l.kept)
	l.until, l.kept = 0, nil
	return true
}

// recovered reports whether the clients seem to have done all that they will about the faults.
func (r *Run) recovered() bool {
	still := 20 * r.timings.write
	busy := func(m *Machine) bool {
		if r.Harness.Process(m.ID) == nil { // its timers are out of sight
			still = max(still, 1500*time.Millisecond)
		}
		return m.Link().State != Connected || m.client.Calling() || m.Scheduler().HasOwnTimer()
	}
	return r.Calm() && !r.anyLiving(busy) && r.since(r.active) >= still && !r.hasDyingSession()
}

// lingers puts off the end of a hold, and reports whether it has.
func (r *Run) lingers(a *alarm) bool {
	l, m, now := &r.lingering, a.machine, r.Loop.Now()
	if !a.elastic || !r.mayLinger() {
		return false
	}
	var more time.Duration
	switch {
	case now < l.until && m.heldAt >= l.from && !r.recovered():
		l.kept, more = a, max(20*r.timings.write, r.timings.session/16)
	case !a.withoutNode && r.struck && r.Harness.Judge.HoldsWithoutNode(m.ID):
		a.withoutNode, l.withoutNode, more = true, m.ID, 2*r.timings.expiry
		r.Review()
	default:
		if l.withoutNode == m.ID {
			l.withoutNode = 0
		}
		return false
	}
	r.slept = max(r.slept, now+more)
	r.Loop.At(now+more, a)
	return true
}
