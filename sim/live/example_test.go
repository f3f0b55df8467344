package live_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/live"
	"github.com/zksim/zksim/sim/wire"
)

func Example() {
	// A simulated ensemble stands in for a real one.
	ensemble, err := wire.Listen(scenario.Default(), wire.Options{})
	if err != nil {
		log.Fatal(err)
	}
	serving, stop := context.WithCancel(context.Background())
	defer stop()
	go ensemble.Serve(serving) //nolint:errcheck // the client would fail too

	ctx := context.Background()
	cluster, err := live.Connect(ctx, live.Hosts{Addresses: ensemble.Addresses()}, "")
	if err != nil {
		log.Fatal(err)
	}
	s := scenario.Default("fenced")
	s.Faults, s.Seeds = faults.Set{faults.None}, 1
	s.Timing.Hold, s.Timing.Think = 20*time.Millisecond, time.Millisecond
	const local = false
	search, err := live.NewSearch(s, locks.All(), local)
	if err != nil {
		log.Fatal(err)
	}
	result, err := search.Run(ctx, cluster)
	if err := errors.Join(err, cluster.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict)
	// Output: pass
}
