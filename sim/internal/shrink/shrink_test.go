package shrink_test

import (
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
)

// This lock hangs both with an orphan and without, and the smaller runs are those with one.
func TestAShrunkRunHasNoGraverFailureThanItsOwn(t *testing.T) {
	s := searchtest.Of("curator-semaphore-mutex", "", "")
	for range 3 {
		s.Seed = s.MustFail(t, "FAIL  progress").FailedSeed
		run := s.Shrunk(t).Run
		if _, gravest, _ := history.Check(run.History).Verdict(""); run.Property != gravest.Property || gravest.Summary != run.Summary {
			t.Errorf("the run is said to fail %s (%s), and its history fails %s", run.Property, run.Summary, gravest.Property)
		}
		s.Seed++
	}
}
