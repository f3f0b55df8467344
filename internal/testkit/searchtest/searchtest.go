// Package searchtest runs simulations for the project's own tests.
package searchtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
)

// Search is a scenario, and the recipes that it needs beside the built-in ones.
type Search struct {
	scenario.Scenario
	Own []recipes.Recipe
}

// Of returns the default search of recipes under faults, both joined by commas.
// Empty faults are the default. It stops at its first failure.
func Of(recipeNames, kinds string, property history.Property, own ...recipes.Recipe) Search {
	s := Search{scenario.Default(names.Split[[]string](recipeNames)...), own}
	s.Property, s.First = property, true
	if kinds != "" {
		s.Faults = names.Split[faults.Set](kinds)
	}
	return s
}

// Catalog is every recipe that the search can name.
func (s Search) Catalog() []recipes.Recipe { return slices.Concat(s.Own, locks.All(), zoo.All()) }

func (s Search) run(t testing.TB, configure func(*sim.Simulation)) *scenario.Result {
	t.Helper()
	simulation, err := sim.New(s.Scenario, s.Catalog())
	if err != nil {
		t.Fatal(err)
	}
	configure(simulation)
	result, err := simulation.Search(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// Shrunk runs the search as the command line does.
func (s Search) Shrunk(t testing.TB) *scenario.Result {
	t.Helper()
	return s.run(t, func(*sim.Simulation) {})
}

// Whole runs the search, and returns its failure as found or else its first run.
func (s Search) Whole(t testing.TB) *scenario.Result {
	t.Helper()
	return s.run(t, func(simulation *sim.Simulation) { simulation.KeepWhole, simulation.Record = true, true })
}

// MustPass runs that many seeds, and fails the test unless they pass.
func (s Search) MustPass(t testing.TB, seeds int64) *scenario.Result {
	t.Helper()
	s.Seeds = seeds
	result := s.Shrunk(t)
	if result.Verdict != history.Pass {
		t.Fatal(reports.Text(result, ""))
	}
	return result
}

// MustFail returns the first failure whose report has all of the phrases.
func (s Search) MustFail(t testing.TB, phrases ...string) *scenario.Result {
	t.Helper()
	return s.MustFind(t, func(result *scenario.Result) bool {
		text := reports.Text(result, "")
		return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) })
	})
}

// MustFind goes through the scenario's seeds until it meets a wanted failure.
func (s Search) MustFind(t testing.TB, wanted func(*scenario.Result) bool) *scenario.Result {
	t.Helper()
	for end := s.Seed + s.Seeds; s.Seed < end; s.Seeds = end - s.Seed {
		result := s.Whole(t)
		if result.Verdict != history.Fail {
			break
		}
		if wanted(result) {
			return result
		}
		s.Seed = result.FailedSeed + 1
	}
	t.Fatalf("%v does not fail as expected", s.Recipes)
	return nil
}

// Replay saves a run, reads it back, applies edit, and replays it.
func (s Search) Replay(t testing.TB, run *scenario.Run, edit func(*scenario.Counterexample)) *scenario.Result {
	t.Helper()
	text, err := run.Encode()
	if err != nil {
		t.Fatal(err)
	}
	saved, err := scenariofile.ReadCounterexample("saved.json", strings.NewReader(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	edit(saved)
	replay, err := sim.NewReplay(saved, s.Catalog())
	if err != nil {
		t.Fatal(err)
	}
	result, err := replay.Run()
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// StepsAlone is the edit that leaves a replay nothing but the steps.
func StepsAlone(c *scenario.Counterexample) { c.Seed, c.Faults = nil, nil }
