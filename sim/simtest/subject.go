package simtest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim/internal/testprocess"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

// A check makes so many runs by default.
const (
	virtualRuns  = 2000
	realTimeRuns = 96
)

// subject is the unmodified lock or election that is checked.
type subject struct {
	election bool
	// needsSockets is set if only the patch or a real socket can bring it to the servers.
	needsSockets bool
	build        func(*setup, unmodified.Endpoint) (unmodified.Built, error)
}

func (sub subject) byAddresses() subject {
	sub.needsSockets = true
	return sub
}

func (sub subject) newCheck(opts []Option, realTime bool) (*setup, *unmodified.Check, error) {
	s := newSetup(recipes.Recipe{})
	if sub.election {
		s = newSetup(recipes.Recipe{Name: "election"})
	}
	if s.Seeds = virtualRuns; realTime {
		s.Seeds, s.Workers, s.Timing = realTimeRuns, realTimeRuns, unmodified.RealTimeTiming
	}
	err := s.apply(opts)
	if s.Duration > 0 && !s.fixesSeeds {
		s.Seeds = scenario.MaxSeed
	}
	if err == nil && s.shardFile != "" {
		err = s.shard.Check()
	}
	return &s, &unmodified.Check{
		Scenario: s.Scenario, Recipe: s.catalog[0], Others: s.catalog[1:], EveryPair: !s.fixesSeeds, Shard: s.shard,
		Election: sub.election, SharedLock: s.sharedLock,
		Build: func(e unmodified.Endpoint) (unmodified.Built, error) { return sub.build(&s, e) },
	}, err
}

func check(t testing.TB, opts []Option, sub subject) {
	t.Helper()
	call := testprocess.NewCheck(t)
	s, c, err := sub.newCheck(opts, false)
	if err != nil {
		t.Fatalf("simtest: %v", err)
	}
	if testprocess.IsChild() {
		if call.IsAssigned() {
			c.ServeParent(t)
		}
		return
	}

	job := &checking{TB: t, setup: s, check: c, saved: savedFailuresOf(call)}
	var obstacle error
	if !s.inProcess {
		_, obstacle = testprocess.Binary()
	}
	if !s.inProcess && obstacle == nil {
		children := &unmodified.InChildren{Check: c, Call: call}
		defer children.Close()
		job.runner, job.output = children, children.Output
	} else if !sub.needsSockets {
		job.runner, job.weakness = unmodified.InProcess{Check: c, T: t.(*testing.T)}, "the seeds did not choose the order of goroutines, select and maps"
	} else {
		job.setup, job.check, _ = sub.newCheck(opts, true) // the options have been found good
		job.runner, job.weakness = unmodified.InRealTime{Check: job.check}, "the runs were few, short, and in real time"
	}
	text, passed, err := job.run(obstacle)
	if obstacle != nil {
		text += fmt.Sprintf("\nsimtest: Go could not be patched: %v", obstacle)
	}
	switch {
	case errors.Is(err, testprocess.ErrNotReached):
		t.Fatalf("simtest: %v\nThe test must come to the same checks each time, or else give the option simtest.InProcess()", err)
	case err != nil:
		t.Fatalf("simtest: %v%s", err, text)
	case !passed:
		t.Fatalf("%s", text)
	}
	t.Log(text)
}

// checking is one check of a subject, in the process that reports on it.
type checking struct {
	testing.TB
	setup  *setup
	check  *unmodified.Check
	runner unmodified.Runner
	saved  *savedFailures
	// output, unless it is nil, gives what the lock printed in the run of a failure.
	output func(scenario.FailureID) string
	// weakness says what the search lacks, unless it is the full one.
	weakness string
}

// run gives no pass if an obstacle has kept it from the full search.
func (c *checking) run(obstacle error) (text string, passed bool, err error) {
	result, err := c.replayAndSearch()
	if err != nil {
		return "", false, err
	}
	if obstacle != nil && result.Verdict == history.Pass {
		result.Verdict = history.Inconclusive
		result.Reason = "no failure, but Go could not be patched, so " + c.weakness
		result.Notes = append(result.Notes, "the option simtest.InProcess() accepts this weaker search")
	} else if c.weakness != "" {
		result.Notes = append(result.Notes, "this was not the full search: "+c.weakness)
	}
	for i := range result.Failures {
		f := &result.Failures[i]
		if f.Run.GoTest = c.Name(); c.setup.local > 0 && !f.Accepted {
			if f.OnReal, err = c.runner.RepeatOnLocal(c.Context(), &f.Run.Counterexample, c.setup.local); err != nil {
				result.Notes = append(result.Notes, fmt.Sprintf("%s could not be tried on real servers: %v", f.ID, err))
			}
		}
	}
	if err := c.writeShard(result); err != nil {
		return "", false, err
	}
	return tell(result, func(i int, f scenario.Finding) string {
		return "  again:  " + c.saved.keep(f) + "\n" + savePage(c, result, i) + c.saveOutput(i, f)
	}), result.Verdict == history.Pass, nil
}

// replayAndSearch leaves the saved failures out of a shard, whose result must be of its own seeds alone.
func (c *checking) replayAndSearch() (*scenario.Result, error) {
	if c.setup.shardFile != "" {
		return c.runner.Search(c.Context())
	}
	again, notes, err := c.saved.replay(c.Context(), c.runner, c.setup.Property)
	if err != nil {
		return nil, err
	}
	result := &scenario.Result{Scenario: c.setup.Scenario}
	if result.SetFailures(again...); !c.setup.First || result.Verdict != history.Fail {
		for _, f := range again {
			c.check.Known = append(c.check.Known, f.ID)
		}
		if result, err = c.runner.Search(c.Context()); err != nil {
			return nil, err
		}
		if result.Verdict != history.Fail && slices.ContainsFunc(again, func(f scenario.Finding) bool { return !f.Accepted }) {
			result.Reason = ""
		}
		result.SetFailures(slices.Concat(again, result.Failures)...)
	}
	result.Notes = append(result.Notes, notes...)
	return result, nil
}

func (c *checking) writeShard(result *scenario.Result) error {
	if result.Part == nil {
		return nil
	}
	result.Part.GoLock = new(runconfig.PromisesOf(&c.check.Recipe))
	for i := range result.Part.Failures {
		result.Part.Failures[i].Run.GoTest = c.Name()
	}
	text, err := reports.JSON(result, "", "")
	if err != nil {
		return err
	}
	return os.WriteFile(c.setup.shardFile, []byte(text), 0o666)
}

func (c *checking) saveOutput(i int, f scenario.Finding) string {
	if c.output == nil || c.output(f.ID) == "" {
		return ""
	}
	return save(c, "output: ", "output", func() ([]byte, error) { return []byte(c.output(f.ID)), nil }, artifactName(i, ".log"))
}
