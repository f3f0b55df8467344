package cmd

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
)

func (a *app) mergeCommand() *cobra.Command {
	var out, junit string
	c := &cobra.Command{
		Use:   "merge FILE...",
		Short: "Give the verdict on a search that ran in shards",
		Long: "Give the verdict on a search that ran in shards.\n\n" +
			"Each FILE has the output of `run --shard I/N --json`, from one shard or several; - is standard input.",
		RunE: func(c *cobra.Command, files []string) error { return a.merge(c, files, out, junit) },
	}
	c.Flags().StringVar(&out, "out", scenario.Default().Out, "the folder for counterexamples")
	bindJUnit(c.Flags(), &junit)
	return c
}

func (a *app) merge(c *cobra.Command, files []string, out, junit string) error {
	if len(files) == 0 {
		return errors.New("merge needs the files that hold each shard's --json output")
	}
	if err := checkJUnitPath(junit); err != nil {
		return err
	}
	var parts []*scenario.Part
	var unread error
	ctx, stoppedAt := interruptible(c), ""
	for _, name := range files {
		read, err := unlessStopped(ctx, func() ([]*scenario.Part, error) { return readFile(a, name, scenariofile.ReadParts) })
		if errors.Is(err, errStopped) {
			stoppedAt = name
			break
		}
		parts, unread = append(parts, read...), errors.Join(unread, err)
	}
	result, mergeErr := sim.Merge(parts, a.catalog)
	if stoppedAt != "" && (result == nil || result.Verdict != history.Fail) {
		stop := reports.Stopped{Subject: stoppedAt, Reason: "stopped while reading this, after " + prose.Count(len(parts), "shard") + " with no failure"}
		return errors.Join(a.reportStop(stop.Subject, stop.Reason), saveJUnit(junit, stop.JUnit))
	}
	// An unreadable file rules out any verdict but a failure.
	if result == nil || result.Verdict != history.Fail && unread != nil {
		return cmp.Or(unread, mergeErr)
	}
	reporter := a.newReporter(out, "")
	reporter.junitPath = junit
	return errors.Join(reporter.report(result), unread, mergeErr)
}
