package cmd

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
)

func (a *app) checkCommand() *cobra.Command {
	var property, out string
	c := &cobra.Command{
		Use:   "check HISTORY",
		Short: "Judge a recorded history, in JSON Lines or Jepsen's EDN",
		Args:  oneArgument(`a history file or "-"`),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			check := reports.Check{Name: args[0]}
			if property != "" {
				if err := check.Property.UnmarshalText([]byte(property)); err != nil {
					return field.In("--property", err)
				}
			}
			check.Events, err = readFile(a, args[0], history.Read)
			if err == nil && len(check.Events) == 0 {
				err = a.redirect(args[0]) // a counterexample reads as a header with nothing after it
			}
			if err != nil {
				return err
			}
			check.Judgement = history.Check(check.Events)
			a.conclude(check.Verdict())
			if check.Verdict() == history.Fail {
				stem := "standard-input"
				if args[0] != "-" {
					stem = fileName(strings.TrimSuffix(filepath.Base(args[0]), filepath.Ext(args[0])))
				}
				check.PagePath, err = save("page", out, stem+"-checked", ".html", check.Page)
			}
			return errors.Join(a.print(func() string { return check.Text() + pageLine(check.PagePath, true) }, check.JSON), err)
		},
	}
	c.Flags().StringVar(&property, "property", "", "look only for a failure of this property")
	bindPageFolder(c, &out)
	return c
}

func bindPageFolder(c *cobra.Command, out *string) {
	c.Flags().StringVar(out, "out", scenario.Default().Out, "the folder for a failure's page")
}
