package zkconn_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/zkconn"
)

func Example() {
	conn, events, err := zk.Connect([]string{"127.0.0.1:2181"}, 10*time.Second)
	if err != nil {
		log.Fatal(err)
	}
	client := zkconn.New(conn, events)
	defer client.Close()

	lock, err := client.NewLock(locks.Fenced(), "/locks/orders")
	if err != nil {
		log.Print(err)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := lock.LockContext(ctx); err != nil {
		log.Print(err)
		return
	}
	for order := range 3 {
		select {
		case <-lock.Lost():
			fmt.Println("leaving order", order, "to the next holder")
		default:
			// The store must refuse a token lower than one that it has seen.
			fmt.Println("shipping order", order, "with token", lock.Token())
		}
	}
	if err := lock.Unlock(); err != nil {
		log.Print(err)
	}
}
