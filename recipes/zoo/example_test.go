package zoo_test

import (
	"context"
	"fmt"
	"log"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/sim"
)

func ExampleBugs() {
	bug := zoo.Bugs()[0]
	for _, recipe := range []recipes.Recipe{bug.Flawed, bug.Fixed} {
		s := scenario.Default(recipe.Name)
		s.Property, s.Seeds = bug.Property, 300
		simulation, err := sim.New(s, zoo.All())
		if err != nil {
			log.Fatal(err)
		}
		result, err := simulation.Search(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(recipe.Name, bug.Property, result.Verdict)
	}
	// Output:
	// zoo/error-abandons-node orphan fail
	// zoo/error-abandons-node-fixed orphan pass
}
