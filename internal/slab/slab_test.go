package slab_test

import (
	"testing"

	"github.com/zksim/zksim/internal/slab"
)

func TestValuesAreZeroAndDistinctWhateverEarlierRunsTook(t *testing.T) {
	var s slab.Slab[int]
	for _, count := range []int{10, 100, 100, 3, 5000, 5000, 5000, 5000, 5000, 5000, 40, 5000} {
		s.Recycle()
		for i := range count {
			value := s.New()
			if *value != 0 {
				t.Fatalf("value %d of %d starts at %d", i, count, *value)
			}
			*value = i + 1
		}
	}
}

func TestASlabGrowsToFitItsRuns(t *testing.T) {
	var s slab.Slab[[4]int]
	var last *[4]int
	run := func() {
		s.Recycle()
		for range 1000 {
			last = s.New()
		}
	}
	for range 10 {
		run()
	}
	if allocations := testing.AllocsPerRun(3, run); allocations != 0 || last == nil {
		t.Errorf("a run still allocates %v times", allocations)
	}
}
