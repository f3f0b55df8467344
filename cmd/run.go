package cmd

import (
	"github.com/spf13/cobra"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

func (a *app) runCommand() *cobra.Command {
	var options runOptions
	c := &cobra.Command{
		Use:   "run TARGET",
		Short: "Run a lock under faults, seed after seed, and report each distinct failure",
		Long: "Run a lock under faults, seed after seed, and report each distinct failure.\n\n" +
			targetHelp + "Flags override the file.",
		Example: a.examples("run fenced", "run textbook --faults drop,expire", "run curator-mutex --property exclusion"),
		Args:    oneArgument(aTarget),
		RunE:    func(c *cobra.Command, args []string) error { return a.run(c, args[0], options) },
	}
	flags := c.Flags()
	flags.SortFlags = false
	defaults := scenario.Default()
	options.bind(flags, &defaults)
	flags.Var(whole(&defaults.MaxFaults), "max-faults", "with 2, try every pair of faults as well as every single one; without --seeds, run as many as that takes")
	return c
}

func (a *app) run(c *cobra.Command, arg string, options runOptions) error {
	t, err := a.readTarget(arg, c.Flags())
	if err != nil {
		return err
	}
	shard, err := options.apply(t)
	if err != nil {
		return err
	}
	simulation, err := sim.New(t.Scenario, a.catalog)
	if err == nil && options.shard != "" {
		err = simulation.Restrict(shard)
	}
	if err != nil {
		return t.locate(err)
	}
	t.noteSurplus()
	simulation.EveryPair = t.MaxFaults > 1 && t.Duration == 0 && !t.gives("seeds")
	total := simulation.Runs()
	if simulation.EveryPair {
		total = -1
	}
	collectRarely()
	reporter := a.follow(t, options, &simulation.Options, total)
	result, err := simulation.Search(interruptible(c))
	if reporter.bar.clear(); err != nil {
		return internalError{err}
	}
	return reporter.report(result)
}
