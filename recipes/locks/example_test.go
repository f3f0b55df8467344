package locks_test

import (
	"context"
	"fmt"
	"log"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

// kazoo sees go-zookeeper's nodes only if it is told their pattern.
func Example() {
	for _, kazoo := range []recipes.Recipe{locks.Kazoo(), locks.Kazoo("-lock-")} {
		other := locks.GoZookeeper()
		s := scenario.Default(kazoo.Name, other.Name)
		s.Faults, s.Seeds = faults.Set{faults.None}, 100
		simulation, err := sim.New(s, []recipes.Recipe{kazoo, other})
		if err != nil {
			log.Fatal(err)
		}
		result, err := simulation.Search(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Verdict)
	}
	// Output:
	// fail
	// pass
}
