// Package wiretest gives tests a served ensemble.
package wiretest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/wire"
)

// Serve starts an ensemble on free ports that lasts as long as the test, which a breach fails. log may be nil.
func Serve(t testing.TB, s scenario.Scenario, log func(string)) *wire.Ensemble {
	t.Helper()
	e, err := wire.Listen(s, wire.Options{Log: log, Control: true})
	if err != nil {
		t.Fatal(err)
	}
	// Clients that were opened later are closed first, while it still serves.
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	ended := make(chan error)
	go func() {
		_, err := e.Serve(ctx)
		ended <- err
	}()
	t.Cleanup(func() {
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return e
}

// Status is the value of a key in a server's answer to srvr, or "".
func Status(address, key string) string {
	answer, _ := zkraw.Ask(address, "srvr", time.Minute)
	_, rest, _ := strings.Cut(answer, "\n"+key+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}
