package judge

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
)

// Evidence is what has been seen of a lock. A property that had nothing to look at has not passed.
type Evidence uint8

// The things that can be seen. A shard's result saves these bits, so they must keep their places.
const (
	SawHold Evidence = 1 << iota
	SawToken
	SawLostSignal
	_
	// SawQueue is two waiters of which one clearly came first.
	SawQueue
	SawReader
	// SawReadersShare and SawAllPermits are valid holders that stood together.
	SawReadersShare
	SawAllPermits
)

// EvidenceOf is what one event shows by itself.
func EvidenceOf(e *event.Event) Evidence {
	a := &e.Acquire
	return (SawHold | SawToken.when(a.HasToken) | SawLostSignal.when(a.Losable) | SawReader.when(a.Mode == history.Shared)).when(e.Kind == event.Acquired)
}

func (e Evidence) when(seen bool) Evidence {
	if seen {
		return e
	}
	return 0
}

// company is the evidence of who stands beside a hold that has just begun.
func (l *lockRules) company(c *contender, mode history.Mode) Evidence {
	if mode == history.Exclusive && c.Recipe.Permits <= 1 {
		return 0
	}
	holders := l.validHolders(mode)
	if mode == history.Shared {
		return SawReadersShare.when(holders > 1)
	}
	return SawAllPermits.when(holders >= c.Recipe.Permits)
}

func (l *lockRules) validHolders(mode history.Mode) (count int) {
	for i := range l.contenders {
		c := &l.contenders[i]
		for a := range c.holds {
			if a.Mode == mode && c.isValid(a) {
				count++
			}
		}
	}
	return count
}

func untestedOfLock(s *Setup, seen Evidence, thorough bool) string {
	lacks := func(e Evidence) bool { return seen&e == 0 }
	threads, permits := (len(s.Clients)-1)*len(s.Clients[0].Threads), s.Clients[0].Recipe.Permits
	fair := s.Property.Covers(history.Fairness) && slices.ContainsFunc(s.Clients, func(c Client) bool { return c.Recipe.Fair })
	thorough = thorough && s.Property == ""
	switch {
	case lacks(SawHold) && !s.Property.Covers(history.Progress):
		return "no client ever held the lock; check the property progress to see why"
	case lacks(SawHold):
		return "no client ever held the lock"
	case s.Property == history.Fencing && lacks(SawToken):
		return "the lock gives no token, so fencing has nothing to check"
	case s.Property == history.LossNotice && lacks(SawLostSignal):
		return "the lock offers no lost signal, so loss-notice has nothing to check"
	case s.Property == history.LateNotice && (lacks(SawLostSignal) || !lacks(SawToken)):
		return "late-notice applies only to a lock that has a lost signal and no token"
	case fair && threads > 1 && lacks(SawQueue):
		return "the lock promises to be fair, but no client was seen to queue behind another, so there is no order to judge that by"
	case 1 < threads && threads <= permits && s.Property.Covers(history.Exclusion):
		return fmt.Sprintf("the lock has %d permits and only %d contenders, so it never has to keep anyone out; use more clients", permits, threads)
	case thorough && permits > 1 && threads > permits && lacks(SawAllPermits):
		return fmt.Sprintf("%d clients never held together, though the lock has that many permits", permits)
	case thorough && threads > 1 && !lacks(SawReader) && lacks(SawReadersShare):
		return "two readers never held together"
	default:
		return ""
	}
}
