package faults_test

import (
	"fmt"

	"github.com/zksim/zksim/faults"
)

// Client 2 loses its connection after its first create commits, and before the reply arrives.
func ExamplePlan() {
	plan := faults.Plan{
		{Kind: faults.Drop, Client: 2, Step: &faults.Step{Call: faults.Create, When: faults.Committed}},
	}
	const servers = 3
	fmt.Println(plan.Normalize(servers, 2))
	fmt.Printf("%+v\n", *plan[0].Step)
	fmt.Println(plan.Normalize(servers, 1))
	// Output:
	// <nil>
	// {Client:2 Call:create Nth:1 When:committed}
	// [0].client: must be from 1 to 1, not 2
}
