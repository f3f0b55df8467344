//go:build live

package live_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/live"
)

func TestLiveSearchOnALocalEnsemble(t *testing.T) {
	zktest.Need(t)
	fenced := scenario.Default("fenced")
	fenced.Seeds, fenced.Timing.Tick = live.DefaultRuns, live.Tick
	cluster, err := live.Local(t.Context(), fenced.Servers, fenced.Timing)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
	})
	run := func(s scenario.Scenario) *scenario.Result {
		search, err := live.NewSearch(s, catalog, true)
		if err != nil {
			t.Fatal(err)
		}
		search.Record = true
		result, err := search.Run(t.Context(), cluster)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}

	result := run(fenced)
	if result.Verdict != history.Pass {
		t.Fatalf("fenced: %s: %s%s", result.Verdict, result.Reason, result.Run.Summary)
	}
	for _, kind := range (faults.Set{faults.All}).Kinds() {
		if result.Struck[kind] == 0 && !slices.Contains(result.Real.LeftOut, kind) {
			t.Errorf("%s never struck", kind)
		}
	}

	// A fault of the servers is real if they elect another leader.
	for _, kind := range []faults.Kind{faults.CrashServer, faults.Partition} {
		fault := faults.Fault{Kind: kind, Servers: faults.Servers{faults.Leader}, At: 100 * time.Millisecond, For: 3 * time.Second, Silent: true}
		steps := run(scripted("fenced", fault)).Run.Steps
		if !slices.ContainsFunc(steps, func(s scenario.Step) bool { return strings.Contains(s.Text, "is elected leader") }) {
			t.Errorf("no election follows a %s", kind)
		}
	}
}

func TestLiveSearchFindsBugsOfEachKind(t *testing.T) {
	for _, test := range []struct {
		recipe, workload string
		fault            faults.Kind
		property         history.Property
	}{
		{"tutorial", "hold", faults.None, history.Exclusion},
		{"zoo/all-watch-the-first", "hold", faults.None, history.Herd},
		{"textbook", "hold", faults.Drop, history.Orphan},
		{"curator-multilock,curator-multilock-reversed", "hold", faults.None, history.Progress},
		{"curator-mutex", "counter", faults.Pause, history.Resource},
		{"zoo/never-lost", "hold", faults.Expire, history.LossNotice},
	} {
		t.Run(string(test.property), func(t *testing.T) {
			t.Parallel()
			s := scenario.Default(strings.Split(test.recipe, ",")...)
			s.Workload, s.Faults, s.Property = test.workload, faults.Set{test.fault}, test.property
			s.Seeds, s.Timing.Tick = 100, live.Tick // the first one or two nearly always do
			if result := searchShared(t.Context(), t, s); result.Verdict != history.Fail {
				t.Errorf("got %s (%s)", result.Verdict, result.Reason)
			}
		})
	}
}

func TestALiveCallFailsBeforeOrAfterTheStateChanges(t *testing.T) {
	t.Parallel()
	s := scripted("kazoo", faults.Fault{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Children, When: faults.Committed}})
	s.Clients, s.Timing.Session = 1, 4*time.Second
	cameFirst := map[scenario.StepKind]bool{}
	for s.Seed = 1; len(cameFirst) < 2; s.Seed++ {
		if s.Seed > 15 {
			t.Fatalf("only %v ever comes first", cameFirst)
		}
		steps := searchShared(t.Context(), t, s).Run.Steps
		first := slices.IndexFunc(steps, func(s scenario.Step) bool {
			return s.Kind == scenario.Disconnected || s.Kind == scenario.Reply && !s.Outcome.Err.Answered()
		})
		if first >= 0 { // or else the acquire gave up before its listing
			cameFirst[steps[first].Kind] = true
		}
	}
}
