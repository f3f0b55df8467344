//go:build live

package sweep_test

import (
	"errors"
	"math"
	"testing"

	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/live"
)

// A loaded machine may be any amount slower, so only the floor that the delays set is checked.
func TestRealServersAreMeasuredBehindTheDelays(t *testing.T) {
	zktest.Need(t)
	s := counted("curator-mutex")
	s.Seeds, s.Rounds = 2, 4
	e, err := plan(s, "servers=3,5")
	if err != nil {
		t.Fatal(err)
	}
	onReal, err := e.Real(3, true)
	if err != nil {
		t.Fatal(err)
	}
	var result scenario.Sweep
	if err := onReal.Measure(t.Context(), &result, func(s *scenario.Scenario, work func(*live.Cluster) error) error {
		cluster, err := live.Local(t.Context(), s.Servers, s.Timing)
		if err != nil {
			return err
		}
		return errors.Join(work(cluster), cluster.Close())
	}); err != nil || len(result.Points) != 1 || !result.Points[0].Real {
		t.Fatalf("got %v and %v", result.Points, err)
	}
	expect(t, result.Points[0], scenario.ReadLatency, 20, math.Inf(1))
	expect(t, result.Points[0], scenario.WriteLatency, 40, math.Inf(1))
	expect(t, result.Points[0], scenario.HandOverLatency, 60, math.Inf(1))
}
