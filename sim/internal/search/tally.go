package search

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// Tally is what some seeds have covered.
type Tally struct {
	scenario.Coverage
	// Thorough has a few runs judged as many would be.
	Thorough bool

	// Scripted says which faults of the scenario's plan have struck.
	Scripted    []bool
	Unreachable bool
	Evidence    judge.Evidence
}

// NewTally returns the tally of no runs.
func NewTally(config *runconfig.Config) *Tally {
	return &Tally{Scripted: make([]bool, len(config.Plan))}
}

// Count adds the run of the next seed.
func (t *Tally) Count(report *engine.Report) {
	t.Add(&report.Coverage)
	engine.CountStruck(&t.Coverage, report.Faults)
	t.Evidence, t.Unreachable = t.Evidence|report.Evidence, t.Unreachable || report.Unreachable
	for i := range t.Scripted {
		t.Scripted[i] = t.Scripted[i] || report.Faults[i].Struck
	}
}

// Append adds the seeds that come next.
func (t *Tally) Append(next *Tally) {
	t.Add(&next.Coverage)
	t.Evidence, t.Unreachable = t.Evidence|next.Evidence, t.Unreachable || next.Unreachable
	for i, struck := range next.Scripted {
		t.Scripted[i] = t.Scripted[i] || struck
	}
}

// Part is the tally as a shard saves it.
func (t *Tally) Part() *scenario.Part {
	return &scenario.Part{Coverage: t.Coverage, Scripted: t.Scripted, Stranded: t.Unreachable, Evidence: uint64(t.Evidence)}
}

// AddPart adds a shard.
func (t *Tally) AddPart(p *scenario.Part) {
	t.Append(&Tally{Coverage: p.Coverage, Scripted: p.Scripted, Unreachable: p.Stranded, Evidence: judge.Evidence(p.Evidence)})
}

// Judge gives the verdict on the seeds and their failures. shortfall, unless empty, says which of them did not run.
func (t *Tally) Judge(config *runconfig.Config, failures []scenario.Finding, shortfall string) *scenario.Result {
	result := &scenario.Result{Scenario: config.Scenario, Coverage: t.Coverage, Verdict: history.Pass}
	if result.SetFailures(failures...); result.Verdict == history.Fail {
		result.Reason = MayHaveMissed(&config.Scenario, shortfall)
		return result
	}
	result.Reason = cmp.Or(shortfall, t.whyInconclusive(config))
	if result.Reason != "" {
		result.Verdict = history.Inconclusive
	}
	return result
}

// MayHaveMissed is the note on a search that has failed, and has fallen short of its seeds. It is empty if shortfall is.
func MayHaveMissed(s *scenario.Scenario, shortfall string) string {
	switch {
	case shortfall == "":
		return ""
	case s.First:
		return "a lower seed may fail too, since " + shortfall
	default:
		return "there may be other failures: " + shortfall
	}
}

// whyInconclusive says why a search that found no new failure is not a pass, or is empty.
func (t *Tally) whyInconclusive(c *runconfig.Config) string {
	if t.Unreachable {
		return engine.CannotConnect
	}
	if t.Contended == 0 && c.Clients*c.Threads > 1 && t.Evidence&judge.SawHold != 0 {
		return "the clients never contended for the lock"
	}
	const thorough = 1000 // contended runs
	if reason := c.Setup.Untested(t.Evidence, t.Thorough || t.Contended >= thorough); reason != "" {
		return reason
	}
	if i := slices.Index(t.Scripted, false); i >= 0 {
		return fmt.Sprintf("fault %d of the plan (%s) never struck", i+1, c.Plan[i].Kind)
	}
	return NeverStruck(c.Allowed().Named(), t.Struck)
}

// NeverStruck names each of some kinds of fault that has not struck, or is empty.
func NeverStruck(kinds []faults.Kind, struck map[faults.Kind]int64) string {
	var missing []string
	for _, kind := range kinds {
		if struck[kind] == 0 && !slices.Contains(missing, string(kind)) {
			missing = append(missing, string(kind))
		}
	}
	switch len(missing) {
	case 0:
		return ""
	case 1:
		return "the fault " + missing[0] + " never struck"
	default:
		return "the faults " + names.JoinWithAnd(missing) + " never struck"
	}
}
