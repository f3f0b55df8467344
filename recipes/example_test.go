package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

// race is the simplest lock: whoever creates the node holds it.
type race struct {
	c    recipes.Client
	path string
}

func (l race) Acquire(recipes.Limit) error {
	for {
		if _, err := l.c.Create(l.path, nil, zk.FlagEphemeral); !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
		exists, _, watch, err := l.c.ExistsW(l.path)
		if err != nil {
			return err
		}
		if exists {
			recipes.Await(l.c, watch)
		}
	}
}

func (l race) Release() error { return l.c.Delete(l.path, -1) }

// The lock is right until a reply is lost.
func Example() {
	recipe := recipes.Recipe{
		Name: "race", Profile: recipes.Java,
		New: func(c recipes.Client, path string) (recipes.Lock, error) { return race{c, path}, nil },
	}
	for _, kind := range []faults.Kind{faults.None, faults.Drop} {
		s := scenario.Default("race")
		s.Faults, s.Seeds = faults.Set{kind}, 200
		simulation, err := sim.New(s, []recipes.Recipe{recipe})
		if err != nil {
			log.Fatal(err)
		}
		result, err := simulation.Search(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(kind, result.Verdict)
	}
	// Output:
	// none pass
	// drop fail
}
