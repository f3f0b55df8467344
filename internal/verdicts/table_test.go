package verdicts

import (
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

func asItIs(*scenario.Scenario) {}

// fewer shortens the simulation of a lock that should pass.
func fewer(s *scenario.Scenario) {
	if !short.Thorough {
		s.Seeds = short.Seeds(200)
	}
}

// smaller shortens the exploration of a lock that should pass.
func smaller(s *scenario.Scenario) {
	if s.Clients = 2; !short.Thorough {
		s.MaxFaults = 0
	}
}

func TestBrokenRecipesFail(t *testing.T) {
	for _, row := range []struct {
		design
		// A failure of any of these is right.
		breaks   []history.Property
		explored bool
	}{
		{designOf(singleNode, ownsBySession), all(history.Exclusion), false},
		{designOf(singleNode, ownsByName), all(history.Exclusion), true},
		{designOf(queueLock, skipsFourthWait), doubled, false},
		{designOf(queueLock, comparesTwoDigits), doubled, false},
		{designOf(queueLock, limits, ignoresLimit), all(history.Deadline), true},
		{designOf(queueLock, ownerBehindQueue, barges), all(history.Fairness), true},
		{designOf(semaphore, admitsTooFew), all(history.Progress), true},
		{designOf(semaphore, watchesPredecessor), all(history.Progress), true},
	} {
		t.Run(row.String(), func(t *testing.T) {
			if r := simulate(t, row.recipe(), asItIs); !r.fails(row.breaks...) {
				t.Errorf("run should fail one of %v:\n%s", row.breaks, r)
			}
			if !row.explored || testing.Short() {
				return
			}
			if r := exhaust(t, row.recipe(), asItIs); !r.fails(row.breaks...) {
				t.Errorf("explore should fail one of %v:\n%s", row.breaks, r)
			}
		})
	}
}

func TestCorrectRecipesPass(t *testing.T) {
	for _, row := range []struct {
		design
		explored bool
	}{
		{designOf(queueLock, marker), true},
		{designOf(queueLock, marker, sleepsFirst), true},
		{designOf(queueLock, watchesQueue, sleepsFirst), true},
		{designOf(queueLock, sessionNode), true},
		{designOf(queueLock, namedAtRandom), true},
		{designOf(queueLock, polls), true},
		{designOf(queueLock, safetyTimer), true},
	} {
		t.Run(row.String(), func(t *testing.T) {
			if r := simulate(t, row.recipe(), fewer); !r.passes() {
				t.Errorf("run should pass:\n%s", r)
			}
			if !row.explored || testing.Short() {
				return
			}
			if r := exhaust(t, row.recipe(), smaller); !r.passes() {
				t.Errorf("explore should pass:\n%s", r)
			}
		})
	}
}

func TestExploreDoesNotProveALockThatWaitsOutsideItsQueue(t *testing.T) {
	r := exhaust(t, designOf(queueLock, waitsOutside).recipe(), func(s *scenario.Scenario) { s.Clients, s.MaxFaults = 2, 0 })
	if !r.undecided() {
		t.Errorf("want no verdict, and got:\n%s", r)
	}
}

// Without time, explore cannot prove a lease, but it must not take the lease's end for a mistake.
func TestExploreDoesNotBlameALease(t *testing.T) {
	short.Skip(t)
	r := exhaust(t, designOf(singleNode, token, lostSignal, lease).recipe(), func(s *scenario.Scenario) {
		s.Clients, s.MaxFaults, s.Timeout = 2, 0, 200*time.Millisecond // it has far more states than it takes to go wrong
	})
	if !r.undecided() {
		t.Errorf("want no verdict, and got:\n%s", r)
	}
}

func TestStaleOverlapsAreCountedAndPass(t *testing.T) {
	short.Skip(t)
	for name, r := range map[string]report{
		"a lease": simulate(t, designOf(singleNode, token, lostSignal, lease).recipe(), func(s *scenario.Scenario) {
			if !short.Thorough { // among all the faults, an overlap takes hundreds of runs
				s.Seeds, s.Faults = 100, faults.Set{faults.Pause}
			}
		}),
		"fenced under delete-node": simulate(t, locks.Fenced(), func(s *scenario.Scenario) {
			if s.Faults = (faults.Set{faults.DeleteNode}); !short.Thorough {
				s.Seeds = 3000
			}
		}),
	} {
		if !r.passes() || r.count("stale:") == 0 {
			t.Errorf("%s should pass, with stale overlaps:\n%s", name, r)
		}
	}
}
