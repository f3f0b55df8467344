// Package simtest checks a lock from go test, on the simulated ensemble or in every interleaving:
//
//	func TestLock(t *testing.T)  { simtest.Check(t, mylock.Recipe()) }
//	func TestProof(t *testing.T) { simtest.Explore(t, mylock.Recipe()) }
//
// The cases of Check are drawn by [rapid], so its flags, such as -rapid.checks and
// -rapid.seed, and its failure files under testdata/rapid work as usual. Unlike
// rapid, Check never cuts its cases short to pass before go test's timeout.
package simtest

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/internal/testprocess"
)

// Check ends the test as failed if the recipe breaks a property or escapes the
// engine, or if the search is inconclusive. Each of rapid's cases, 100 by default,
// is about 100 runs of one scenario. Each distinct failure is shrunk, told as a story,
// and saved in t.ArtifactDir.
func Check(t testing.TB, recipe recipes.Recipe, opts ...Option) {
	t.Helper()
	if testprocess.IsChild() {
		return
	}
	all, err := sizes(recipe, opts)
	if err == nil {
		_, err = escape.NewGuard(all[0].catalog...) // no case is needed to reproduce this
	}
	if err != nil {
		t.Fatalf("simtest: %v", err)
	}
	c := &checker{TB: t, catalog: all[0].catalog, trials: trials(all), total: scenario.Result{Scenario: all[0].Scenario}}
	rapid.Check(c, c.property)
	if !c.conclusive {
		// The cases may have been too few to tell, as when only a failure file is
		// rerun, so the command line's search has the last word.
		whole := all[0].Scenario
		whole.Seeds = max(whole.Seeds, scenario.Default().Seeds)
		if result, err := c.search(whole); err != nil || result.Verdict != history.Pass {
			if err == nil {
				result.SetFailures(c.total.Failures...)
			}
			t.Fatalf("%s", describe(t, result, err))
		}
	}
	// Each case has seeds and a size of its own, so the coverage of a single search does not describe them.
	for _, f := range c.total.Failures {
		t.Logf("%s", (&reports.Report{Result: &c.total}).Failure(f))
	}
	t.Logf("PASS  %s: no %s in %s, with %s and %s", strings.Join(all[0].Recipes, ","), reports.Sought(&c.total),
		prose.Count(c.total.Runs, "run"), prose.Count(c.total.Holds, "hold"), prose.Count(c.total.StaleOverlaps, "stale overlap"))
	if unmet := c.total.NeverMet(); len(unmet) > 0 {
		t.Logf("accepted, but never met: %v", unmet)
	}
}

// checker is one call of Check, and the test as rapid sees it.
type checker struct {
	testing.TB
	catalog []recipes.Recipe
	trials  *rapid.Generator[trial]
	// conclusive is set once a case has passed with nothing left in doubt.
	conclusive bool
	// total adds up the coverage and the failures of all the cases.
	total scenario.Result
	cases int
	// failed is the first case that did, and story is the report.
	failed          *trial
	story, headline string
	// reported is set once rapid has failed the test.
	reported bool
}

func (c *checker) property(t *rapid.T) {
	drawn := c.trials.Draw(t, "case")
	if c.failed == nil {
		if err := c.run(drawn); err != nil || c.total.Verdict == history.Fail {
			c.failed, c.headline = &drawn, headline(&c.total, err)
			// rapid draws nothing after a failure, so the cases that it had left are drawn here.
			for err == nil && !c.total.Scenario.First && c.cases < plannedCases() {
				err = c.run(c.trials.Example(c.cases))
			}
			c.story = describe(c.TB, &c.total, err)
		}
	}
	// The simulator has shrunk the failure already, and far better than rapid
	// could, so rapid is told at once that no other case fails.
	if c.failed != nil && reflect.DeepEqual(*c.failed, drawn) {
		t.Fatal(c.headline)
	}
}

// plannedCases is how many rapid draws if none fails.
func plannedCases() int {
	const shareIfShort = 5
	cases, _ := strconv.Atoi(flag.Lookup("rapid.checks").Value.String())
	if testing.Short() {
		return cases / shareIfShort
	}
	return cases
}

// Errorf puts the story ahead of rapid's own report.
func (c *checker) Errorf(format string, args ...any) {
	c.Helper()
	report := fmt.Sprintf(format, args...)
	if c.story != "" {
		report = c.story + "\n\n" + report
	}
	c.reported = true
	c.TB.Errorf("%s", report)
}

// Failed leaves out the test's earlier errors, at which rapid would panic.
func (c *checker) Failed() bool { return c.reported }

// seedsPerPlan is how many timings a drawn plan is tried under.
const seedsPerPlan = 4

// trial is one of rapid's cases.
type trial struct {
	scenario scenario.Scenario
	plan     faults.Plan
}

func trials(all []setup) *rapid.Generator[trial] {
	sized := scenarios(all)
	return rapid.Custom(func(t *rapid.T) trial {
		s := sized.Draw(t, "scenario")
		return trial{s, Plans(s).Draw(t, "plan")}
	})
}

// GoString keeps rapid's log of the draw to one line.
func (c trial) GoString() string {
	s := c.scenario
	kinds := xslices.Map(c.plan, func(f faults.Fault) faults.Kind { return f.Kind })
	return fmt.Sprintf("servers %d, clients %d, rounds %d, seed %d, plan %v", s.Servers, s.Clients, s.Rounds, s.Seed, kinds)
}

// run tries a case's drawn plan, and then its scenario's seeds with faults of their own.
// A drawn fault need not strike, so only the seeds can make the result inconclusive.
func (c *checker) run(drawn trial) error {
	c.cases++
	if len(drawn.plan) > 0 {
		scripted := drawn.scenario
		scripted.Faults, scripted.Plan = faults.Set{faults.None}, slices.Concat(scripted.Plan, drawn.plan)
		scripted.Seeds = seedsPerPlan
		if result, err := c.search(scripted); err != nil || result.Verdict == history.Fail && scripted.First {
			return err
		}
	}
	result, err := c.search(drawn.scenario)
	c.conclusive = c.conclusive || err == nil && result.Verdict == history.Pass
	return err
}

// search looks for failures that no earlier case has met, and adds its result to the total.
func (c *checker) search(s scenario.Scenario) (*scenario.Result, error) {
	simulation, err := sim.New(s, c.catalog)
	if err != nil {
		return nil, err
	}
	simulation.Thorough = true // a case is short, and one that passes speaks for them all
	simulation.Known = xslices.Map(c.total.Failures, func(f scenario.Finding) scenario.FailureID { return f.ID })
	result, err := simulation.Search(c.Context())
	if err == nil {
		c.total.Add(&result.Coverage)
		c.total.SetFailures(slices.Concat(c.total.Failures, result.Failures)...)
	}
	return result, err
}
