package cmd

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

func (a *app) mergeCommand() *cobra.Command {
	var out string
	c := &cobra.Command{
		Use:   "merge FILE...",
		Short: "Give the verdict on a search that ran in shards",
		Long: "Give the verdict on a search that ran in shards.\n\n" +
			"Each FILE has the output of `run --shard I/N --json`, from one shard or several; - is standard input.",
		RunE: func(_ *cobra.Command, files []string) error { return a.merge(files, out) },
	}
	c.Flags().StringVar(&out, "out", scenario.Default().Out, "the folder for counterexamples")
	return c
}

func (a *app) merge(files []string, out string) error {
	if len(files) == 0 {
		return errors.New("merge needs the files that hold each shard's --json output")
	}
	var parts []*scenario.Part
	var unread error
	for _, name := range files {
		read, err := readFile(a, name, scenario.ReadParts)
		parts, unread = append(parts, read...), errors.Join(unread, err)
	}
	result, misfit := sim.Merge(parts, a.catalog)
	// A bad file stands in the way of any verdict but a failure.
	if result == nil || result.Verdict != history.Fail && unread != nil {
		return cmp.Or(unread, misfit)
	}
	result.Scenario.Out = out
	return errors.Join(a.deliver(result, false, ""), unread, misfit)
}
