// Package wiretest gives tests a served ensemble.
package wiretest

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/wire"
)

// Serve starts an ensemble on free ports that lasts as long as the test, which a breach fails. log may be nil.
func Serve(t testing.TB, s scenario.Scenario, log func(string)) *wire.Ensemble {
	t.Helper()
	e, err := wire.Listen(s, wire.Options{Log: log})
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

// Ask sends a four-letter command, and returns the answer.
func Ask(address, word string) (string, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	// If either of these fails, so does the read.
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, word)
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// Status is the value of a key in a server's answer to srvr, or "".
func Status(address, key string) string {
	answer, _ := Ask(address, "srvr")
	_, rest, _ := strings.Cut(answer, "\n"+key+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}
