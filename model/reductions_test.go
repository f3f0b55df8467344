package model_test

import (
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/reports"
)

// roomForAll is true of a search that was complete, but had no more clients than its semaphore has permits.
func roomForAll(result *scenario.Result) bool {
	return strings.Contains(result.Reason, "never has to keep anyone out")
}

func mustAgree(t *testing.T, s searchtest.Search) {
	t.Helper()
	reduced, plain := exploreWith(t.Context(), t, s, false), exploreWith(t.Context(), t, s, true)
	if reduced.Verdict != plain.Verdict || reduced.Verdict == history.Inconclusive && !roomForAll(reduced) {
		t.Errorf("reduced:\n%s\nunreduced:\n%s", reports.Text(reduced, ""), reports.Text(plain, ""))
	}
}

func TestReductionsKeepTheVerdict(t *testing.T) {
	all := locks.All()
	if short.Thorough {
		all = append(all, zoo.All()...)
	} else if testing.Short() {
		all = []recipes.Recipe{locks.Fenced()}
	}
	for _, recipe := range all {
		t.Run(recipe.Name, func(t *testing.T) {
			t.Parallel()
			// Step by step, acquires that give up are affordable only for a client on its own.
			alone := bounded(recipe.Name, "expire", 1, 1)
			if recipe.Profile == recipes.Curator {
				alone = bounded(recipe.Name, "none", 1, 0)
			}
			for _, s := range []searchtest.Search{
				alone,
				bounded(recipe.Name, "expire,drop,crash-client", 1, 1, patient(recipe)),
				bounded(recipe.Name, "none", 2, 0, patient(recipe)),
			} {
				mustAgree(t, s)
			}
		})
	}
}

func TestReductionsKeepTheVerdictOfRivalsUnderFaults(t *testing.T) {
	short.SkipUnlessThorough(t)
	for _, recipe := range locks.All() {
		if recipe.Profile == recipes.Curator {
			continue // its own threads make this too slow for a test
		}
		t.Run(recipe.Name, func(t *testing.T) {
			t.Parallel()
			mustAgree(t, bounded(recipe.Name, "expire,drop,crash-client", 2, 1, patient(recipe)))
		})
	}
}
