package wire_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/wire"
)

// An unmodified client talks to the simulated servers, and a fault deletes its node.
func Example() {
	ensemble, err := wire.Listen(scenario.Default(), wire.Options{})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go ensemble.Serve(ctx) //nolint:errcheck // the client would fail too

	conn, _, err := zk.Connect(ensemble.Addresses(), 10*time.Second, zk.WithLogInfo(false))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	fmt.Println(conn.Create("/app", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)))

	_, _, watch, err := conn.ExistsW("/app")
	if err != nil {
		log.Fatal(err)
	}
	if err := ensemble.Inject(faults.Fault{Kind: faults.DeleteNode, Client: 1}); err != nil {
		log.Fatal(err)
	}
	fmt.Println((<-watch).Type)
	// Output:
	// /app <nil>
	// EventNodeDeleted
}
