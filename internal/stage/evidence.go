package stage

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/recipes"
)

// Evidence is what has been seen of a lock. A property that had nothing to look at has not passed.
type Evidence uint8

// The things that can be seen. A shard's result saves these bits, so a change to them needs a new scenario.PartVersion.
const (
	SawHold Evidence = 1 << iota
	SawToken
	SawLostSignal
	// SawClaim is an ephemeral node made by an acquire.
	SawClaim
	// SawQueue is the claims of two acquires in one directory at once.
	SawQueue
	SawReader
	// SawReadersShare and SawAllPermits are holders that stood together.
	SawReadersShare
	SawAllPermits
)

// EvidenceOf is what one mark shows.
func EvidenceOf(mark *workload.Mark) (e Evidence) {
	add := func(seen Evidence, is bool) {
		if is && mark.Kind == workload.Acquired {
			e |= seen
		}
	}
	add(SawHold, true)
	add(SawToken, mark.HasToken)
	add(SawLostSignal, mark.Losable)
	add(SawReader, mark.Mode == history.Shared)
	return e
}

// Evidence is what this run has shown.
func (s *Stage) Evidence() Evidence { return s.evidence }

// noteCompany notes who stands beside a hold that has just begun.
func (m *member) noteCompany(mark *workload.Mark) {
	s, permits := m.stage, m.part.Recipe.Permits
	s.evidence |= EvidenceOf(mark)
	if mark.Mode != history.Shared && permits <= 1 {
		return
	}
	holders := 0
	for i := range s.members {
		tasks := s.members[i].tasks
		// A thread has at most four tasks in a round, so the recent ones are enough.
		for _, t := range tasks[max(len(tasks)-4*s.config.Threads, 0):] {
			if t.State == workload.Holding && !t.Reentry && t.Mode == mark.Mode {
				holders++
			}
		}
	}
	if mark.Mode == history.Shared && holders > 1 {
		s.evidence |= SawReadersShare
	} else if mark.Mode != history.Shared && holders >= permits {
		s.evidence |= SawAllPermits
	}
}

// Doubt says which check had nothing to look at, or is empty. With thorough set,
// there has been contention enough that holders who may stand together would have.
func Doubt(c *runconfig.Config, seen Evidence, thorough bool) string {
	lacks := func(e Evidence) bool { return seen&e == 0 }
	threads, permits := c.Clients*c.Threads, c.Recipe(1).Permits
	fair := slices.ContainsFunc(c.Distinct(), func(r recipes.Recipe) bool { return r.Fair })
	thorough = thorough && c.Property == ""
	switch {
	case !c.TakesLocks():
		return ""
	case lacks(SawHold):
		return "no client ever held the lock"
	case c.Property == history.Fencing && lacks(SawToken):
		return "the lock gives no token, so fencing has nothing to check"
	case c.Property == history.LossNotice && lacks(SawLostSignal):
		return "the lock offers no lost signal, so loss-notice has nothing to check"
	case fair && c.Property.Covers(history.Fairness) && lacks(SawClaim):
		return "the lock promises to be fair, but no acquire made an ephemeral node to judge that by"
	case fair && c.Property.Covers(history.Fairness) && threads > 1 && lacks(SawQueue):
		return "the lock promises to be fair, but no two acquires had nodes in one directory, so there is no order to judge that by"
	case 1 < threads && threads <= permits && c.Property.Covers(history.Exclusion):
		return fmt.Sprintf("%d contenders for %d permits need keep nobody out; use more clients", threads, permits)
	case thorough && permits > 1 && threads > permits && lacks(SawAllPermits):
		return fmt.Sprintf("%d clients never held together, though the lock has that many permits", permits)
	case thorough && threads > 1 && !lacks(SawReader) && lacks(SawReadersShare):
		return "two readers never held together"
	default:
		return ""
	}
}
