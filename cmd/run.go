package cmd

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

type runOptions struct {
	history, junit  string
	trace, noShrink bool
	duration        time.Duration
	shard           string
}

// savesPass reports whether the user asked for one particular run, which is then saved even if it passes.
func (o runOptions) savesPass(t *target) bool { return (t.Seeds == 1 || o.trace) && t.gives("out") }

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
	bindScenario(flags, &defaults)
	bindSearch(flags, &defaults)
	bindFailures(flags, &defaults)
	flags.DurationVar(&options.duration, "duration", 0, "stop after this long, such as 10m; without --seeds, run as many as fit")
	flags.Var(whole(&defaults.MaxFaults), "max-faults", "with 2, try every pair of faults as well as every single one; without --seeds, run as many as that takes")
	flags.StringVar(&options.shard, "shard", "", "run only shard `I/N` of the seeds, numbered from 0 or from 1; merge takes its --json output")
	flags.StringVar(&options.history, "history", "", "save the history of the gravest failure, or of the first if none fails, to this `file`")
	bindJUnit(flags, &options.junit)
	flags.BoolVar(&options.trace, "trace", false, "print every message of each failing run, or of the first; with --out, save that run even if it passes")
	flags.BoolVar(&options.noShrink, "no-shrink", false, "report a failure as it was found, without looking for a smaller one")
	return c
}

func (a *app) run(c *cobra.Command, arg string, options runOptions) error {
	t, err := a.readTarget(arg, c.Flags())
	if err != nil {
		return err
	}
	t.leaveOpen()
	simulation, err := a.newSimulation(t, options)
	if err != nil {
		return err
	}
	if err := cmp.Or(checkHistoryPath(options.history), checkJUnitPath(options.junit)); err != nil {
		return err
	}
	reporter := a.newReporter(t.Out, options.history)
	reporter.savePass, reporter.junitPath = options.savesPass(t), options.junit
	simulation.Record, simulation.Trace = options.history != "" || reporter.savePass, options.trace
	// Someone who traces one seed wants that very run.
	simulation.KeepWhole = options.noShrink || options.trace && t.Seeds == 1

	collectRarely()
	bar := showProgress(simulation, t)
	simulation.Found = func(sofar *scenario.Result, f scenario.Finding) {
		bar.clear()
		reporter.tell(sofar, f)
	}
	result, err := simulation.Search(interruptible(c))
	bar.clear()
	if err != nil {
		return internalError{err}
	}

	return reporter.report(result)
}

// newSimulation decides which of the target's seeds will run.
func (a *app) newSimulation(t *target, options runOptions) (*sim.Simulation, error) {
	if t.flags.Changed("duration") {
		t.Duration = options.duration
	}
	if t.Duration > 0 && !t.gives("seeds") {
		t.Seeds = scenario.MaxSeed
	}
	simulation, err := sim.New(t.Scenario, a.catalog)
	if err == nil && options.shard != "" {
		var shard scenario.Shard
		if err := shard.UnmarshalText([]byte(options.shard)); err != nil {
			return nil, fmt.Errorf("--shard: %w", err)
		}
		err = simulation.Restrict(shard)
	}
	if err != nil {
		return nil, t.locate(err)
	}
	simulation.EveryPair = t.MaxFaults > 1 && t.Duration == 0 && !t.gives("seeds")
	return simulation, nil
}

// showProgress counts the runs and, if the search has a duration, the time.
func showProgress(simulation *sim.Simulation, t *target) progress {
	total := simulation.Runs()
	if t.Endless() || simulation.EveryPair {
		total = -1
	}
	bar := newProgress(total, "runs")
	simulation.Progress = bar.add
	if t.Duration > 0 {
		began, shown := time.Now(), time.Duration(-1)
		simulation.Progress = func(runs int64) {
			if spent := time.Since(began).Truncate(time.Second); spent != shown {
				shown = spent
				bar.Describe(fmt.Sprintf("%v of %v", spent, t.Duration))
			}
			bar.add(runs)
		}
	}
	return bar
}
