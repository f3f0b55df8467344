package zkconn_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zkconn"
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

	conn, events, err := zk.Connect(ensemble.Addresses(), 10*time.Second, zk.WithLogInfo(false))
	if err != nil {
		log.Fatal(err)
	}
	client := zkconn.New(conn, events)
	defer client.Close()

	lock, err := client.NewLock(locks.Fenced(), "/locks/orders")
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := lock.LockContext(ctx); err != nil {
		log.Fatal(err)
	}
	select {
	case <-lock.Lost():
		fmt.Println("leaving the order to the next holder")
	default:
		// The store must refuse a token lower than one that it has seen.
		fmt.Println("shipping the order with a token:", lock.Token() > 0)
	}
	if err := lock.Unlock(); err != nil {
		log.Fatal(err)
	}
	// Output: shipping the order with a token: true
}
