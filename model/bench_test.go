package model_test

import (
	"fmt"
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/model"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

// BenchmarkExplore proves the textbook's lock with one expiry.
func BenchmarkExplore(b *testing.B) {
	for _, clients := range []int{6, 8, 10} {
		s := scenario.Default("textbook")
		s.Clients, s.Rounds, s.Faults = clients, 1, faults.Set{faults.Expire}
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			for b.Loop() {
				exploration, err := model.New(s, locks.All())
				if err != nil {
					b.Fatal(err)
				}
				result, err := exploration.Run(b.Context())
				if err != nil || result.Verdict != history.Pass {
					b.Fatal(result, err)
				}
				b.ReportMetric(float64(result.Explored.States), "states")
			}
		})
	}
}
