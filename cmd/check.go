package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/reports"
)

func (a *app) checkCommand() *cobra.Command {
	var property, out string
	c := &cobra.Command{
		Use:   "check HISTORY...",
		Short: "Judge a recorded history, from a program's logs or from Jepsen",
		Long: "Judge a recorded history, from a program's logs or from Jepsen.\n\n" +
			"Each HISTORY is a log with a lock's acquires and releases in it; - is standard input.\n" +
			"Several are merged by their times.",
		RunE: func(c *cobra.Command, files []string) error { return a.check(c, files, property, out) },
	}
	c.Flags().StringVar(&property, "property", "", "look only for a failure of this property")
	bindPageFolder(c, &out)
	return c
}

func (a *app) check(c *cobra.Command, files []string, propertyName, out string) error {
	if len(files) == 0 {
		return oneArgument(`a history file or "-"`)(c, nil)
	}
	name := files[0]
	if len(files) == 2 {
		name += " and " + files[1]
	} else if len(files) > 2 {
		name += " and " + prose.Count(len(files)-1, "other file")
	}
	var property history.Property
	if propertyName != "" {
		if err := property.UnmarshalText([]byte(propertyName)); err != nil {
			return field.In("--property", err)
		}
	}
	outline, err := unlessStopped(interruptible(c), func() (*history.Outline, error) { return a.readHistory(files) })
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
		if first := files[0]; first != "-" {
			stem = fileName(strings.TrimSuffix(filepath.Base(first), filepath.Ext(first)))
		}
		check.PagePath, err = save("page", out, stem+"-checked", ".html", check.Page)
	}
	return errors.Join(a.print(func() string { return check.Text() + pageLine(check.PagePath, true) }, check.JSON), err)
}

// readHistory delays garbage collection while it reads, since nearly all that it allocates stays in use. After a pipe or several
// files it collects once, to free the blocks in which their events were gathered.
func (a *app) readHistory(files []string) (*history.Outline, error) {
	// The heap may reach 200 times its first 4 MB. The cleanup runs after the next collection.
	debug.SetGCPercent(20_000)
	runtime.AddCleanup(new(*int), func(struct{}) { collectRarely() }, struct{}{})
	if info, err := os.Stat(files[0]); err != nil || !info.Mode().IsRegular() || len(files) > 1 {
		defer runtime.GC()
	}
	reader := historyfile.NewReader()
	for i, name := range files {
		if slices.Contains(files[:i], name) {
			return nil, fmt.Errorf("%s is given twice", name)
		}
		_, err := readFile(a, name, func(name string, r io.Reader) (struct{}, error) { return struct{}{}, reader.Add(name, r) })
		if err != nil {
			return nil, err
		}
	}
	outline, err := reader.Outline()
	if err != nil || len(outline.Events()) == 0 {
		// A scenario reads as lines that are no events, and a counterexample as a header with nothing after it.
		err = cmp.Or(a.suggestCommand(files[0], scenarioFormat, counterexampleFormat), err)
	}
	return outline, err
}
