package cmd

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/reports"
)

// interruptible makes Ctrl-C end the context and not the program, for work that
// can then say what it covered. Before the call, and the second time, Ctrl-C kills.
func interruptible(c *cobra.Command) context.Context {
	// timeout(1) signals the process and then its group, which is not a second time.
	const echo = 500 * time.Millisecond
	ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(echo, stop) })
	return ctx
}

var errStopped = errors.New("stopped")

// unlessStopped is for work that cannot be told to stop, such as reading a pipe.
// With errStopped, the work is left running until the program exits.
func unlessStopped[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, nothing T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nothing, errStopped
	}
}

// reportStop is the verdict on work that was stopped before it had anything to show.
func (a *app) reportStop(subject, reason string) error {
	a.conclude(history.Inconclusive)
	stopped := reports.Stopped{Subject: subject, Reason: reason}
	return a.print(stopped.Text, stopped.JSON)
}
