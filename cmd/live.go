package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/sim/live"
)

type liveOptions struct {
	runOptions
	cluster  clusterFlags
	attempts int
}

func (a *app) liveCommand() *cobra.Command {
	options := liveOptions{attempts: live.DefaultAttempts}
	c := &cobra.Command{
		Use:   "live TARGET|COUNTEREXAMPLE (--local N | --connect HOSTS)",
		Short: "Run a lock, or replay a counterexample, on real ZooKeeper",
		Long: "Run a lock under real faults, or replay a counterexample, on real ZooKeeper.\n\n" +
			targetHelp +
			"--local needs Java, and Debian's zookeeper package or a release at $ZOOKEEPER_HOME.\n" +
			"With --connect, zksim works under a node of its own, and injects faults only into its own clients.",
		Example: a.examples("live fenced --local 3", "live zksim-out/tutorial-1.json --local 3"),
		Args:    oneArgument("a recipe, a scenario file or a counterexample"),
		RunE: func(c *cobra.Command, args []string) error {
			if err := cmp.Or(options.cluster.check(c.Flags()), checkHistoryPath(options.history)); err != nil {
				return err
			}
			if a.isCounterexample(args[0]) {
				return a.replayLive(c, args[0], &options)
			}
			return a.runLive(c, args[0], &options)
		},
	}
	flags := c.Flags()
	flags.SortFlags = false
	options.cluster.bind(flags)
	flags.Var(whole(&options.attempts), "attempts", "how often to replay a counterexample")
	defaults := scenario.Default()
	defaults.Seeds = live.DefaultRuns
	bindScenario(flags, &defaults)
	bindSearch(flags, &defaults)
	flags.Lookup("servers").Hidden, flags.Lookup("workers").Hidden = true, true
	anywhere := live.Faults(false)
	onlyLocal := slices.DeleteFunc(live.Faults(true), func(kind faults.Kind) bool { return slices.Contains(anywhere, kind) })
	flags.Lookup("faults").Usage = faultsHelp(anywhere) + " and, with --local, " + strings.Join(names.Strings(onlyLocal), ",")
	flags.StringVar(&options.history, "history", "", "save the history of the failing run, or of the first if none fails, to this `file`")
	flags.BoolVar(&options.trace, "trace", false, "print the clients' messages in the failing run, or in the first")
	return c
}

// isCounterexample also accepts a .json file that cannot be read, so that the user gets the counterexample reader's error.
func (a *app) isCounterexample(arg string) bool {
	if !a.isFile(arg) {
		return false
	}
	if f, known := formatOf(arg, counterexampleFormat, scenarioFormat); known {
		return f.noun == counterexampleFormat.noun
	}
	return strings.EqualFold(filepath.Ext(arg), ".json")
}

func (a *app) runLive(c *cobra.Command, arg string, options *liveOptions) error {
	t, err := a.readTarget(arg, c.Flags())
	switch size := options.cluster.size(); {
	case err != nil:
		return err
	case c.Flags().Changed("attempts"):
		return errors.New("--attempts: is for a counterexample; --seeds says how often a recipe runs")
	case c.Flags().Changed("servers") && t.Servers != size:
		return fmt.Errorf("--servers: the cluster has %d", size)
	case options.cluster.local > 0:
		t.Servers = size
	case c.Flags().Changed("observers"):
		return errors.New("--observers: is only for --local; with --connect, list them among the hosts")
	default:
		t.Servers, t.Observers = size, 0
	}
	if !t.gives("timing.tick") {
		t.Timing.Tick = max(live.Tick, t.Timing.Session/20, t.LeastTick())
	}
	search, err := live.NewSearch(t.Scenario, a.catalog, options.cluster.local > 0)
	if err != nil {
		return t.locate(err)
	}
	t.noteSurplus()
	savePass := options.savesPass(t)
	search.Record, search.Trace = options.history != "" || savePass, options.trace
	bar := newProgress(t.Seeds, "runs")
	search.Progress = bar.add
	result, err := onCluster(c, &options.cluster, t.Scenario, search.Run)
	bar.clear()
	if result == nil {
		return err
	}
	reporter := a.newReporter(result.Scenario.Out, options.history)
	reporter.savePass = savePass
	return errors.Join(reporter.report(result), err)
}

func (a *app) replayLive(c *cobra.Command, arg string, options *liveOptions) error {
	saved, err := readFile(a, arg, scenariofile.ReadCounterexample)
	c.Flags().Visit(func(given *pflag.Flag) {
		if !slices.Contains([]string{"local", "connect", "auth", "attempts", "history", "json", "out"}, given.Name) {
			err = cmp.Or(err, fmt.Errorf("--%s: does not apply to a counterexample, which is replayed as it was saved", given.Name))
		}
	})
	if err := cmp.Or(err, field.Within("--attempts", options.attempts, 1, 1_000_000)); err != nil {
		return err
	}
	replay, err := live.NewReplay(saved, a.catalog)
	if err != nil {
		return saved.Locate(err)
	}
	replay.Attempts = options.attempts
	s := saved.Scenario
	s.Timing = scenario.Default().Timing // a replay goes by order, and nothing in it times out
	result, err := onCluster(c, &options.cluster, s, replay.Run)
	if result == nil {
		return err
	}
	return errors.Join(a.newReporter(c.Flag("out").Value.String(), options.history).report(result), err)
}

// onCluster may return both a result and an error, if the cluster could not be tidied.
func onCluster(
	c *cobra.Command, flags *clusterFlags, s scenario.Scenario, run func(context.Context, *live.Cluster) (*scenario.Result, error),
) (result *scenario.Result, err error) {
	ctx := interruptible(c)
	err = flags.use(ctx, &s, func(cluster *live.Cluster) (err error) {
		result, err = run(ctx, cluster)
		return err
	})
	if result == nil && ctx.Err() != nil {
		result = &scenario.Result{Scenario: s, Verdict: history.Inconclusive, Reason: "stopped before the first run ended", Real: &scenario.Real{}}
	}
	return result, err
}
