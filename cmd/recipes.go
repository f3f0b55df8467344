package cmd

import (
	"github.com/spf13/cobra"

	"github.com/zksim/zksim/reports"
)

func (a *app) recipesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "recipes",
		Short: "List the locks that can be run, and the workloads",
		Args:  noArguments,
		RunE: func(*cobra.Command, []string) error {
			return a.print(
				func() string { return reports.RecipesText(a.catalog) },
				func() (string, error) { return reports.RecipesJSON(a.catalog) },
			)
		},
	}
}
