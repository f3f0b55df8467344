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
		err = a.redirect(name) // a counterexample reads as a header with nothing after it
	}
	if errors.Is(err, errStopped) {
		// Lines need not be in time order, so the first part of a file could blame a sound lock.
		return a.reportStop(name, "stopped before the history was read to its end, so none of it is judged")
	} else if err != nil {
		return err
	}
	check := reports.Check{Name: name, Events: outline.Events(), Judgement: outline.Audit(), Property: property, Outline: outline}
	a.conclude(check.Verdict())
	if check.Verdict() == history.Fail {
		stem := "standard-input"
		if name != "-" {
			stem = fileName(strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)))
		}
		check.PagePath, err = save("page", out, stem+"-checked", ".html", check.Page)
	}
	return errors.Join(a.print(func() string { return check.Text() + pageLine(check.PagePath, true) }, check.JSON), err)
}

// readHistory puts the first collection off, since nearly all that reading allocates stays in use. It
// collects at the end, so that the pieces in which a pipe's events were gathered can be used again.
func (a *app) readHistory(name string) (*history.Outline, error) {
	// The heap may reach 200 times its first 4 MB. The cleanup runs after the next collection.
	debug.SetGCPercent(20_000)
	runtime.AddCleanup(new(*int), func(struct{}) { collectRarely() }, struct{}{})
	defer runtime.GC()
	return readFile(a, name, historyfile.ReadOutline)
}
