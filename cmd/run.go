package cmd

import (
	"errors"
	"os"
	"runtime/debug"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

type runOptions struct {
	history         string
	trace, noShrink bool
}

func (a *app) runCommand() *cobra.Command {
	var options runOptions
	c := &cobra.Command{
		Use:   "run TARGET",
		Short: "Run a lock under faults, seed after seed, until a property fails",
		Long: "Run a lock under faults, seed after seed, until a property fails.\n\n" +
			"TARGET is a recipe's name, several joined by commas, or a scenario file.\nFlags override the file.",
		Args: oneArgument(aTarget),
		RunE: func(c *cobra.Command, args []string) error { return a.run(c, args[0], options) },
	}
	flags := c.Flags()
	flags.SortFlags = false
	bindScenario(flags, new(scenario.Default()))
	flags.StringVar(&options.history, "history", "", "save the history of the failing run, or else of the first, to this file")
	flags.BoolVar(&options.trace, "trace", false, "print every message of that run; with --out, save it even if it passes")
	flags.BoolVar(&options.noShrink, "no-shrink", false, "report a failure as it was found")
	return c
}

func (a *app) run(c *cobra.Command, arg string, options runOptions) error {
	t, err := a.readTarget(arg, c.Flags())
	if err != nil {
		return err
	}
	simulation, err := sim.New(t.Scenario, a.catalog)
	if err != nil {
		return t.locate(err)
	}
	if err := checkHistoryPath(options.history); err != nil {
		return err
	}
	savePass := (t.Seeds == 1 || options.trace) && t.gives("out")
	simulation.Record, simulation.Trace = options.history != "" || savePass, options.trace
	// Someone who traces one seed wants that very run.
	simulation.KeepWhole = options.noShrink || options.trace && t.Seeds == 1

	// A run keeps little alive, so by default the collector would run all the time.
	debug.SetGCPercent(400)
	var finish func()
	simulation.Progress, finish = progress(t.Seeds)
	result, err := simulation.Search(interruptible(c))
	finish()
	if err != nil {
		return internalError{err}
	}

	var saved string
	var saveErr, historyErr error
	if result.Verdict == history.Fail || savePass && result.Run != nil {
		saved, saveErr = saveCounterexample(t.Out, result)
	}
	if options.history != "" && result.Run != nil {
		historyErr = saveHistory(options.history, result.Run.History)
	}
	return errors.Join(a.report(result, saved), saveErr, historyErr)
}

// progress draws a bar on standard error, if that is a terminal.
func progress(total int64) (add func(int64), finish func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}
	bar := progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("runs"),
	)
	// A bar that cannot be drawn is no reason to stop.
	return func(n int64) { _ = bar.Add64(n) }, func() { _ = bar.Clear() }
}
