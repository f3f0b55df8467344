package sim_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/searchtest"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

// withoutViolation drops what only the end of a run adds to its history.
func withoutViolation(events []history.Event) []history.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e history.Event) bool { return e.F == history.Violated })
}

func TestEveryRunReplays(t *testing.T) {
	for _, recipe := range locks.All() {
		t.Run(recipe.Name, func(t *testing.T) {
			t.Parallel()
			for seed := range int64(40) {
				s := searchtest.Of(recipe.Name, "all,delete-node,sequence-limit", "")
				s.Seed, s.Seeds, s.Servers, s.Threads = seed, 1, []int{3, 1, 5}[seed%3], 1+int(seed%2)
				original := s.Whole(t)

				exact := s.Replay(t, original.Run, func(*scenario.Counterexample) {})
				if exact.Replayed != scenario.FromSeed || exact.Digest != original.Digest {
					t.Errorf("seed %d: replayed from its %s, digest %x, want %x", seed, exact.Replayed, exact.Digest, original.Digest)
				}
				followed := s.Replay(t, original.Run, searchtest.StepsAlone)
				if followed.Verdict == history.Inconclusive || followed.Run.Summary != original.Run.Summary {
					t.Errorf("seed %d: from its steps, %q %q; want %q", seed, followed.Reason, followed.Run.Summary, original.Run.Summary)
				}
				got, want := withoutViolation(followed.Run.History), withoutViolation(original.Run.History)
				sameDeed := func(a, b history.Event) bool { return a.Process == b.Process && a.F == b.F && a.Type == b.Type }
				if original.Run.Property == "" && !slices.EqualFunc(got[:min(len(got), len(want))], want, sameDeed) {
					t.Errorf("seed %d: the steps give another history", seed)
				}
			}
		})
	}
}

func TestAReplayOfARepairedLockDoesNotReproduce(t *testing.T) {
	for _, name := range []string{"zoo/predecessor-gone", "zoo/raised-limit", "zoo/release-tried-once", "zoo/downgrade"} {
		s := searchtest.Of(name, "", "")
		result := s.Replay(t, s.Shrunk(t).Run, func(c *scenario.Counterexample) { c.Scenario.Recipes[0] += "-fixed" })
		if result.Verdict != history.Inconclusive {
			t.Errorf("%s: the repaired lock gives %s", name, result.Verdict)
		}
	}
}

// A hang is the absence of steps, so a file that lacks some must not pass for one.
func TestStepsCutShortAreNotAHang(t *testing.T) {
	s := searchtest.Of("fenced", "none", "")
	s.Seeds = 1
	run := s.Whole(t).Run
	for kept := 1; kept < len(run.Steps); kept += 7 {
		result := s.Replay(t, run, func(c *scenario.Counterexample) { c.Property, c.Steps = history.Progress, c.Steps[:kept] })
		if result.Verdict != history.Inconclusive {
			t.Fatalf("%d steps give %s: %s", kept, result.Verdict, result.Run.Summary)
		}
	}
}

func TestADivergenceNamesItsStep(t *testing.T) {
	s := searchtest.Of("tutorial", "none", history.Exclusion)
	result := s.Replay(t, s.Shrunk(t).Run, func(c *scenario.Counterexample) {
		i := slices.IndexFunc(c.Steps, func(step scenario.Step) bool { return step.Outcome != nil && len(step.Outcome.Children) > 1 })
		c.Steps[i].Outcome.Children = nil
	})
	if result.Verdict != history.Inconclusive || !strings.Contains(result.Reason, "answers getChildren /locks") {
		t.Errorf("got %s: %s", result.Verdict, result.Reason)
	}
}

func TestCheckAgreesWithRun(t *testing.T) {
	verdicts := map[history.Property]int{}
	for _, name := range []string{"fenced", "tutorial", "curator-rwlock", "curator-semaphore", "curator-multilock", "zoo/never-lost"} {
		for seed := range int64(60) {
			s := searchtest.Of(name, "", "")
			s.Seed, s.Seeds = seed, 1
			result := s.Whole(t)
			var file bytes.Buffer
			if err := history.Write(&file, result.Run.History); err != nil {
				t.Fatal(err)
			}
			events, err := history.Read("history", &file)
			if err != nil {
				t.Fatal(err)
			}
			judgement := history.Check(events)
			verdict, violation, reason := judgement.Verdict("")
			if violation == nil {
				violation = &history.Violation{}
			}
			if verdict == history.Inconclusive || violation.Summary != result.Run.Summary || int64(judgement.StaleOverlaps) != result.StaleOverlaps {
				t.Errorf("%s, seed %d: check says %s %s%s, and run %q", name, seed, verdict, reason, violation.Summary, result.Run.Summary)
			}
			verdicts[violation.Property]++
		}
	}
	if len(verdicts) < 4 {
		t.Errorf("too few kinds of verdict were compared: %v", verdicts)
	}
}
