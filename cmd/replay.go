package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

func (a *app) replayCommand() *cobra.Command {
	var options runOptions
	var stepsOnly bool
	var out string
	c := &cobra.Command{
		Use:   "replay COUNTEREXAMPLE",
		Short: "Run a saved counterexample again",
		Args:  oneArgument("a counterexample file"),
		RunE: func(c *cobra.Command, args []string) error {
			saved, err := readFile(a, args[0], scenario.ReadCounterexample)
			if err != nil {
				return err
			}
			if err := checkHistoryPath(options.history); err != nil {
				return err
			}
			if stepsOnly {
				saved.Seed = nil
			}
			replay, err := sim.NewReplay(saved, a.catalog)
			if err != nil {
				return saved.Locate(err)
			}
			replay.Trace = options.trace
			result, err := unlessStopped(interruptible(c), replay.Run)
			if errors.Is(err, errStopped) {
				return a.reportStop(args[0], "stopped before the replay ended")
			} else if err != nil {
				return internalError{err}
			}
			if options.history != "" {
				err = a.saveHistory(options.history, result.Run.History)
			}
			return errors.Join(a.report(result, "", out), err)
		},
	}
	c.Flags().BoolVar(&options.trace, "trace", false, "print every message")
	c.Flags().BoolVar(&stepsOnly, "steps", false, "follow the saved steps, and ignore the seed")
	c.Flags().StringVar(&options.history, "history", "", "save the run's history to this file")
	bindPageFolder(c, &out)
	return c
}
