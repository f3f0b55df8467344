package sim_test

import (
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
)

// searchShard runs a shard, or for the zero shard every seed.
func searchShard(t *testing.T, s scenario.Scenario, shard scenario.Shard, catalog []recipes.Recipe) *scenario.Result {
	t.Helper()
	simulation, err := sim.New(s, catalog)
	if err == nil && shard.Count > 0 {
		err = simulation.Restrict(shard)
	}
	if err != nil {
		t.Fatal(err)
	}
	result, err := simulation.Search(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// mergeOutputs takes the results through their JSON, as the command does.
func mergeOutputs(t *testing.T, results ...*scenario.Result) (*scenario.Result, error) {
	t.Helper()
	var outputs strings.Builder
	for _, result := range results {
		text, err := reports.JSON(result, "", "")
		if err != nil {
			t.Fatal(err)
		}
		outputs.WriteString(text)
	}
	parts, err := scenariofile.ReadParts("outputs", strings.NewReader(outputs.String()))
	if err != nil {
		t.Fatal(err)
	}
	return sim.Merge(parts, locks.All())
}

func TestShardsCoverEachSeedOnce(t *testing.T) {
	for _, first := range []int64{0, 1, 2, 7, scenario.MaxSeed} {
		want := map[int64]int{}
		for seeds := int64(1); seeds <= 20; seeds++ {
			want[first+seeds-1] = 1
			for count := int64(1); count <= 7; count++ {
				for base := range int64(2) {
					if got := timesRun(&scenario.Scenario{Seed: first, Seeds: seeds}, base, count); !maps.Equal(got, want) {
						t.Fatalf("%d shards from %d run %v, and not %v", count, base, got, want)
					}
				}
			}
		}
	}
}

// timesRun counts each seed's runs in a set of shards that is numbered from base.
func timesRun(s *scenario.Scenario, base, count int64) map[int64]int {
	times := map[int64]int{}
	for i := range count {
		span := scenario.Shard{Index: base + i, Count: count}.Of(s)
		for run := range span.Runs {
			times[span.Seed(run)]++
		}
	}
	return times
}

func TestDoubtsAreDecidedOnTheTotal(t *testing.T) {
	short.Skip(t)
	const shards = 6
	for name, test := range map[string]struct {
		change func(*scenario.Scenario)
		want   history.Verdict
	}{
		"named faults that no one shard sees": {func(s *scenario.Scenario) {
			s.Faults = faults.Set{faults.Expire, faults.Drop, faults.Pause, faults.Outage}
		}, history.Pass},
		"a named fault that never strikes": {func(s *scenario.Scenario) { s.Servers, s.Faults = 1, faults.Set{faults.Partition} }, history.Inconclusive},
		"a scripted fault that never strikes": {func(s *scenario.Scenario) {
			s.Plan = faults.Plan{
				{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Hold}},
				{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Hold, Nth: 1000}},
			}
		}, history.Inconclusive},
		"clients that cannot connect": {func(s *scenario.Scenario) {
			s.Recipes, s.Faults, s.Servers, s.Seeds = []string{"curator-mutex"}, faults.Set{faults.None}, 15, shards
			s.Network.Delay, s.Timing.Session = 100*time.Millisecond, 4*time.Second
		}, history.Inconclusive},
		"no evidence": {func(s *scenario.Scenario) { s.Recipes, s.Property = []string{"textbook"}, history.Fencing }, history.Inconclusive},
	} {
		s := scenario.Default("fenced")
		s.Seeds = 4 * shards
		test.change(&s)
		var results []*scenario.Result
		doubted := false
		for i := range int64(shards) {
			results = append(results, searchShard(t, s, scenario.Shard{Index: i, Count: shards}, locks.All()))
			doubted = doubted || results[i].Verdict == history.Inconclusive
		}
		whole := searchShard(t, s, scenario.Shard{}, locks.All())
		merged, err := mergeOutputs(t, results...)
		if err != nil || !doubted || merged.Verdict != test.want || merged.Reason != whole.Reason || !reflect.DeepEqual(merged.Coverage, whole.Coverage) {
			t.Errorf("%s: merged %+v, %v; whole %+v; a shard in doubt: %v", name, merged, err, whole, doubted)
		}
	}
}

func TestShardsOfAChangedLockDoNotMerge(t *testing.T) {
	s, changed := scenario.Default("fenced"), locks.Fenced()
	s.Seeds = 4
	changed.New = func(c recipes.Client, path string) (recipes.Lock, error) { return locks.Fenced().New(c, path+"/inner") }
	_, err := mergeOutputs(t,
		searchShard(t, s, scenario.Shard{Index: 1, Count: 2}, locks.All()),
		searchShard(t, s, scenario.Shard{Index: 2, Count: 2}, []recipes.Recipe{changed}))
	if err == nil || !strings.Contains(err.Error(), "another simulator or lock") {
		t.Errorf("got %v", err)
	}
}

func TestATimedShardCanBeRepeated(t *testing.T) {
	s, shard := scenario.Default("fenced"), scenario.Shard{Index: 2, Count: 3}
	s.Seeds, s.Duration, s.Workers = scenario.MaxSeed, 20*time.Millisecond, 4
	timed := searchShard(t, s, shard, locks.All())
	s.Seeds, s.Duration, s.Workers = timed.Spans[0].Last()-s.Seed+1, 0, 1
	if again := searchShard(t, s, shard, locks.All()); timed.Runs == 0 || !reflect.DeepEqual(again.Coverage, timed.Coverage) {
		t.Errorf("timed %+v, and again %+v", timed.Coverage, again.Coverage)
	}
}

func TestAMergedFailureSaysWhenALowerSeedDidNotRun(t *testing.T) {
	s := scenario.Default("tutorial")
	s.Seeds, s.Duration, s.First = scenario.MaxSeed, time.Hour, true
	failed := searchShard(t, s, scenario.Shard{Index: 1, Count: 2}, locks.All())
	failed.Part.Coverage.Runs, failed.Part.Failures[0].Seed = 10, 19
	for runs, want := range map[int64]string{8: "a lower seed may fail too, since shard 2/2 ended at seed 16", 9: ""} {
		other := *failed.Part
		other.Shard.Index, other.Failures, other.TimeUp, other.Coverage.Runs = 2, nil, true, runs
		merged, err := sim.Merge([]*scenario.Part{&other, failed.Part}, nil)
		if err != nil || merged.FailedSeed != 19 || merged.Reason != want {
			t.Errorf("after %d runs: got %+v, %v", runs, merged, err)
		}
	}
}
