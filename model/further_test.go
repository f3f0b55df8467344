package model_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/model"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

func exploreFurther(t *testing.T, s searchtest.Search, work int64) *scenario.Result {
	t.Helper()
	exploration, err := model.New(s.Scenario, s.Catalog())
	if err != nil {
		t.Fatal(err)
	}
	exploration.Further = work
	result, err := exploration.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestAPassGoesFurtherWithinItsWork(t *testing.T) {
	s := bounded("fenced", "expire", 2, 1, patient(locks.Fenced()))
	s.Workers = 1
	one := exploreFurther(t, s, 2_000_000)
	if one.Verdict != history.Pass || !strings.Contains(strings.Join(one.Notes, ""), "for 2 clients, 2 rounds and no faults") {
		t.Error(reports.Text(one, ""))
	}
	if s.Workers = 4; !slices.Equal(exploreFurther(t, s, 2_000_000).Notes, one.Notes) {
		t.Error("the number of workers changes how far it gets")
	}
	if none := exploreFurther(t, s, 1); none.Verdict != history.Pass || len(none.Notes) != 1 || !strings.Contains(none.Notes[0], "no higher bound") {
		t.Error(reports.Text(none, ""))
	}
}

func TestAFailureBeyondTheFirstBoundsIsFound(t *testing.T) {
	secondRound := bounded("tutorial", "none", 2, 0)
	secondRound.Property = history.Exclusion
	for _, s := range []searchtest.Search{secondRound, afterDrops(1, recipes.Client.Sync)} {
		mustProve(t, s)
		result := exploreFurther(t, s, model.DefaultFurther)
		if result.Verdict != history.Fail || result.Scenario.Rounds+result.Scenario.MaxFaults != s.Rounds+s.MaxFaults+1 {
			t.Fatal(reports.Text(result, ""))
		}
		if again := s.Replay(t, result.Run, func(*scenario.Counterexample) {}); again.Verdict != history.Fail {
			t.Errorf("in the simulator: %s", again.Reason)
		}
	}
}
