package sweep_test

import (
	"testing"

	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/sim/sweep"
)

// BenchmarkSweep measures the points of the README's plot.
func BenchmarkSweep(b *testing.B) {
	axis, err := sweep.ParseAxis("servers=1,3,5,7,9,11")
	if err != nil {
		b.Fatal(err)
	}
	experiment, err := sweep.New(sweep.Default("curator-mutex"), []sweep.Axis{axis}, locks.All())
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := experiment.Simulate(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
