package sim_test

import (
	"context"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

func TestResultsDoNotDependOnWorkers(t *testing.T) {
	short.Skip(t)
	for _, name := range []string{"fenced", "zoo/unfenced-write"} {
		s := searchtest.Of(name, "", "")
		s.Seeds, s.Workers = 700, 1
		want := s.Shrunk(t)
		s.Workers = 5
		if got := s.Shrunk(t); !reflect.DeepEqual(got.Coverage, want.Coverage) || !reflect.DeepEqual(got.Run, want.Run) {
			t.Errorf("%s: five workers give %+v, and one %+v", name, got.Coverage, want.Coverage)
		}
		s.Seed++
		if s.Whole(t).Digest == want.Digest {
			t.Errorf("%s: other seeds give the same digest", name)
		}
	}
}

func TestEveryKindOfFaultStrikes(t *testing.T) {
	short.Skip(t)
	for _, kind := range faults.Kinds() {
		s := searchtest.Of("fenced", string(kind), history.Progress)
		if result := s.MustPass(t, 200); len(result.Struck) != 1 || result.Struck[kind] < 100 {
			t.Errorf("%s: struck %v", kind, result.Struck)
		}
	}
}

func TestStepAnchors(t *testing.T) {
	// The first create makes the directory, and the second the lock's node.
	for when, want := range map[faults.Phase]string{
		faults.Before:    "gets ConnectionLoss from create",
		faults.Committed: "(the reply is lost)",
		faults.Replied:   "c1's connection drops",
	} {
		s := searchtest.Of("textbook", "", "")
		s.Clients, s.Rounds, s.Seeds = 1, 1, 1
		s.Plan = faults.Plan{{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Create, Nth: 2, When: when}}}
		run := s.Whole(t).Run
		var told strings.Builder
		for _, line := range story.Lines(run.Steps) {
			told.WriteString(line.Text + "\n")
		}
		if lost := strings.Contains(told.String(), "reply is lost"); !strings.Contains(told.String(), want) || lost != (when == faults.Committed) {
			t.Errorf("%s:\n%s", when, &told)
		}
		if when != faults.Replied && (run.Property == history.Orphan) != (when == faults.Committed) {
			t.Errorf("%s: fails %q", when, run.Property)
		}
	}
}

func TestLackOfEvidenceIsNotAPass(t *testing.T) {
	for reason, change := range map[string]func(*scenario.Scenario){
		"faults expire and partition never struck": func(s *scenario.Scenario) {
			s.Servers, s.Seeds, s.Faults = 1, 1, faults.Set{faults.Expire, faults.Drop, faults.Partition} // seed 1 draws a drop
		},
		"partition never struck": func(s *scenario.Scenario) { s.Servers, s.Faults = 1, faults.Set{faults.Partition} },
		"fault 1 of the plan (drop) never struck": func(s *scenario.Scenario) {
			s.Plan = faults.Plan{{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Sync}}}
		},
		"never contended": func(s *scenario.Scenario) {
			s.Clients = 2
			s.Plan = faults.Plan{{Kind: faults.CrashClient, Client: 1}, {Kind: faults.CrashClient, Client: 2}}
		},
	} {
		s := searchtest.Of("fenced", "", "")
		s.Seeds = 50
		change(&s.Scenario)
		if result := s.Whole(t); result.Verdict != history.Inconclusive || !strings.Contains(result.Reason, reason) {
			t.Errorf("got %s: %s; want %q", result.Verdict, result.Reason, reason)
		}
	}
}

func TestAnInterruptedSearchIsInconclusive(t *testing.T) {
	simulation, err := sim.New(scenario.Default("fenced"), locks.All())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	simulation.Progress = func(int64) { cancel() }
	result, err := simulation.Search(ctx)
	if err != nil || result.Verdict != history.Inconclusive || result.Runs == 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}

// These once made a dead client's session outlast the wait for it.
func TestSlowRecoveryIsNotBlamedOnTheLock(t *testing.T) {
	holding := &faults.Step{Client: 1, Call: faults.Hold}
	for _, slow := range []faults.Fault{
		{Kind: faults.ClockSkew, Servers: faults.Servers{faults.AllServers}, Percent: -90, For: 10 * time.Second},
		{Kind: faults.SlowDisk, Servers: faults.Servers{faults.AllServers}, By: time.Minute, For: 10 * time.Second, Step: holding},
		{Kind: faults.CrashServer, Servers: faults.Servers{faults.AllServers}, For: 10 * time.Minute, Step: holding},
	} {
		s := searchtest.Of("fenced", "", "")
		s.Plan = faults.Plan{slow, {Kind: faults.CrashClient, Client: 1, Step: holding}}
		s.MustPass(t, 50)
	}
}

func TestALargeRun(t *testing.T) {
	s := searchtest.Of("fenced", "", "")
	s.Servers, s.Clients, s.Rounds, s.Timing.Hold = 11, 300, 1, time.Millisecond
	if result := s.MustPass(t, 2); result.Holds < 600 {
		t.Errorf("only %d holds", result.Holds)
	}
}
