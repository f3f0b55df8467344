// Package synctest_test is what a Go user would otherwise simulate with: goroutines under testing/synctest.
// The work is a bare three-node quorum write, with no tree, sessions, faults or checking.
package synctest_test

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var runs = flag.Int("runs", 1, "how many runs to make")

const (
	requests       = 50
	messagesPerRun = 6 * requests
	leader, client = 0, 3
)

type kind int

const (
	request kind = iota
	proposal
	ack
	reply
)

type message struct {
	kind kind
	n    int
}

func run(t *testing.T) {
	var inbox [4]chan message
	for i := range inbox {
		inbox[i] = make(chan message, 8)
	}
	send := func(to int, m message) {
		time.AfterFunc(time.Millisecond, func() { inbox[to] <- m })
	}

	var servers sync.WaitGroup
	servers.Go(func() {
		open := -1
		for m := range inbox[leader] {
			switch {
			case m.kind == request:
				open = m.n
				send(1, message{proposal, m.n})
				send(2, message{proposal, m.n})
			case m.n == open:
				open = -1
				send(client, message{reply, m.n})
			}
		}
	})
	for _, follower := range inbox[1:client] {
		servers.Go(func() {
			for m := range follower {
				send(leader, message{ack, m.n})
			}
		})
	}

	for n := range requests {
		send(leader, message{request, n})
		if got := (<-inbox[client]).n; got != n {
			t.Fatalf("reply %d to request %d", got, n)
		}
	}
	synctest.Wait() // orders the last ack before the close
	for _, server := range inbox[:client] {
		close(server)
	}
	servers.Wait()
}

// TestQuorumWrites is not a benchmark, since synctest takes only a *testing.T.
func TestQuorumWrites(t *testing.T) {
	for range *runs {
		synctest.Test(t, run)
	}
	fmt.Println(*runs*messagesPerRun, "messages")
}
