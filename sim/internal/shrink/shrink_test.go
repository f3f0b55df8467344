package shrink_test

import (
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes/scenario"
)

// This lock hangs both with an orphan and without, and the smaller runs are those with one.
func TestAShrunkRunHasNoGraverFailureThanItsOwn(t *testing.T) {
	s := searchtest.Of("curator-semaphore-mutex", "", "")
	var run *scenario.Run
	for ; run == nil || run.Property == history.Exclusion; s.Seed += 100 { // a double hold on a nearby seed is preferred
		s.Seed = s.MustFail(t, "FAIL  progress").FailedSeed
		run = s.Shrunk(t).Run
	}
	if _, gravest, _ := history.Check(run.History).Verdict(""); run.Property != history.Progress || gravest.Summary != run.Summary {
		t.Errorf("the run is said to fail %s (%s), and its history fails %s", run.Property, run.Summary, gravest.Property)
	}
}
