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

// interruptible returns a context that Ctrl-C cancels, so that a command can still report what it covered. Before this call, and
// when it is pressed a second time, Ctrl-C kills the program.
func interruptible(c *cobra.Command) context.Context {
	// timeout(1) signals the process and then its group, which must not count as a second Ctrl-C.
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
	a.setExitCode(history.Inconclusive)
	stopped := reports.Stopped{Subject: subject, Reason: reason}
	return a.print(stopped.Text, stopped.JSON)
}
