package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
)

// matrixSeeds is how many seeds a cell runs by default.
const matrixSeeds = 500

func (a *app) matrixCommand() *cobra.Command {
	shared := scenario.Default()
	shared.Seeds = matrixSeeds
	c := &cobra.Command{
		Use:   "matrix [TARGET...]",
		Short: "Run locks against each kind of fault, and tabulate the verdicts",
		Long: "Run locks against each kind of fault, and tabulate the verdicts.\n\n" +
			"Each TARGET is a row: a recipe's name, several joined by commas, or a scenario file.\n" +
			"The default is every recipe outside the zoo. The columns are no fault and each kind in --faults.\n" +
			"The exit code is 0 whatever the cells say, and 3 if the experiment is interrupted.",
		RunE: func(c *cobra.Command, args []string) error { return a.matrix(c, args, &shared) },
	}
	flags := c.Flags()
	flags.SortFlags = false
	bindScenario(flags, &shared)
	bindSearch(flags, &shared)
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
		args = a.recipesOutsideZoo()
	}
	var searches []*sim.Simulation
	for _, arg := range args {
		row, err := a.matrixRow(arg, c.Flags(), m.Columns)
		if err != nil {
			return err
		}
		searches = append(searches, row...)
		m.Rows = append(m.Rows, reports.MatrixRow{Target: arg, Cells: make([]reports.MatrixCell, len(m.Columns))})
	}

	debug.SetGCPercent(400) // as for run
	saveErr, err := fillMatrix(interruptible(c), m, searches, shared.Out)
	if err != nil {
		return internalError{err}
	}
	if m.Interrupted {
		a.conclude(history.Inconclusive)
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

// recipesOutsideZoo names the user's own and the built-in locks.
func (a *app) recipesOutsideZoo() (names []string) {
	broken := zoo.All()
	for _, r := range a.catalog {
		if !slices.ContainsFunc(broken, func(z recipes.Recipe) bool { return z.Name == r.Name }) {
			names = append(names, r.Name)
		}
	}
	return names
}

// matrixRow prepares a target's search for each column.
func (a *app) matrixRow(arg string, flags *pflag.FlagSet, columns []faults.Kind) (row []*sim.Simulation, err error) {
	t, err := a.readTarget(arg, flags)
	if err != nil {
		return nil, err
	}
	if len(t.Plan) > 0 {
		return nil, t.locate(field.Errorf("plan", "would strike in every column, so a matrix takes none"))
	}
	if !t.gives("seeds") {
		t.Seeds = matrixSeeds
	}
	for _, kind := range columns {
		t.Faults = faults.Set{kind}
		simulation, err := sim.New(t.Scenario, a.catalog)
		if err != nil {
			return nil, t.locate(err)
		}
		row = append(row, simulation)
	}
	return row, nil
}

// fillMatrix runs the searches, which are in row order. Trouble in saving does not stop it.
func fillMatrix(ctx context.Context, m *reports.Matrix, searches []*sim.Simulation, dir string) (saveErr, err error) {
	bar := newProgress(int64(len(searches)), "cells")
	defer bar.clear()
	for i, search := range searches {
		row, column := m.Rows[i/len(m.Columns)], i%len(m.Columns)
		bar.set(int64(i), fmt.Sprintf("%s, %s", fileName(row.Target), m.Columns[column]))
		cell := &row.Cells[column]
		if cell.Result, err = search.Search(ctx); err != nil {
			return saveErr, err
		}
		if cell.Result.Verdict == history.Fail {
			stem := stemOf(cell.Result) + "-" + string(m.Columns[column])
			if cell.Counterexample, err = save("counterexample", dir, stem, ".json", cell.Result.Run.Encode); err == nil {
				cell.Page, err = saveResultPage(dir, cell.Result, cell.Counterexample)
			}
			if saveErr == nil {
				saveErr = err
			}
		}
		if m.Interrupted = ctx.Err() != nil; m.Interrupted {
			break
		}
	}
	return saveErr, nil
}
