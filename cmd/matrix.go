package cmd

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/term"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
)

func (a *app) matrixCommand() *cobra.Command {
	shared := scenario.Default()
	shared.Seeds = 500
	c := &cobra.Command{
		Use:   "matrix [TARGET...]",
		Short: "Run locks against each kind of fault, and tabulate the verdicts",
		Long: "Run locks against each kind of fault, and tabulate the verdicts.\n\n" +
			"Each TARGET is a row: a recipe's name, several joined by commas, or a scenario file.\n" +
			"The default is every recipe but zoo/*. The columns are no fault and each kind in --faults.\n" +
			"The exit code is 0 whatever the cells say, and 3 if it is interrupted.",
		Example: a.examples("matrix fenced tutorial textbook --faults drop,expire"),
		RunE:    func(c *cobra.Command, args []string) error { return a.matrix(c, args, &shared) },
	}
	flags := c.Flags()
	flags.SortFlags = false
	bindScenario(flags, &shared)
	bindSearch(flags, &shared)
	bindFailures(flags, &shared)
	flags.Lookup("seeds").Usage = "how many seeds to run in each cell"
	flags.Lookup("out").Usage = "the folder for matrix.html, and each failure's counterexample and page"
	return c
}

func (a *app) matrix(c *cobra.Command, args []string, shared *scenario.Scenario) error {
	if !c.Flags().Changed("faults") {
		shared.Faults = faults.Set{faults.All}
	}
	if err := shared.Faults.Normalize(); err != nil {
		return field.In("--faults", err)
	}
	m := &reports.Matrix{Columns: append([]faults.Kind{faults.None}, shared.Faults.Kinds()...)}
	if slices.Contains(shared.Faults, faults.All) {
		m.Columns = append(m.Columns, faults.All)
	}
	if len(args) == 0 {
		args = xslices.Map(a.catalog[:len(a.catalog)-len(zoo.All())], func(r recipes.Recipe) string { return r.Name }) // the zoo comes last
	}
	var searches []cellSearch
	for _, arg := range args {
		row, err := a.addRow(m, arg, c.Flags())
		if err != nil {
			return err
		}
		searches = append(searches, row...)
	}

	collectRarely()
	ctx := interruptible(c)
	if err := searchCells(ctx, searches); err != nil {
		return internalError{err}
	}
	m.Interrupted = ctx.Err() != nil
	if m.Interrupted {
		a.setExitCode(history.Inconclusive)
	}
	var saveErr error
	for _, s := range searches {
		saveErr = cmp.Or(saveErr, s.save(a.newFailureFiles(shared.Out)))
	}
	page, pageErr := save("page", shared.Out, "matrix", ".html", m.Page)
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || width == 0 {
		width = 100
	}
	return errors.Join(a.print(
		func() string { return m.Text(width) + pageLine(page, true) },
		func() (string, error) { return m.JSON(page) },
	), saveErr, pageErr)
}

// cellSearch fills one cell.
type cellSearch struct {
	simulation *sim.Simulation
	cell       *reports.MatrixCell
	kind       faults.Kind
	// alone keeps other cells from running beside it, as --workers asks, or
	// since a user's recipe may share state between its runs.
	alone bool
}

// addRow prepares a target's search for each column.
func (a *app) addRow(m *reports.Matrix, arg string, flags *pflag.FlagSet) (searches []cellSearch, err error) {
	t, err := a.readTarget(arg, flags)
	if err != nil {
		return nil, err
	}
	if len(t.Plan) > 0 {
		return nil, t.locate(field.Errorf("plan", "a matrix takes no plan, since its faults would strike in every column"))
	}
	t.leaveOpen()
	builtIn := slices.Concat(locks.All(), zoo.All())
	alone := t.Workers != 0 || slices.ContainsFunc(t.Recipes, func(name string) bool { return !hasRecipe(builtIn, name) })
	cells := make([]reports.MatrixCell, len(m.Columns))
	for i, kind := range m.Columns {
		t.Faults = faults.Set{kind}
		simulation, err := sim.New(t.Scenario, a.catalog)
		if err != nil {
			return nil, t.locate(err)
		}
		searches = append(searches, cellSearch{simulation, &cells[i], kind, alone})
	}
	t.noteSurplus()
	m.Rows = append(m.Rows, reports.MatrixRow{Target: arg, Cells: cells})
	return searches, nil
}

// searchCells runs cells side by side, since most of the work is shrinking, which takes one processor.
func searchCells(ctx context.Context, searches []cellSearch) error {
	bar := newProgress(int64(len(searches)), "cells")
	defer bar.clear()
	group, ctx := errgroup.WithContext(ctx)
	processors := int64(runtime.GOMAXPROCS(0))
	free := semaphore.NewWeighted(processors)
	for _, s := range searches {
		needed := int64(1)
		if s.alone {
			needed = processors
		}
		if free.Acquire(ctx, needed) != nil {
			break
		}
		group.Go(func() (err error) {
			defer free.Release(needed)
			s.cell.Result, err = s.simulation.Search(ctx)
			bar.add(1)
			return err
		})
	}
	return group.Wait()
}

// save writes the files of a cell's failures.
func (s cellSearch) save(files *failureFiles) error {
	files.suffix = "-" + string(s.kind)
	if s.cell.Result != nil {
		for _, f := range s.cell.Result.Failures {
			files.add(s.cell.Result, f)
		}
	}
	s.cell.Files = files.saved
	return files.err
}
