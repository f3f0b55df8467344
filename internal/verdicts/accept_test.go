package verdicts

import (
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

// searchPast stops at the first failure of a design that is not the accepted one.
func searchPast(t *testing.T, d design, accepted scenario.FailureID) *scenario.Result {
	t.Helper()
	s := defaults(d.recipe())
	s.LeaveOpen(func(string) bool { return false })
	s.Seeds, s.Accept, s.First = 300, all(accepted), true
	simulation, err := sim.New(s, all(d.recipe()))
	if err != nil {
		t.Fatal(err)
	}
	simulation.KeepWhole = true
	result, err := simulation.Search(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestAnAcceptedBugHidesNoOther(t *testing.T) {
	short.Skip(t)
	for _, test := range []struct {
		known, added     *change
		knownID, addedID scenario.FailureID
	}{
		{deletesOnce, staysAfterLimit, "orphan/release-failed", "orphan/kept-after-limit"},
		{leavesMarkers, deletesOnce, "orphan/kept-after-release", "orphan/release-failed"},
		{deletesOnce, missesWakeUp, "orphan/release-failed", "progress/watches-missing-node"},
		{forgetsDepth, winsAtLimit, "exclusion/node-deleted-by-owner", "exclusion/holds-at-limit"},
		{winsAtLimit, wakesEveryone, "exclusion/holds-at-limit", "herd/wakes-several"},
		{forgetsDepth, sequenceToken, "exclusion/node-deleted-by-owner", "fencing/numbers-start-again"},
	} {
		t.Run(test.known.name+"+"+test.added.name, func(t *testing.T) {
			t.Parallel()
			known, _ := design{kind: queueLock}.with(test.known)
			if result := searchPast(t, known, test.knownID); result.Verdict != history.Pass || len(result.NeverMet()) > 0 {
				t.Errorf("with its bug accepted, the verdict is %s (%s), and it has %+v", result.Verdict, result.Reason, idsOf(result))
			}
			both, _ := known.with(test.added)
			if result := searchPast(t, both, test.knownID); result.Verdict != history.Fail || result.Run.ID != test.addedID {
				t.Errorf("with a second bug, the verdict is %s, and it has %v", result.Verdict, idsOf(result))
			}
		})
	}
}

func idsOf(result *scenario.Result) (ids scenario.FailureIDs) {
	for _, f := range result.Failures {
		ids = append(ids, f.ID)
	}
	return ids
}
