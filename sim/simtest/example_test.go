package simtest_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/simtest"
)

func ExampleCheck() {
	var t *testing.T // that of your test
	simtest.Check(t, locks.Fenced(), simtest.Workload("counter"), simtest.Faults(faults.Pause, faults.Expire))
}

func ExampleExplore() {
	var t *testing.T // that of your test
	simtest.Explore(t, locks.Fenced(), simtest.Clients(2), simtest.MaxFaults(2))
}

// This test fails, since zk.Lock leaves its node behind after an error.
func ExampleCheckConn() {
	var t *testing.T // that of your test
	simtest.CheckConn(t, func(conn *zk.Conn, _ <-chan zk.Event) simtest.Locker {
		return zk.NewLock(conn, "/locks", zk.WorldACL(zk.PermAll))
	})
}

// A property of your own would call Draw on the generator, inside rapid.Check.
func ExampleScenarios() {
	recipe := locks.Fenced()
	s := simtest.Scenarios(recipe, simtest.Servers(5)).Example(1)
	simulation, err := sim.New(s, []recipes.Recipe{recipe})
	if err != nil {
		log.Fatal(err)
	}
	result, err := simulation.Search(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Servers, "servers:", result.Verdict)
	// Output: 5 servers: pass
}
