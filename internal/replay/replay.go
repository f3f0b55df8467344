package replay

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// Replay is a counterexample with its config, ready for any cluster.
type Replay struct {
	Saved  *scenario.Counterexample
	Config *runconfig.Config
}

// NewReplay finds a counterexample's recipes in the catalog.
func NewReplay(saved *scenario.Counterexample, catalog []recipes.Recipe) (*Replay, error) {
	s := saved.Scenario
	s.Property, s.Faults, s.Plan = saved.Property, faults.Set{faults.None}, saved.Faults
	if s.Property == "" {
		s.Property = saved.Scenario.Property
	}
	s.Seeds = 1
	config, err := runconfig.New(s, catalog)
	return &Replay{Saved: saved, Config: config}, field.In("scenario", err)
}

// Follow makes the clients and the cluster follow the saved steps. The verdict
// is inconclusive when they diverge, or when the saved failure does not come again.
func (p *Replay) Follow(s *stage.Stage, cluster Cluster) *scenario.Result {
	// These are only certain once the clients have had all the time that they want.
	settle := slices.Contains([]history.Property{"", history.Orphan, history.Progress}, p.Saved.Property)
	d := New(p.Config, s, cluster)
	divergence := d.Follow(p.Saved.Steps...)
	if divergence == nil && settle {
		divergence = d.Settle()
	}

	outcome := s.Judge()
	record := s.Run(&outcome)
	record.Faults = p.Saved.Faults
	result := p.Result(scenario.FromSteps, outcome.Coverage(), record)
	if divergence != nil {
		result.Verdict, result.Reason = history.Inconclusive, divergence.Error()
	} else if result.Verdict == history.Pass && !s.Finished() {
		result.Verdict, result.Reason = history.Inconclusive, "the steps end before the run does"
	}
	return result
}

// Result gives the verdict on a run that has taken all the saved steps.
func (p *Replay) Result(mode scenario.ReplayMode, coverage scenario.Coverage, record *scenario.Run) *scenario.Result {
	result := &scenario.Result{Scenario: p.Config.Scenario, Verdict: history.Pass, Replayed: mode, Coverage: coverage, Run: record}
	switch {
	case record.Property != "":
		result.Verdict = history.Fail
	case p.Saved.Property != "":
		result.Verdict = history.Inconclusive
		result.Reason = fmt.Sprintf("all %d steps were followed, but %s does not fail", len(p.Saved.Steps), p.Saved.Property)
	}
	return result
}
