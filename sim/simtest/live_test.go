//go:build live

package simtest_test

import (
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/simtest"
)

func init() { short.Thorough = true }

// A child that was built without the tag would not have this test.
func TestChildrenKeepTheBuildTags(t *testing.T) {
	simtest.CheckConn(t, newCareful, simtest.Seeds(1, 20))
}

func TestAFailureIsTriedOnRealServers(t *testing.T) {
	zktest.Need(t)
	newUser(t).runs("on-real-servers", false, `FAIL  exclusion.*real: .*came back in [1-5] of 5 repeats`)
}

// slowToReturn is a correct lock on a machine so busy that a won acquire is slow to return.
type slowToReturn struct{ simtest.Locker }

func (l slowToReturn) Lock() error {
	defer time.Sleep(400 * time.Millisecond)
	return l.Locker.Lock()
}

// The answer that a client has won is held up while its session expires and a rival begins to hold.
// The client reads that answer, and learns of the expiry before its acquire has returned. Its hold is only stale.
func TestAnAnswerThatWasHeldUpBlamesNobody(t *testing.T) {
	won := &faults.Step{Call: faults.Children, When: faults.Committed}
	simtest.CheckServers(t, connecting(altered(func(l *careful) simtest.Locker { return slowToReturn{l} })),
		simtest.Plan(faults.Fault{Kind: faults.Pause, Client: 1, For: time.Second, Step: won}, faults.Fault{Kind: faults.Expire, Client: 1, Step: won, At: 50 * time.Millisecond}),
		simtest.InProcess(), simtest.Seeds(1, 12), simtest.Clients(2), simtest.Rounds(1), simtest.Property(history.Exclusion),
		simtest.Edit(func(s *scenario.Scenario) { s.Timing.Hold = 1500 * time.Millisecond }))
}
