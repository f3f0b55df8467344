package reports

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes"
)

func promises(r recipes.Recipe) []string {
	list := []string{}
	for _, promise := range []struct {
		made bool
		name string
	}{
		{r.Permits > 1, fmt.Sprintf("%d permits", r.Permits)},
		{len(r.Parts) > 0, fmt.Sprintf("%d locks", len(r.Parts))},
		{r.Fair, "fair"}, {r.NoHerd, "no-herd"}, {r.Reentrant, "re-entrant"}, {r.Downgrades, "downgrades"},
		{r.Timed, "timed"}, {r.Cancellable, "cancellable"}, {r.NoOverruns, "no-overruns"},
	} {
		if promise.made {
			list = append(list, promise.name)
		}
	}
	return list
}

// RecipesText is a table of the recipes and what each promises, and one of the workloads.
func RecipesText(catalog []recipes.Recipe) string {
	var p terminalText
	table := tabwriter.NewWriter(&p, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) } // a page takes any write
	row("RECIPE", "PROFILE", "PROMISES", "WHAT IT IS")
	for _, r := range catalog {
		row(r.Name, string(r.Profile), strings.Join(promises(r), " "), r.Summary)
	}
	_ = table.Flush()
	p.line("")
	row("WORKLOAD", "WHAT CLIENTS DO")
	for _, w := range workload.All() {
		row(w.Name, w.Summary)
	}
	_ = table.Flush()
	return p.String()
}

// RecipesJSON is RecipesText as one object.
func RecipesJSON(catalog []recipes.Recipe) (string, error) {
	type recipeEntry struct {
		Name     string          `json:"name"`
		Profile  recipes.Profile `json:"profile"`
		Promises []string        `json:"promises"`
		Summary  string          `json:"summary"`
	}
	entry := func(r recipes.Recipe) recipeEntry { return recipeEntry{r.Name, r.Profile, promises(r), r.Summary} }
	return prose.JSON(struct {
		Recipes   []recipeEntry       `json:"recipes"`
		Workloads []workload.Workload `json:"workloads"`
	}{xslices.Map(catalog, entry), workload.All()})
}
