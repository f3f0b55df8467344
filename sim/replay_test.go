package sim_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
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
			for seed := range short.Seeds(20) {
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
	short.Skip(t)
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
	short.Skip(t)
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
			events, err := historyfile.Read("history", &file)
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

// A server may get round to a handshake long after the client has given up on it.
func TestALateResumeDoesNotMoveTheSession(t *testing.T) {
	s := searchtest.Of("fenced", "none", "")
	s.Seeds, s.Clients = 1, 6
	result := s.Replay(t, s.Whole(t).Run, func(c *scenario.Counterexample) {
		var steps []scenario.Step
		for _, step := range c.Steps {
			step.Conn *= 2
			steps = append(steps, step)
			if step.Kind == scenario.Serve && step.Call.Op == znode.CreateSession {
				step.Conn, step.Server, step.Call = 1, step.Server%3+1, &znode.Request{Op: znode.ResumeSession}
				steps = append(steps, step)
			}
		}
		c.Seed, c.Steps = nil, steps
	})
	if result.Verdict != history.Pass {
		t.Errorf("got %s: %s", result.Verdict, result.Reason)
	}
}

// stamped is a lock whose token comes from the stat of a write that it makes once it holds.
type stamped struct {
	recipes.Lock
	c     recipes.Client
	of    func(zk.Stat) int64
	token int64
}

func (l *stamped) Token() int64 { return l.token }

func (l *stamped) Acquire(limit recipes.Limit) error {
	if err := l.Lock.Acquire(limit); err != nil {
		return err
	}
	stat, err := l.c.Set("/", nil, -1)
	if err != nil {
		return errors.Join(err, l.Release())
	}
	l.token = l.of(stat.Read())
	return nil
}

func stampedBy(kinds string, token func(zk.Stat) int64) searchtest.Search {
	sound := locks.CuratorMutex()
	recipe := recipes.Recipe{Name: "stamped", Profile: sound.Profile}
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) {
		lock, err := sound.New(c, path)
		return &stamped{Lock: lock, c: c, of: token}, err
	}
	return searchtest.Of(recipe.Name, kinds, history.Fencing, recipe)
}

func TestStepsKeepZxidsAndTimes(t *testing.T) {
	for kinds, token := range map[string]func(zk.Stat) int64{
		"crash-server":            func(s zk.Stat) int64 { return int64(int32(s.Mzxid)) },
		"clock-skew,crash-server": func(s zk.Stat) int64 { return s.Mtime*1000 + s.Mzxid&0xff },
	} {
		s := stampedBy(kinds, token)
		found := s.MustFail(t).Run
		if result := s.Replay(t, found, searchtest.StepsAlone); result.Run.Summary != found.Summary {
			t.Errorf("%s: got %q %s, want %q", kinds, result.Run.Summary, result.Reason, found.Summary)
		}
	}
}

func TestStampsGoOnRisingOnceTheStepsEnd(t *testing.T) {
	for _, token := range []func(zk.Stat) int64{
		func(s zk.Stat) int64 { return s.Mzxid },
		func(s zk.Stat) int64 { return s.Mtime*1000 + s.Mzxid&0xff },
	} {
		s := stampedBy("none", token)
		s.Seeds, s.Plan = 1, faults.Plan{{Kind: faults.CrashServer, Servers: faults.Servers{faults.AllServers}, For: time.Second}}
		result := s.Replay(t, s.Whole(t).Run, func(c *scenario.Counterexample) {
			quiet := slices.IndexFunc(c.Steps, func(step scenario.Step) bool { return step.Kind == scenario.Quiet })
			c.Seed, c.Steps = nil, c.Steps[:quiet+1]
		})
		if result.Verdict == history.Fail {
			t.Error(result.Run.Summary)
		}
	}
}
