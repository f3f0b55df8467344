package simtest

import (
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/model"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim/internal/testprocess"
)

// Explore ends the test as failed unless the recipe is right in every interleaving
// of 3 clients, 1 round and 1 fault, or of the bounds that the options give.
// A semaphore gets a client more than it has permits.
// A pass logs what it covered.
func Explore(t testing.TB, recipe recipes.Recipe, opts ...Option) {
	t.Helper()
	if testprocess.IsChild() {
		return
	}
	s := newSetup(recipe)
	s.Rounds = model.DefaultRounds
	if err := s.resolve(opts); err != nil {
		t.Fatalf("simtest: %v", err)
	}
	var result *scenario.Result
	exploration, err := model.New(s.Scenario, s.catalog)
	if err == nil {
		result, err = exploration.Run(t.Context())
	}
	if err != nil || result.Verdict != history.Pass {
		t.Fatalf("%s", describe(t, result, err))
	}
	t.Log(reports.Text(result, ""))
}
