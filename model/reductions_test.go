package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/model"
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
	} else { // kazoo-go and the locks that are built from Curator's mutex take long
		all = slices.DeleteFunc(all, func(r recipes.Recipe) bool {
			return r.Name == "kazoo-go" || r.Profile == recipes.Curator && r.Name != "curator-mutex"
		})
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

// disagreements compares a search with itself, property by property, with each of some reductions off. It also counts the failures.
// The audit is off, so that it cannot make up for a reduction.
func disagreements(t *testing.T, s searchtest.Search, reductions ...model.Reduction) (found []string, failures int) {
	t.Helper()
	for _, s.Property = range history.Properties() {
		verdict := func(without ...model.Reduction) history.Verdict {
			exploration, err := model.New(s.Scenario, s.Catalog())
			if err != nil {
				return "" // the property does not apply
			}
			exploration.Without = without
			exploration.SkipAudit()
			result, err := exploration.Run(t.Context())
			if err != nil || strings.Contains(result.Reason, "ran out") {
				t.Fatalf("%s without %v: %v, %v", s.Property, without, result, err)
			}
			return result.Verdict
		}
		reduced := verdict()
		if reduced == history.Fail {
			failures++
		}
		for _, r := range reductions {
			// A loop that is not folded has no end, so only its failures can be compared.
			if plain := verdict(r); plain != reduced && (r != model.FoldedLoops || reduced != history.Pass || plain != history.Inconclusive) {
				found = append(found, fmt.Sprintf("%s: %s, but without %s: %s", s.Property, reduced, r, plain))
			}
		}
	}
	return found, failures
}

func TestEachReductionKeepsEachVerdict(t *testing.T) {
	short.Skip(t)
	timed := recipes.Recipe{Timed: true}
	for name, row := range map[string]struct {
		searchtest.Search
		fails, slow bool
	}{
		"three clients":        {trial(3, "", recipes.Recipe{NoHerd: true}, func(b base) recipes.Lock { return &b }), true, false},
		"rivals that time out": {trial(2, "", timed, func(b base) recipes.Lock { return &impatient{b} }), true, false},
		"a restart":            {bounded("textbook", "restart-client,drop", 1, 1), true, false},
		"rivals that poll":     {racer{wait: nap}.race(2, timed), false, true},
		"a random back-off":    {backingOff(2), false, true},
		"a queue of three":     {bounded("zoo/all-watch-the-first", "none", 3, 0), true, true},
		"rivals under faults":  {bounded("textbook", "expire,drop,overtaken-write", 2, 1), true, true},
		"a token":              {bounded("fenced", "expire", 2, 1, patient(locks.Fenced())), false, true},
	} {
		t.Run(name, func(t *testing.T) {
			if row.slow {
				short.SkipUnlessThorough(t)
			}
			t.Parallel()
			if found, failures := disagreements(t, row.Search, model.Reductions()...); found != nil || failures > 0 != row.fails {
				t.Errorf("%d properties fail, and the searches differ in %q", failures, found)
			}
		})
	}
}

// liar does not name a variable at its Checkpoint, and looks at it only two calls later.
type liar struct {
	base
	skipsOn int
}

func (l *liar) Acquire(limit recipes.Limit) error {
	skips := l.c.Rand(2) == l.skipsOn
	_ = l.c.Sync("/")
	l.c.Checkpoint()
	if _ = l.c.Sync("/"); skips {
		return nil
	}
	return l.base.Acquire(limit)
}

func lying(skipsOn int) searchtest.Search {
	return trial(2, "", recipes.Recipe{}, func(b base) recipes.Lock { return &liar{b, skipsOn} })
}

func TestTheComparisonCatchesAnUnsoundReduction(t *testing.T) {
	// The search follows only one of the two paths past the Checkpoint, so it sees the harm of one lock and not of the other.
	var found []string
	for skipsOn := range 2 {
		differences, _ := disagreements(t, lying(skipsOn), model.Symmetry, model.Checkpoints)
		found = append(found, differences...)
	}
	if !slices.Contains(found, "exclusion: pass, but without checkpoints: fail") || strings.Contains(fmt.Sprint(found), "symmetry") {
		t.Errorf("got %q", found)
	}
}
