package cmd

import (
	"fmt"
	"runtime/debug"
	"runtime/metrics"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/model"
	"github.com/zksim/zksim/recipes/scenario"
)

func (a *app) exploreCommand() *cobra.Command {
	var historyPath string
	var unreduced bool
	c := &cobra.Command{
		Use:   "explore TARGET",
		Short: "Check a lock in every interleaving, within bounds",
		Long: "Check a lock in every interleaving, within bounds, or find a shortest failure.\n" +
			"Without --clients, --rounds or --max-faults, a pass goes on to higher bounds for a fixed amount of work.\n\n" +
			targetHelp + "Flags override the file.",
		Example: a.examples("explore fenced", "explore textbook --clients 8 --faults expire"),
		Args:    oneArgument(aTarget),
		RunE:    func(c *cobra.Command, args []string) error { return a.explore(c, args[0], historyPath, unreduced) },
	}
	flags := c.Flags()
	flags.SortFlags = false
	defaults := scenario.Default()
	defaults.Rounds = model.DefaultRounds
	bindScenario(flags, &defaults)
	bindBounds(flags, &defaults)
	flags.Lookup("faults").Usage = "all, none, or some of expire,drop,outage,crash-client,restart-client,overtaken-write"
	flags.StringVar(&historyPath, "history", "", "save the history of the failure to this `file`")
	flags.BoolVar(&unreduced, "no-reductions", false, "turn off the reductions that make the search small; very slow")
	return c
}

func (a *app) explore(c *cobra.Command, arg, historyPath string, unreduced bool) error {
	t, err := a.readTarget(arg, c.Flags())
	if err != nil {
		return err
	}
	if err := fitMemory(&t.MaxMemory); err != nil {
		return err
	}
	exploration, err := model.New(t.Scenario, a.catalog)
	if err != nil {
		return t.locate(err)
	}
	if err := checkHistoryPath(historyPath); err != nil {
		return err
	}
	collectRarely()
	isLarge := false
	if t.MaxMemory > 0 {
		debug.SetMemoryLimit(int64(t.MaxMemory) << 20 / 8 * 7)
	}
	bar := newProgress(-1, "states")
	exploration.Unreduced = unreduced
	if !t.gives("clients") && !t.gives("rounds") && !t.gives("max-faults") && !unreduced {
		exploration.Further = model.DefaultFurther
	}
	exploration.Progress = func(states int64, depth int) {
		bar.set(states, fmt.Sprintf("depth %d", depth))
		isLarge = isLarge || collectOftenIfLarge()
	}
	result, err := exploration.Run(interruptible(c))
	bar.clear()
	if err != nil {
		return internalError{err}
	}
	return a.newReporter(t.Out, historyPath).report(result)
}

// collectOftenIfLarge reports whether the heap has grown so much that memory matters more than the time spent collecting.
// Most of a large search's tables have no pointers, so that time is short.
func collectOftenIfLarge() bool {
	const largeBytes, percent = 32 << 20, 50
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	if metrics.Read(live); live[0].Value.Uint64() < largeBytes {
		return false
	}
	debug.SetGCPercent(percent)
	return true
}

// fitMemory lowers a limit in MiB to what the system will give, since Go cannot recover from a failed allocation.
func fitMemory(limit *int) error {
	const least = 16
	room, setBy := memoryRoom()
	switch {
	case setBy == "" || *limit < 0 || *limit != 0 && *limit <= room:
	case room < least:
		return fmt.Errorf("%s leaves too little memory for a search; raise it", setBy)
	default:
		*limit = room
		note(fmt.Sprintf("%s leaves room for a --max-memory of only %d MiB", setBy, room))
	}
	return nil
}
