package sim_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/sim"
)

func Example() {
	for _, name := range []string{"fenced", "textbook"} {
		s := scenario.Default(name)
		s.Faults, s.Seeds = faults.Set{faults.Drop}, 200
		simulation, err := sim.New(s, locks.All())
		if err != nil {
			log.Fatal(err)
		}
		result, err := simulation.Search(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(name, result.Verdict)
	}
	// Output:
	// fenced pass
	// textbook fail
}

// A failure can be saved, and played again.
func ExampleReplay() {
	s := scenario.Default("tutorial")
	s.Property, s.First = history.Exclusion, true
	simulation, err := sim.New(s, locks.All())
	if err != nil {
		log.Fatal(err)
	}
	found, err := simulation.Search(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	file, err := found.Run.Encode()
	if err != nil {
		log.Fatal(err)
	}

	saved, err := scenariofile.ReadCounterexample("saved.json", bytes.NewReader(file))
	if err != nil {
		log.Fatal(err)
	}
	replay, err := sim.NewReplay(saved, locks.All())
	if err != nil {
		log.Fatal(err)
	}
	again, err := replay.Run()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(again.Verdict, again.Run.Property)
	// Output: fail exclusion
}

// Shards can run on different machines.
func ExampleMerge() {
	s := scenario.Default("fenced")
	s.Seeds = 100
	var parts []*scenario.Part
	for index := range int64(2) {
		simulation, err := sim.New(s, locks.All())
		if err != nil {
			log.Fatal(err)
		}
		if err := simulation.Restrict(scenario.Shard{Index: index, Count: 2}); err != nil {
			log.Fatal(err)
		}
		result, err := simulation.Search(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		parts = append(parts, result.Part)
	}
	whole, err := sim.Merge(parts, locks.All())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(whole.Verdict, whole.Runs)
	// Output: pass 100
}
