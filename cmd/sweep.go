package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes/scenario"
	sweepreport "github.com/zksim/zksim/reports/sweep"
	"github.com/zksim/zksim/sim/live"
	"github.com/zksim/zksim/sim/sweep"
)

type sweepOptions struct {
	settings sweep.Settings
	over     []string
	cluster  clusterFlags
}

func (a *app) sweepCommand() *cobra.Command {
	options := sweepOptions{settings: sweep.Default()}
	c := &cobra.Command{
		Use:   "sweep TARGET [--over NAME=V1,V2,...]",
		Short: "Measure and plot latency, throughput and downtime as a setting varies",
		Long: "Measure and plot latency, throughput, availability and downtime as one or two settings vary. Without --over it measures one point.\n\n" +
			targetHelp +
			"It writes results.csv, figures and report.html into --out, replacing those of an earlier sweep.",
		Example: a.examples("sweep curator-mutex --over servers=1,3,5,7,9,11", "sweep curator-mutex --over servers=1,3,5,7 --machine-mtbf 180d --machine-mttr 8h",
			"sweep curator-mutex --zoo-cfg zoo.cfg"),
		Args: oneArgument(aTarget),
		RunE: func(c *cobra.Command, args []string) error { return a.sweep(c, args[0], &options) },
	}
	flags, s := c.Flags(), &options.settings
	flags.SortFlags = false
	flags.StringArrayVar(&options.over, "over", nil, "a setting and its values, as `NAME=V1,V2`; give it twice for two axes. NAME is one of "+strings.Join(sweep.Names(), ", "))
	bindScenario(flags, &s.Scenario)
	bindSearch(flags, &s.Scenario)
	bindFailureRates(flags, &s.Scenario)
	flags.Float64Var(&s.FaultRate, "fault-rate", s.FaultRate, "with faults, how many strike each machine in a minute")
	flags.DurationVar(&s.Window, "window", s.Window, "with faults, how long each run lasts")
	options.cluster.bind(flags)
	flags.Lookup("faults").DefValue = "none"
	flags.Lookup("preset").Usage += " (default data-centre, or loopback with --local)"
	flags.Lookup("rounds").Usage = "with no faults, the holds of each thread in a run (default: 150 in all)"
	flags.Lookup("seeds").Usage = "runs at each point"
	flags.Lookup("out").Usage = "the folder for the results"
	flags.Lookup("local").Usage = "also measure real ensembles on loopback, of up to this many servers"
	flags.Lookup("connect").Usage = "also measure a running cluster: host:port,host:port/chroot"
	return c
}

func (a *app) sweep(c *cobra.Command, arg string, options *sweepOptions) error {
	t, experiment, onReal, err := a.planSweep(c, arg, options)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Clean(t.Out), 0o777); err != nil { // before the work, which may be long
		return internalError{fmt.Errorf("cannot save the results: %w", err)}
	}
	runs := experiment.Runs()
	if onReal != nil {
		runs += onReal.Runs()
	}
	collectRarely()
	ctx, bar := interruptible(c), newProgress(runs, "runs")
	experiment.Progress = bar.add
	result, err := experiment.Simulate(ctx)
	if err != nil {
		bar.clear()
		return internalError{err}
	}
	if t.zooCfg != nil {
		result.Notes = append(result.Notes, t.zooCfg.Notes...)
	}
	if onReal != nil && ctx.Err() == nil {
		err = onReal.Measure(ctx, result, func(s *scenario.Scenario, work func(*live.Cluster) error) error {
			sized := options.cluster
			sized.local = min(sized.local, s.Servers)
			return sized.use(ctx, s, work)
		})
	}
	bar.clear()
	if ctx.Err() != nil {
		a.setExitCode(history.Inconclusive)
		result.Notes = append(result.Notes, "It was stopped before the end.")
	}
	saved, saveErr := saveSweep(t.Out, result)
	return errors.Join(a.print(
		func() string { return sweepreport.Text(result) + savedLine(t.Out, saved) },
		func() (string, error) { return sweepreport.JSON(result, saved) },
	), saveErr, err)
}

func (a *app) planSweep(c *cobra.Command, arg string, options *sweepOptions) (*target, *sweep.Experiment, *sweep.Real, error) {
	flags, cluster := c.Flags(), &options.cluster
	if wantsReal(flags) {
		if err := cluster.check(flags); err != nil {
			return nil, nil, nil, err
		}
	}
	axes, err := parseAxes(options.over, flags)
	if err != nil {
		return nil, nil, nil, field.In("--over", err)
	}
	t, err := a.readTarget(arg, flags)
	if err != nil {
		return nil, nil, nil, err
	}
	experiment, err := sweep.New(options.settingsFor(t), axes, a.catalog)
	var onReal *sweep.Real
	if err == nil && wantsReal(flags) {
		onReal, err = experiment.Real(cluster.size(), cluster.local > 0)
	}
	if setting, ok := errors.AsType[*field.Error](err); ok && setting.Path == "over" {
		return nil, nil, nil, fmt.Errorf("--%w", err)
	} else if err != nil {
		return nil, nil, nil, t.locate(err)
	}
	return t, experiment, onReal, nil
}

func wantsReal(flags *pflag.FlagSet) bool {
	return flags.Changed("local") || flags.Changed("connect") || flags.Changed("auth")
}

func parseAxes(texts []string, flags *pflag.FlagSet) (axes []sweep.Axis, err error) {
	for _, text := range texts {
		axis, err := sweep.ParseAxis(text)
		if err != nil {
			return nil, err
		}
		if flags.Changed(axis.Name()) {
			return nil, fmt.Errorf("--%s says otherwise; leave it out", axis.Name())
		}
		axes = append(axes, axis)
	}
	return axes, nil
}

// settingsFor fills in what the target leaves out with a sweep's defaults, which differ from a search's.
func (o *sweepOptions) settingsFor(t *target) sweep.Settings {
	s := o.settings
	s.Scenario = t.Scenario
	if wantsReal(t.flags) && !t.gives("servers") {
		s.Servers = cmp.Or(o.cluster.local, max(o.cluster.size()-s.Observers, 1))
	}
	if o.cluster.local > 0 && !t.gives("preset") {
		s.Preset = scenario.Loopback
	}
	if t.flags.Changed("fault-rate") && len(s.Faults) == 0 {
		s.Faults = faults.Set{faults.All}
	}
	return s
}

// saveSweep returns the paths of the files that it has written.
func saveSweep(dir string, result *scenario.Sweep) (saved []string, err error) {
	if len(result.Points) == 0 {
		return nil, nil
	}
	files, err := sweepreport.Files(result)
	if _, statErr := os.Stat(filepath.Join(dir, "results.csv")); statErr == nil && err == nil {
		// An earlier sweep's figure of a quantity that this one lacks would pass for its own.
		for _, name := range sweepreport.FigureNames() {
			_ = os.Remove(filepath.Join(dir, name)) // most are not there
		}
	}
	for i := 0; i < len(files) && err == nil; i++ {
		path := filepath.Join(dir, files[i].Name)
		if err = os.WriteFile(path, files[i].Data, 0o666); err == nil {
			saved = append(saved, path)
		}
	}
	if err != nil {
		return saved, internalError{fmt.Errorf("cannot save the results: %w", err)}
	}
	return saved, nil
}

func savedLine(dir string, saved []string) string {
	if len(saved) == 0 {
		return ""
	}
	beside := "results.csv"
	if len(saved) > 2 {
		beside += " and the figures"
	}
	return fmt.Sprintf("\n  saved:  %s, with %s beside it\n", shellescape.Quote(filepath.Join(dir, "report.html")), beside)
}
