package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/recipes/scenario"
)

// Tally is the outcome of consecutive seeds, up to the first that failed.
type Tally struct {
	scenario.Coverage
	Failed bool
	// Thorough has a few runs judged as many would be.
	Thorough bool
	// seed is the last run's.
	seed int64

	// scripted says which faults of the scenario's plan have struck.
	scripted []bool
	stranded bool
	evidence stage.Evidence
}

// NewTally returns the tally of no runs.
func NewTally(config *runconfig.Config) *Tally {
	return &Tally{scripted: make([]bool, len(config.Plan))}
}

// Count adds the run that r has just played.
func (t *Tally) Count(r *Run, report *Report) {
	t.Add(&report.Coverage)
	t.evidence, t.seed = t.evidence|report.Evidence, r.seed
	t.Failed, t.stranded = report.Violation != nil, t.stranded || report.Stranded
	for i, f := range r.injector.armed {
		if f.struck {
			t.AddStruck(f.Kind, 1)
		}
		if f.struck && i < len(t.scripted) {
			t.scripted[i] = true
		}
	}
}

// Append adds the seeds that come next.
func (t *Tally) Append(next *Tally) {
	t.Add(&next.Coverage)
	t.evidence, t.seed = t.evidence|next.evidence, next.seed
	for i, struck := range next.scripted {
		t.scripted[i] = t.scripted[i] || struck
	}
	t.Failed, t.stranded = next.Failed, t.stranded || next.stranded
}

// Part is the tally as a shard saves it.
func (t *Tally) Part() *scenario.Part {
	return &scenario.Part{Coverage: t.Coverage, Scripted: t.scripted, Stranded: t.stranded, Evidence: uint64(t.evidence)}
}

// AddPart adds a shard that did not fail.
func (t *Tally) AddPart(p *scenario.Part) {
	t.Append(&Tally{Coverage: p.Coverage, scripted: p.Scripted, stranded: p.Stranded, evidence: stage.Evidence(p.Evidence)})
}

// Result is the verdict on a search of all the scenario's seeds, without its run.
func (t *Tally) Result(config *runconfig.Config) *scenario.Result {
	if t.Runs < config.Seeds {
		return t.Judge(config, Interrupted(t.Runs, config.Seeds))
	}
	return t.Judge(config, "")
}

// Interrupted is the reason to doubt a search that was interrupted.
func Interrupted(runs, wanted int64) string {
	return fmt.Sprintf("stopped after %d of %d runs", runs, wanted)
}

// Judge is like Result for any choice of seeds. shortfall, unless empty, says which of them did not run.
func (t *Tally) Judge(config *runconfig.Config, shortfall string) *scenario.Result {
	result := &scenario.Result{Scenario: config.Scenario, Coverage: t.Coverage, Verdict: history.Pass}
	if t.Failed {
		result.Verdict, result.FailedSeed = history.Fail, t.seed
		return result
	}
	result.Reason = cmp.Or(shortfall, t.doubt(config))
	if result.Reason != "" {
		result.Verdict = history.Inconclusive
	}
	return result
}

// CannotConnect is the reason to doubt a run that was stranded.
const CannotConnect = "clients cannot connect, even with no fault: a handshake takes longer than their library waits " +
	"(try a longer session, fewer servers or a faster network)"

// doubt says why a search that found no failure is not a pass, or is empty.
func (t *Tally) doubt(c *runconfig.Config) string {
	if t.stranded {
		return CannotConnect
	}
	if t.Contended == 0 && c.Clients*c.Threads > 1 && t.evidence&stage.SawHold != 0 {
		return "the clients never contended for the lock"
	}
	const thorough = 1000 // contended runs
	if doubt := stage.Doubt(c, t.evidence, t.Thorough || t.Contended >= thorough); doubt != "" {
		return doubt
	}
	if i := slices.Index(t.scripted, false); i >= 0 {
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
