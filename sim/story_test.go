package sim_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

func TestStoriesTellWhatTheRunKnows(t *testing.T) {
	for _, pattern := range []string{`stalls for \S+ before`, `reaches its deadline`, `is cancelled`, `\.2 creates`, `\.2 .*deletes`} {
		s := searchtest.Of("fenced", "none", "")
		s.Seeds, s.Clients, s.Rounds, s.Threads = 1, 1, 1, 2
		tells := func(line story.Phrase) bool {
			return regexp.MustCompile(pattern).MatchString(line.Who + " " + line.Text)
		}
		for !slices.ContainsFunc(story.Lines(s.Whole(t).Run.Steps), tells) {
			if s.Seed++; s.Seed > 200 {
				t.Errorf("no story has %q", pattern)
				break
			}
		}
	}
}

func TestShrinkingPrefersRunsWithoutStalls(t *testing.T) {
	s := searchtest.Of("tutorial", "none", history.Exclusion)
	stalls := func(result *scenario.Result) bool {
		return slices.ContainsFunc(result.Run.Steps, func(step scenario.Step) bool { return step.Stall })
	}
	for range short.Seeds(12) {
		s.Seed = s.MustFind(t, stalls).FailedSeed
		if result := s.Shrunk(t); stalls(result) {
			t.Error(reports.Text(result, ""))
		}
		s.Seed++
	}
}

func TestAHangNamesTheNodeThatBlocks(t *testing.T) {
	for recipe, want := range map[string]string{"curator-semaphore-mutex": "-lease-", "curator-multilock": "(its own)"} {
		s := searchtest.Of(recipe, "", history.Progress)
		s.MustFind(t, func(result *scenario.Result) bool {
			return slices.ContainsFunc(result.Run.Details, func(line string) bool {
				_, blockers, _ := strings.Cut(line, " waits on ")
				return strings.Contains(blockers, want)
			})
		})
	}
}

func TestAThreadIsNotSaidToWaitOnAnothersWatch(t *testing.T) {
	s := searchtest.Of("textbook", "drop", history.Progress)
	s.Clients, s.Threads = 1, 3
	for _, line := range s.MustFail(t, " waits on ").Run.Details {
		if _, blockers, _ := strings.Cut(line, " waits on "); strings.Count(blockers, "/locks/") > 1 {
			t.Error(line)
		}
	}
}

// deleter makes a call that its library refuses, once it knows that its session has ended.
type deleter struct {
	c    recipes.Client
	path string
}

func (l deleter) Acquire(limit recipes.Limit) error {
	if _, err := l.c.Create("/node", nil, zk.FlagEphemeral); err != nil {
		return err
	}
	for l.c.State() != zk.StateExpired {
		_ = l.c.Wait(limit, l.c.SessionW())
	}
	return l.c.Delete(l.path, -1)
}

func (deleter) Release() error { return nil }

func TestAStoryHasTheCallsThatFailInsideTheClient(t *testing.T) {
	for path, want := range map[string]string{"/node": "gets SessionExpired from delete /node (never sent)", "node": "gets InvalidPath from delete node (never sent)"} {
		s := searchtest.Of("deleter", "", "", recipes.Recipe{Name: "deleter", Profile: recipes.Java,
			New: func(c recipes.Client, _ string) (recipes.Lock, error) { return deleter{c, path}, nil }})
		s.Seeds, s.Clients, s.Rounds = 1, 1, 1
		s.Plan = faults.Plan{{Kind: faults.Expire, Client: 1, Step: &faults.Step{Call: faults.Create}}}
		run := s.Whole(t).Run
		tells := func(run *scenario.Run) (times int) {
			for _, phrase := range story.Narrate(run.Steps) {
				times += strings.Count(phrase.Text, want)
			}
			return times
		}
		older := s.Replay(t, run, func(c *scenario.Counterexample) {
			c.Steps = slices.DeleteFunc(c.Steps, func(step scenario.Step) bool { return step.Unsent })
		})
		if followed := s.Replay(t, run, searchtest.StepsAlone); tells(run) != 1 || tells(followed.Run) != 1 || older.Replayed != scenario.FromSeed {
			t.Errorf("%q is told %d times, and %d in a replay; a file without it is replayed as %v", want, tells(run), tells(followed.Run), older.Replayed)
		}
	}
}
