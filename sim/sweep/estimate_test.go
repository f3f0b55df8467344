package sweep

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// Each run has an offset of its own, so an interval that took its values for independent ones would be far too narrow.
func TestIntervalsCoverTheTruth(t *testing.T) {
	const trials, truth = 400, 0.0
	random, percentiles, means := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range trials {
		var all distribution
		offsets := make([]float64, 20)
		for i := range offsets {
			offsets[i] = random.NormFloat64()
			clients := make([][]float64, 1+random.IntN(3))
			for c := range clients {
				for range 1 + random.IntN(30) {
					clients[c] = append(clients[c], offsets[i]+random.NormFloat64())
				}
			}
			all.addRun(clients)
		}
		if e := all.percentiles([]int{50})[0]; e.Low <= truth && truth <= e.High {
			percentiles++
		}
		if e := mean(offsets); e.Low <= truth && truth <= e.High {
			means++
		}
	}
	for _, covered := range []int{percentiles, means} {
		if covered < trials*91/100 || covered > trials*99/100 {
			t.Errorf("%d and %d of %d intervals cover it, want about 95%%", percentiles, means, trials)
		}
	}
}

func TestEachClientWeighsTheSame(t *testing.T) {
	busy := slices.Repeat([]float64{1}, 49)
	for want, clients := range map[float64][][]float64{1: {busy, busy, {90}}, 80: {busy, {80}, {90}}, 90: {busy, {90}}} {
		var all distribution
		all.addRun(clients)
		if got := all.percentiles([]int{50})[0].Value; got != want {
			t.Errorf("the median is %v, want %v", got, want)
		}
	}
}

func TestAvailabilityCountsOnlyStalls(t *testing.T) {
	const second = time.Second
	starts := []time.Duration{0, second, 2 * second, 3900 * time.Millisecond, 5 * second, 6 * second, 11 * second, 12 * second, 13 * second}
	if got := availability(starts, 20*second, second); got != 50 { // 4 s in the middle, and 6 s at the end
		t.Errorf("got %v", got)
	}
}
