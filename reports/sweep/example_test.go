package sweep_test

import (
	"fmt"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports/sweep"
)

func ExampleText() {
	throughput := func(value float64) map[scenario.Metric]scenario.Estimate {
		return map[scenario.Metric]scenario.Estimate{{Quantity: scenario.Throughput}: {Value: value, Low: value - 5, High: value + 5}}
	}
	fmt.Print(sweep.Text(&scenario.Sweep{
		Scenario: scenario.Default("fenced"),
		Axes:     []scenario.Axis{{Name: "servers", Values: []string{"3", "5"}}},
		Points: []scenario.Point{
			{At: []int{0}, Runs: 30, Estimates: throughput(240)},
			{At: []int{1}, Runs: 30, Estimates: throughput(220)},
		},
	}))
	// Output:
	// SWEEP  over servers: fenced, 3 clients
	//
	//   servers   runs   throughput (holds/s)
	//   3           30         240 [235, 245]
	//   5           30         220 [215, 225]
	//
	//   note:    In brackets are 95% confidence intervals across runs.
}
