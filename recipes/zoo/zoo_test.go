package zoo_test

import (
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/reports"
)

func TestEachBugIsFoundShrunkAndReplayed(t *testing.T) {
	if testing.Short() {
		t.Skip("it searches for 20 bugs, and shrinks each")
	}
	bugs := zoo.Bugs()
	if len(bugs) != 20 {
		t.Errorf("the zoo has %d bugs", len(bugs))
	}
	for _, bug := range bugs {
		t.Run(bug.Flawed.Name, func(t *testing.T) {
			t.Parallel()
			s := searchtest.Of(bug.Flawed.Name, "", bug.Property)
			result := s.Shrunk(t)
			if result.Verdict != history.Fail {
				t.Fatal(reports.Text(result, ""))
			}
			if size := result.Run.Size(); size.Clients > 3 || size.Faults > 3 {
				t.Errorf("shrunk only to %+v", size)
			}
			if again := s.Replay(t, result.Run, searchtest.StepsAlone); again.Verdict != history.Fail {
				t.Errorf("from its steps: %s", again.Reason)
			}
		})
	}
}

func TestEachTwinPasses(t *testing.T) {
	seeds := short.Seeds(1000)
	for _, bug := range zoo.Bugs() {
		t.Run(bug.Fixed.Name, func(t *testing.T) {
			s := searchtest.Of(bug.Fixed.Name, "", "")
			s.LeaveOpen(func(string) bool { return false })
			s.MustPass(t, seeds)
		})
	}
}
