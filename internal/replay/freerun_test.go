package replay_test

import (
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes/scenario"
)

// A live run ends at whatever step its time is up, so no such end may look like a failure.
func TestARunThatIsCutShortIsNotBlamed(t *testing.T) {
	var s harness.Harness
	defer s.Close()
	var drops faults.Plan
	for id := 1; id <= 3; id++ {
		drops = append(drops, faults.Fault{Kind: faults.Drop, Client: id, Step: &faults.Step{Call: faults.Watch, When: faults.Replied}})
	}
	for recipe, plan := range map[string]faults.Plan{
		"textbook":     {{Kind: faults.Expire, Client: 1, Step: &faults.Step{Call: faults.Watch, When: faults.Replied}}},
		"go-zookeeper": drops,
	} {
		search := searchtest.Of(recipe, "none", "")
		search.Seeds, search.Rounds, search.Plan = 1, 1, plan
		for search.Seed = range 3 {
			run := search.Whole(t).Run
			script, err := replay.NewScript(&scenario.Counterexample{Scenario: run.Scenario}, search.Catalog())
			if err != nil {
				t.Fatal(err)
			}
			for cut := range run.Steps {
				script.Saved.Steps = run.Steps[:cut]
				if result := script.Follow(&s, &replay.Replica{}); result.Verdict == history.Fail {
					t.Errorf("%s, seed %d, cut to %d steps: %s %q", recipe, search.Seed, cut, result.Run.Summary, result.Run.Details)
				}
			}
		}
	}
}
