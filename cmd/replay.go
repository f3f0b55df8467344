package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/sim"
)

func (a *app) replayCommand() *cobra.Command {
	var options runOptions
	var stepsOnly bool
	var out string
	c := &cobra.Command{
		Use:   "replay COUNTEREXAMPLE",
		Short: "Run a saved counterexample again",
		Long: "Run a saved counterexample again.\n\n" +
			"COUNTEREXAMPLE is the JSON file that a failure is saved in.",
		Example: a.examples("replay zksim-out/tutorial-1.json --trace"),
		Args:    oneArgument("a counterexample file"),
		RunE: func(c *cobra.Command, args []string) error {
			if err := checkHistoryPath(options.history); err != nil {
				return err
			}
			result, err := unlessStopped(interruptible(c), func() (*scenario.Result, error) { return a.replay(args[0], stepsOnly, options.trace) })
			if errors.Is(err, errStopped) {
				return a.reportStop(args[0], "stopped before the replay ended")
			} else if err != nil {
				return err
			}
			return a.newReporter(out, options.history).report(result)
		},
	}
	c.Flags().BoolVar(&options.trace, "trace", false, "print every message")
	c.Flags().BoolVar(&stepsOnly, "steps", false, "follow the saved steps, and ignore the seed")
	c.Flags().StringVar(&options.history, "history", "", "save the run's history to this `file`")
	bindPageFolder(c, &out)
	return c
}

func (a *app) replay(name string, stepsOnly, trace bool) (*scenario.Result, error) {
	saved, err := readFile(a, name, scenariofile.ReadCounterexample)
	if err != nil {
		return nil, err
	}
	if stepsOnly {
		saved.Seed = nil
	}
	replay, err := sim.NewReplay(saved, a.catalog)
	if err != nil {
		return nil, saved.Locate(err)
	}
	replay.Trace = trace
	result, err := replay.Run()
	if err != nil {
		return nil, internalError{err}
	}
	return result, nil
}
