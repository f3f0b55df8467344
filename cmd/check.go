package cmd

import (
	"errors"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/reports"
)

func (a *app) checkCommand() *cobra.Command {
	var property, out string
	c := &cobra.Command{
		Use:   "check HISTORY",
		Short: "Judge a recorded history, in JSON Lines or Jepsen's EDN",
		Long: "Judge a recorded history, in JSON Lines or Jepsen's EDN.\n\n" +
			"HISTORY is a log of a lock's acquires and releases; - is standard input.",
		Args: oneArgument(`a history file or "-"`),
		RunE: func(c *cobra.Command, args []string) error { return a.check(c, args[0], property, out) },
	}
	c.Flags().StringVar(&property, "property", "", "look only for a failure of this property")
	bindPageFolder(c, &out)
	return c
}

func (a *app) check(c *cobra.Command, name, propertyName, out string) error {
	var property history.Property
	if propertyName != "" {
		if err := property.UnmarshalText([]byte(propertyName)); err != nil {
			return field.In("--property", err)
		}
	}
	outline, err := unlessStopped(interruptible(c), func() (*history.Outline, error) { return a.readHistory(name) })
	if err == nil && len(outline.Events()) == 0 {
		err = a.suggestCommand(name) // a counterexample reads as a header with nothing after it
	}
	if errors.Is(err, errStopped) {
		// Lines need not be in time order, so judging only part of a file could blame a correct lock.
		return a.reportStop(name, "stopped before the history was read to its end, so none of it is judged")
	} else if err != nil {
		return err
	}
	check := reports.Check{Name: name, Judgement: outline.Audit(), Property: property, Outline: outline}
	verdict, violation, _ := check.Judgement.Verdict(property)
	a.setExitCode(verdict)
	if verdict == history.Fail {
		a.failure = string(violation.Property) + ": " + violation.Summary
		stem := "standard-input"
		if name != "-" {
			stem = fileName(strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)))
		}
		check.PagePath, err = save("page", out, stem+"-checked", ".html", check.Page)
	}
	return errors.Join(a.print(func() string { return check.Text() + pageLine(check.PagePath, true) }, check.JSON), err)
}

// readHistory delays garbage collection while it reads, since nearly all that it allocates stays in use. It collects once at the
// end, to free the blocks in which a pipe's events were gathered.
func (a *app) readHistory(name string) (*history.Outline, error) {
	// The heap may reach 200 times its first 4 MB. The cleanup runs after the next collection.
	debug.SetGCPercent(20_000)
	runtime.AddCleanup(new(*int), func(struct{}) { collectRarely() }, struct{}{})
	defer runtime.GC()
	return readFile(a, name, historyfile.ReadOutline)
}
