package cmd

import (
	"runtime/debug"

	"github.com/spf13/cobra"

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
	defaults := scenario.Default()
	bindScenario(flags, &defaults)
	bindSearch(flags, &defaults)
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
	bar := newProgress(t.Seeds, "runs")
	simulation.Progress = bar.add
	result, err := simulation.Search(interruptible(c))
	bar.clear()
	if err != nil {
		return internalError{err}
	}

	return a.deliver(result, savePass, options.history)
}
