package sim_test

import (
	"testing"

	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

// BenchmarkRun times one run of the default scenario, faults and checking included.
func BenchmarkRun(b *testing.B) {
	s := scenario.Default("fenced")
	s.Seeds, s.Workers = int64(b.N), 1
	simulation, err := sim.New(s, locks.All())
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	result, err := simulation.Search(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(result.Messages)/b.Elapsed().Seconds(), "messages/s")
}
