package sweep_test

import (
	"context"
	"fmt"
	"log"

	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/sweep"
)

// A race for one node wakes every waiter, where a queue wakes only the next.
func Example() {
	axis, err := sweep.ParseAxis("recipe=textbook,single-node")
	if err != nil {
		log.Fatal(err)
	}
	settings := sweep.Default("textbook")
	settings.Clients, settings.Seeds = 10, 2
	experiment, err := sweep.New(settings, []sweep.Axis{axis}, locks.All())
	if err != nil {
		log.Fatal(err)
	}
	result, err := experiment.Simulate(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, point := range result.Points {
		wakeUps := point.Estimates[scenario.Metric{Quantity: scenario.WakeUps}]
		fmt.Printf("%s wakes %.0f\n", result.Axes[0].Values[point.At[0]], wakeUps.Value)
	}
	// Output:
	// textbook wakes 1
	// single-node wakes 9
}
