package sim_test

import (
	"fmt"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/sim"
)

func searchAlone(b *testing.B, s scenario.Scenario, catalog []recipes.Recipe, want history.Verdict) *scenario.Result {
	b.Helper()
	s.Workers = 1
	simulation, err := sim.New(s, catalog)
	if err != nil {
		b.Fatal(err)
	}
	result, err := simulation.Search(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	if (result.Verdict == history.Fail) != (want == history.Fail) {
		b.Fatalf("%v, want %v", result.Verdict, want)
	}
	return result
}

// benchmarkRuns makes one operation of each run, faults and checking included.
func benchmarkRuns(b *testing.B, s scenario.Scenario) {
	b.Helper()
	b.ReportAllocs()
	s.Seeds = int64(b.N)
	result := searchAlone(b, s, locks.All(), history.Pass)
	b.ReportMetric(float64(result.Messages)/b.Elapsed().Seconds(), "messages/s")
	b.ReportMetric(100*float64(result.Pings)/float64(result.Messages), "%pings")
}

func BenchmarkRun(b *testing.B) {
	for _, recipe := range locks.All() {
		s := scenario.Default(recipe.Name)
		if recipe.Name != "fenced" {
			s.Property = history.Fencing // which the others have no tokens to fail, so their searches go on
		}
		b.Run(recipe.Name, func(b *testing.B) { benchmarkRuns(b, s) })
	}
}

// BenchmarkScale shows whether a message costs more in a large run.
func BenchmarkScale(b *testing.B) {
	for _, size := range []struct{ servers, clients, threads, rounds int }{
		{11, 3, 1, 2}, {3, 10, 1, 2}, {3, 100, 1, 2}, {3, 1000, 1, 2}, {11, 1000, 1, 2},
		{3, 3, 10, 2}, {3, 3, 100, 2}, {3, 3, 1, 200}, {3, 3, 1, 2000}, {3, 3, 1, 20000},
	} {
		s := scenario.Default("fenced")
		s.Servers, s.Clients, s.Threads, s.Rounds = size.servers, size.clients, size.threads, size.rounds
		name := fmt.Sprintf("servers=%d/clients=%d/threads=%d/rounds=%d", s.Servers, s.Clients, s.Threads, s.Rounds)
		b.Run(name, func(b *testing.B) { benchmarkRuns(b, s) })
	}
}

// BenchmarkFind makes one operation of finding and shrinking a known bug, each time from other seeds.
func BenchmarkFind(b *testing.B) {
	for _, bug := range zoo.Bugs() {
		s := scenario.Default(bug.Flawed.Name)
		s.Seeds, s.First = 1_000_000, true
		b.Run(bug.Flawed.Name, func(b *testing.B) {
			for s.Seed = 1; b.Loop(); s.Seed += s.Seeds {
				searchAlone(b, s, zoo.All(), history.Fail)
			}
		})
	}
}
