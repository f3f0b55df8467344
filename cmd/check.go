package cmd

import (
	"github.com/spf13/cobra"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/reports"
)

func (a *app) checkCommand() *cobra.Command {
	var property string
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
			return a.print(check.Text, check.JSON)
		},
	}
	c.Flags().StringVar(&property, "property", "", "look only for a failure of this property")
	return c
}
