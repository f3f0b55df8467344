package sim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

const remedy = "only by the leader's race; remedy: docs/your-own-lock.md#lost-writes"

// anyVersion makes every check pass.
type anyVersion struct{ recipes.Client }

func (c anyVersion) Multi(ops ...recipes.Op) ([]recipes.OpResult, error) {
	ops[0].Version = -1
	return c.Client.Multi(ops...)
}

// unguarded is the fenced lock with a create that depends on nothing. Only the leader's race can make it fail.
func unguarded(kinds string) searchtest.Search {
	recipe := locks.Fenced()
	recipe.Name = "unguarded"
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) {
		return locks.Fenced().New(anyVersion{c}, path)
	}
	return searchtest.Of(recipe.Name, kinds, "", recipe)
}

func TestADefaultSearchFindsTheRace(t *testing.T) {
	if testing.Short() {
		t.Skip("it shrinks a failure")
	}
	s := unguarded("")
	result := s.Shrunk(t)
	if result.Verdict != history.Fail || len(result.Run.Faults) != 1 || result.Run.Faults[0].Kind != faults.OvertakenWrite {
		t.Fatal(reports.Text(result, ""))
	}
	for _, told := range []string{reports.Text(result, ""), reports.Text(s.Replay(t, result.Run, searchtest.StepsAlone), "")} {
		if !strings.HasPrefix(told, "FAIL") || !strings.Contains(told, remedy) {
			t.Error(told)
		}
	}
}

func TestNoOtherKindOfFaultHasTheRace(t *testing.T) {
	short.Skip(t)
	s := unguarded("")
	s.Faults = slices.DeleteFunc(faults.Set{faults.All}.Kinds(), func(k faults.Kind) bool { return k == faults.OvertakenWrite })
	s.MustPass(t, 1500)
}

func TestEachFormOfTheRace(t *testing.T) {
	for _, silent := range []bool{false, true} {
		// The first create finds no directory, and the second makes it.
		for _, nth := range []int{1, 3} {
			s := unguarded("none")
			s.Seeds, s.Timing.Session = 50, 20*time.Second
			s.Plan = faults.Plan{{
				Kind: faults.OvertakenWrite, Client: 1, For: 4 * time.Second, Silent: silent,
				Step: &faults.Step{Call: faults.Create, Nth: nth, When: faults.Before},
			}}
			if told := reports.Text(s.MustFail(t, remedy), ""); strings.Contains(told, "can reach only") == silent {
				t.Errorf("silent %t:\n%s", silent, told)
			}
			s.Recipes = []string{"fenced"}
			s.MustPass(t, 50)
		}
	}
}

// The leader drops a follower that has been silent for sync-limit, and with it what that had forwarded.
func TestAWriteIsNotHeldUpForLongerThanItsFollowerLasts(t *testing.T) {
	s := unguarded("none")
	s.Plan = faults.Plan{{Kind: faults.OvertakenWrite, Client: 1, For: 15 * time.Second, Step: &faults.Step{Call: faults.Create, When: faults.Before}}}
	s.MustPass(t, 100)
}

func TestAStoryDoesWithoutTheRaceIfItCan(t *testing.T) {
	s := searchtest.Of("textbook", "overtaken-write,drop", "")
	s.Seed = s.MustFind(t, func(r *scenario.Result) bool {
		return r.Struck[faults.Drop] == 0 && slices.ContainsFunc(r.Run.Faults, func(f faults.Fault) bool { return f.Kind == faults.OvertakenWrite })
	}).FailedSeed
	if told := reports.Text(s.Shrunk(t), ""); !strings.HasPrefix(told, "FAIL") || strings.Contains(told, "held up") {
		t.Error(told)
	}
}

// Restarting the sequence numbers makes the directory anew, which must not let a lost create back in.
func TestFencedSurvivesTheRaceAtTheSequenceLimit(t *testing.T) {
	searchtest.Of("fenced", "overtaken-write,sequence-limit", "").MustPass(t, 1000)
}
