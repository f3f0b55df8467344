package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// Script is a counterexample with its config, ready for any cluster.
type Script struct {
	Saved  *scenario.Counterexample
	Config *runconfig.Config
}

// NewScript finds a counterexample's recipes in the catalog.
func NewScript(saved *scenario.Counterexample, catalog []recipes.Recipe) (*Script, error) {
	if saved.GoTest != "" {
		return nil, fmt.Errorf("this is a run of unmodified Go, which only its test can play again: go test -run %q does so first", saved.GoTest)
	}
	if saved.RealTime {
		return nil, errors.New("this is a run of code of your own, whose steps cannot be forced; " +
			"play it again with zksim test CODE --replay FILE, and add --local 3 for real servers")
	}
	s := saved.Scenario
	s.Property, s.Faults, s.Plan = cmp.Or(saved.Property, s.Property), faults.Set{faults.None}, saved.Faults
	s.Seeds = 1
	config, err := runconfig.New(s, catalog)
	return &Script{Saved: saved, Config: config}, field.In("scenario", err)
}

// Follow makes the clients and the cluster follow the saved steps. The verdict
// is inconclusive when they diverge, or when the saved failure does not come again.
func (s *Script) Follow(h *harness.Harness, cluster Cluster) *scenario.Result {
	// These are only certain once the clients have had all the time that they want.
	settle := slices.Contains([]history.Property{"", history.Orphan, history.Progress, history.Deadline, history.Leak}, s.Saved.Property)
	r := New(s.Config, h, cluster)
	divergence := r.Follow(s.Saved.Steps...)
	if divergence == nil && settle && h.Judge.Outcome().Violation == nil {
		divergence = r.Settle()
	}

	outcome := h.Judge.Outcome()
	outcome.Prefer(s.Saved.ID)
	run := h.Record(&outcome)
	run.Faults = s.Saved.Faults
	result := s.Result(scenario.FromSteps, harness.CoverageOf(&outcome), run)
	if divergence != nil {
		result.Verdict, result.Reason = history.Inconclusive, divergence.Error()
		result.Failures = nil
	} else if result.Verdict == history.Pass && !h.Judge.Finished() {
		result.Verdict, result.Reason = history.Inconclusive, "the steps end before the run does"
	}
	return result
}

// Result gives the verdict on a run that has taken all the saved steps.
func (s *Script) Result(mode scenario.ReplayMode, coverage scenario.Coverage, record *scenario.Run) *scenario.Result {
	result := &scenario.Result{Scenario: s.Config.Scenario, Verdict: history.Pass, Replayed: mode, Coverage: coverage, Run: record}
	switch {
	case record.Property != "":
		result.SetFailures(scenario.Finding{ID: record.ID, Runs: 1, Run: record})
	case s.Saved.Property != "":
		result.Verdict = history.Inconclusive
		result.Reason = fmt.Sprintf("all %d steps were followed, but %s does not fail", len(s.Saved.Steps), s.Saved.Property)
	}
	return result
}
