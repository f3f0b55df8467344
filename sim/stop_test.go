package sim

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

// One worker is in a run that would never end when the other finds a failure, and the search is then stopped.
func TestStopLeavesARunAndKeepsALaterFailure(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var built atomic.Int32
	lock := locks.Fenced()
	lock.New = func(c recipes.Client, _ string) (recipes.Lock, error) {
		if built.Add(1) > 1 {
			stop()
			panic("found")
		}
		for <-ctx.Done(); ; {
			c.Sleep(time.Millisecond)
		}
	}
	s := scenario.Default(lock.Name)
	s.Servers, s.Clients, s.Workers, s.Faults = 1, 1, 2, faults.Set{faults.None}
	simulation, err := New(s, []recipes.Recipe{lock})
	if err != nil {
		t.Fatal(err)
	}
	// The guard of a built-in lock lets this one use channels.
	builtIn, _ := stage.NewCast(s, locks.All())
	guard, _ := newGuard(ctx, builtIn, 0, 0)
	if total := simulation.runSeeds(ctx, guard, time.Now()); total.err != nil || int(total.Runs)+len(total.beyond) != 1 || total.Failed == (len(total.beyond) == 1) {
		t.Errorf("got %d runs, failures %v beyond them, and error %v", total.Runs, total.beyond, total.err)
	}
}
