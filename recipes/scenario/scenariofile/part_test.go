package scenariofile_test

import (
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/fuzztest"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
)

// FuzzReadParts takes whatever reads as far as the merged report.
func FuzzReadParts(f *testing.F) {
	for _, recipe := range []string{"fenced", "textbook"} {
		s := scenario.Default(recipe)
		s.Seeds, s.Clients, s.Rounds = 40, 2, 1
		simulation, _ := sim.New(s, locks.All())
		_ = simulation.Restrict(scenario.Shard{Index: 1, Count: 1})
		simulation.KeepWhole = true
		result, err := simulation.Search(f.Context())
		if err != nil {
			f.Fatal(err)
		}
		text, _ := reports.JSON(&scenario.Result{Part: result.Part}, "", "")
		if _, err := scenariofile.ReadParts("p.json", strings.NewReader(text)); err != nil {
			f.Fatal(err)
		}
		f.Add(strings.Join(strings.Fields(text), " "), uint16(0), int64(0))
	}
	f.Fuzz(func(t *testing.T, text string, nth uint16, value int64) {
		parts, err := scenariofile.ReadParts("p.json", strings.NewReader(fuzztest.Edit(text, nth, value)))
		if err != nil && !strings.HasPrefix(err.Error(), "p.json:") {
			t.Fatalf("%q does not name the file", err)
		}
		if result, _ := sim.Merge(parts, locks.All()); result != nil && reports.Text(result, "") != "" && result.Verdict == history.Fail {
			if _, err := reports.Page(result); err != nil {
				t.Fatal(err)
			}
		}
	})
}
