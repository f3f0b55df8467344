package engine

import (
	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/recipes/scenario"
)

// Report is the outcome of one run.
type Report struct {
	judge.Outcome
	// Coverage leaves out the faults that struck, which are in Faults.
	Coverage scenario.Coverage
	Faults   []*ArmedFault
	// Unreachable is set if clients could not connect, which no lock can help.
	Unreachable bool

	run     *Run
	harness *harness.Harness
}

// UnjudgedError says why a run on real servers neither passes nor fails.
type UnjudgedError struct{ Why error }

func (e UnjudgedError) Error() string { return e.Why.Error() }

// CannotConnect says why a run whose servers were Unreachable is not a pass.
const CannotConnect = "clients cannot connect, even with no fault: a handshake takes longer than their library waits " +
	"(try a longer session, fewer servers or a faster network)"

// Report asks the judge of a harness that has seen this run's events.
func (r *Run) Report(h *harness.Harness) Report {
	report := Report{Outcome: h.Judge.Outcome(), Faults: r.armed, Unreachable: r.unreachable, run: r, harness: h}
	report.Coverage = harness.CoverageOf(&report.Outcome)
	r.Count(&report.Coverage)
	return report
}

// Record returns the run, with its steps if it kept them.
func (r *Report) Record() *scenario.Run {
	record := r.harness.Record(&r.Outcome)
	record.Seed, record.Changes, record.Trace = new(r.run.Seed), r.run.Changes, r.run.Trace
	record.RealTime = r.run.Real != nil
	for _, f := range r.Faults {
		record.Faults = append(record.Faults, *f.Fault)
	}
	return record
}

// Chances lists the choices by which a run that kept its steps did something out of the ordinary, such as a stall or a re-entry.
func (r *Report) Chances() []scenario.Choice { return *r.run.source.Taken }

// Struck lists the faults that have taken effect.
func (r *Report) Struck() (plan faults.Plan) {
	for _, f := range r.Faults {
		if f.Struck {
			plan = append(plan, *f.Fault)
		}
	}
	return plan
}
