package judge

import (
	"iter"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// Outcome is the judgement of one run.
type Outcome struct {
	history.Judgement
	// Violation is the gravest failure, or that of the Setup's property, or nil.
	Violation *history.Violation
	Cause
	// Failures are the run's distinct failures, the gravest first. They leave out any that another covers.
	Failures []Failure
	Evidence Evidence
	Counts   scenario.Counts
}

// Cause says more about a violation.
type Cause struct {
	ID scenario.FailureID
	// Details say who waits on what, or where a panic came from.
	Details []string
	Blamed  scenario.Blame
}

// Failure is a violation with its cause.
type Failure struct {
	Violation history.Violation
	Cause
}

// Focus makes the failure with that ID the outcome's Violation and Cause. If the run has none, it clears them and reports false.
func (o *Outcome) Focus(id scenario.FailureID) bool {
	o.Violation, o.Cause = nil, Cause{}
	for i := range o.Failures {
		if f := &o.Failures[i]; f.ID == id {
			o.Violation, o.Cause = &f.Violation, f.Cause
		}
	}
	return o.Violation != nil
}

// Prefer is Focus, but changes nothing if the run has no such failure.
func (o *Outcome) Prefer(id scenario.FailureID) {
	if slices.ContainsFunc(o.Failures, func(f Failure) bool { return f.ID == id }) {
		o.Focus(id)
	}
}

// Outcome judges the events so far.
func (j *Judge) Outcome() Outcome {
	outcome := Outcome{Judgement: history.Check(j.history), Evidence: j.evidence, Counts: j.counts}
	if len(outcome.Violations) > 0 {
		if outcome.Failures = j.distinctFailures(outcome.Violations); len(outcome.Failures) > 0 {
			outcome.Focus(outcome.Failures[0].ID)
		}
	}
	return outcome
}

// distinctFailures adds the causes of what the history shows to what has been reported. It keeps those that count and that no other covers.
func (j *Judge) distinctFailures(violations []history.Violation) (failures []Failure) {
	all := slices.Clone(j.failures)
	var doubleHold cause
	for i := range violations {
		if v := &violations[i]; v.Property == history.Exclusion {
			doubleHold = j.rules.causeOf(v)
			all = append(all, Failure{*v, Cause{ID: doubleHold.of(v.Property)}})
		} else if v.Property == history.Fencing {
			all = append(all, Failure{*v, Cause{ID: j.rules.causeOf(v).of(v.Property)}})
		}
	}
	slices.SortStableFunc(all, func(a, b Failure) int { return a.ID.Gravity() - b.ID.Gravity() })
	var kept scenario.FailureIDs
	for _, f := range all {
		property := f.Violation.Property
		if doubleHold != "" && slices.Contains(followsDoubleHold, property) {
			f.ID = doubleHold.of(property)
		}
		if j.setup.Property.Covers(property) && !kept.Cover(f.ID) {
			failures, kept = append(failures, f), append(kept, f.ID)
		}
	}
	return failures
}

// History is the run's so far. The next Reset overwrites it.
func (j *Judge) History() []history.Event { return j.history }

// An engine asks the questions below to decide when a run is over.

// Unfinished reports whether a client that lives has more to do. Waiting for a quiet phase that never came does not count.
func (j *Judge) Unfinished(id int) bool {
	c := &j.clients[id-1]
	if c.quiet {
		return c.alive() && c.finished < len(c.Threads)
	}
	return c.alive() && c.roundsDone < len(c.Threads)
}

// RoundsDone reports whether every client that has not crashed is waiting for the quiet phase, apart from one, unless that is 0.
func (j *Judge) RoundsDone(apartFrom int) bool {
	for i := range len(j.clients) - 1 {
		if c := &j.clients[i]; !c.crashed && c.roundsDone < len(c.Threads) && c.id != apartFrom {
			return false
		}
	}
	return true
}

// Finished reports whether every client that has not crashed has ended, even the one that joins in the quiet phase.
func (j *Judge) Finished() bool {
	for i := range j.clients {
		if c := &j.clients[i]; !c.crashed && c.finished < len(c.Threads) {
			return false
		}
	}
	return true
}

// Tidy reports whether the clients, once they have finished, have left nothing that would be a failure if it lasted.
func (j *Judge) Tidy() bool { return j.rules.tidy() }

// PermitUnused reports whether some acquire waits although the holders leave room for it.
func (j *Judge) PermitUnused() bool {
	l, isLock := j.rules.(*lockRules)
	return isLock && l.needlessWaiter() != ""
}

// OpenSessions yields each session that the servers have not ended, with its client.
func (j *Judge) OpenSessions() iter.Seq2[int, znode.SessionID] {
	return func(yield func(int, znode.SessionID) bool) {
		for i := range j.clients {
			for _, s := range j.clients[i].sessions {
				if !s.ended && !yield(i+1, s.id) {
					return
				}
			}
		}
	}
}
