//go:build live

package wire_test

import (
	"testing"

	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/znode"
)

// BenchmarkCalls compares a follower of three simulated servers with a standalone ZooKeeper that never syncs its disk.
func BenchmarkCalls(b *testing.B) {
	write := znode.Request{Op: znode.SetData, Path: "/", Data: []byte("x"), Version: znode.AnyVersion}
	for _, c := range []struct {
		name     string
		request  znode.Request
		inFlight int
	}{{"read", root, 1}, {"write", write, 1}, {"pipelined-read", root, 100}, {"pipelined-write", write, 100}} {
		for _, server := range []struct{ name, address string }{{"zksim", serve(b)}, {"zookeeper", zktest.Address(b)}} {
			b.Run(c.name+"/"+server.name, func(b *testing.B) {
				conn := connect(b, server.address)
				for range c.inFlight - 1 {
					must(b, conn.Send(c.request))
				}
				for b.Loop() {
					err := conn.Send(c.request)
					if err == nil {
						_, err = conn.Receive()
					}
					if err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
