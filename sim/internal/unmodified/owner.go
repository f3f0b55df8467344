package unmodified

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/sim/internal/goruntime"
)

// This file makes a goClient the goruntime.Owner of its goroutines. Only a run in virtual time has such goroutines.

// DialContext implements goruntime.Owner.
func (c *goClient) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return c.run.pace.(*virtual).dial(c, address)
}

// Getpid implements goruntime.Owner. It changes when the client restarts, and is above that of any real process.
func (c *goClient) Getpid() int {
	const aboveReal = 5_000_000
	return aboveReal + c.starts*1000 + c.ID
}

// Hostname implements goruntime.Owner.
func (c *goClient) Hostname() string { return c.Node.Name }

// Died implements goruntime.Owner. The client's other goroutines run on, but reach nothing, as after any crash.
func (c *goClient) Died(panicValue any, exitCode int) {
	failure := client.Panicked(panicValue)
	if panicValue == nil {
		failure.Message = fmt.Sprintf("ends the program with exit code %d", exitCode)
	}
	c.post(func() {
		if strings.Contains(failure.Message, "synctest bubble") { // as for a WaitGroup that outlives a run, which is no fault of the lock's
			c.run.err = &Unusable{"the lock keeps something from one run to the next, and " + failure.Message + "\n" + strings.Join(failure.Frames, "\n")}
		} else if !c.Muted {
			c.scheduler.Failure = failure
			c.wake()
		}
	})
	select {}
}

// Spins implements goruntime.Owner. A process that has died, or whose run has had its verdict, must not keep time from
// passing. Its calls fail at once when its connection has been closed, so any retry without a pause would.
func (c *goClient) Spins() {
	if c.crashed.Load() || c.run.ctx.Err() != nil {
		select {}
	}
}

// aside calls f on one of a client's goroutines, for work of our own. Whatever f draws at random is then not taken from the client's seed.
func aside(f func()) { goruntime.NewGroup(0, nil).Do(f) }
