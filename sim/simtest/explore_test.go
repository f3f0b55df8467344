package simtest_test

import (
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/sim/simtest"
)

func TestExplore(t *testing.T) {
	isolate(t, 1)
	simtest.Explore(t, locks.Textbook(), simtest.Faults(faults.Expire), simtest.MaxFaults(2))

	report := explore(t, locks.Textbook())
	find(t, `\AFAIL  orphan: `, report)
	find(t, `saved:  \S+`, report)
	find(t, `page:   \S+\.html`, report)
}

func TestExploreNamesRecipesAsCheckDoes(t *testing.T) {
	isolate(t, 1)
	unnamed, rival := locks.Textbook(), locks.Tutorial()
	unnamed.Name, rival.Name = "", locks.Textbook().Name
	if report := explore(t, unnamed, simtest.Faults(faults.None)); report != "" {
		t.Error(report)
	}
	find(t, `two recipes are called`, explore(t, locks.Textbook(), simtest.Beside(rival), simtest.Faults(faults.None)))
}

// explore returns what Explore reports, which is empty for a pass.
func explore(t *testing.T, recipe recipes.Recipe, opts ...simtest.Option) string {
	return reportOf(t, func(fake testing.TB) { simtest.Explore(fake, recipe, opts...) })
}

func TestASemaphoreGetsEnoughClients(t *testing.T) {
	short.Skip(t)
	isolate(t, 10)
	lax := func(permits int) recipes.Recipe {
		recipe := locks.CuratorSemaphore(permits + 1)
		recipe.Permits, recipe.Timed, recipe.Cancellable = permits, false, false
		return recipe
	}
	open := recipes.Recipe{Profile: recipes.Go, Permits: 3, New: func(recipes.Client, string) (recipes.Lock, error) { return admitsAll{}, nil }}
	find(t, `\AFAIL  exclusion: `, explore(t, open, simtest.Faults(faults.None)))
	find(t, `\AFAIL  exclusion: `, check(t, lax(10), simtest.Faults(faults.None), simtest.First()))
}

type admitsAll struct{}

func (admitsAll) Acquire(recipes.Limit) error { return nil }
func (admitsAll) Release() error              { return nil }
