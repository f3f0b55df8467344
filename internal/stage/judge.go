package stage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/recipes/scenario"
)

// report puts the first failure of a property into the history, so that
// checking a saved history gives the verdict of its run.
func (s *Stage) report(property history.Property, summary string, details []string) {
	if _, reported := s.details[property]; reported {
		return
	}
	if s.details == nil {
		s.details = make(map[history.Property][]string)
	}
	s.details[property] = details
	s.log(nil, history.Event{Type: history.Info, F: history.Violated, Property: property, Error: summary})
}

func (s *Stage) reportFailure(m *member, failure *client.Failure) {
	property := history.Panic
	if failure.Spin {
		property = history.Progress
	}
	s.report(property, m.name(0)+" "+failure.Message, failure.Frames)
}

// Unfinished reports whether a client that lives has more to do. Waiting for a quiet phase that never came does not count.
func (s *Stage) Unfinished(id int) bool {
	m := &s.members[id-1]
	if s.Process(id) == nil {
		return false
	}
	if m.process.Quiet.Fired() {
		return m.finished < m.part.Threads
	}
	return m.roundsDone < m.part.Threads
}

func (s *Stage) reportUnfinished() {
	var stuck []string
	for i := range s.members {
		if s.Unfinished(i + 1) {
			stuck = append(stuck, s.members[i].name(0))
		}
	}
	switch n := len(stuck); {
	case n == 1:
		s.report(history.Progress, stuck[0]+" never finishes, though the faults are over", s.blockage())
	case n > 4:
		s.report(history.Progress, fmt.Sprintf("%s and %d more never finish, though the faults are over", stuck[0], n-1), s.blockage())
	case n > 1:
		s.report(history.Progress, names.JoinWithAnd(stuck)+" never finish, though the faults are over", s.blockage())
	}
}

// Outcome is the judgement of one run.
type Outcome struct {
	history.Judgement
	// Violation is the gravest failure, or that of the scenario's property, or nil.
	Violation *history.Violation
}

// Conclude judges what is left once the clients have had all the time that they need.
func (s *Stage) Conclude() {
	s.reportOrphan()
	s.reportUnfinished()
	if wrong := s.wrongView(); wrong != "" && s.RoundsDone() {
		s.report(history.Progress, wrong, nil)
	}
}

// Judge checks the history so far.
func (s *Stage) Judge() Outcome {
	outcome := Outcome{Judgement: history.Check(s.history)}
	if len(outcome.Violations) > 0 {
		_, outcome.Violation, _ = outcome.Verdict(s.config.Property)
	}
	return outcome
}

// Coverage is what the run adds to a search, apart from what only its engine knows.
func (o *Outcome) Coverage() scenario.Coverage {
	c := scenario.Coverage{
		Runs: 1, Holds: int64(o.Holds), StaleOverlaps: int64(o.StaleOverlaps), LongestStaleOverlap: o.LongestStaleOverlap,
	}
	if o.Contended {
		c.Contended = 1
	}
	return c
}

// Run is the record of a run, with its steps if they were kept. Those of a failure end where it became certain.
func (s *Stage) Run(outcome *Outcome) *scenario.Run {
	run := &scenario.Run{History: slices.Clone(s.history)}
	run.Scenario = s.config.Scenario
	run.Scenario.Faults, run.Scenario.Plan = nil, nil
	run.Scenario.MaxFaults, run.Scenario.Timeout, run.Scenario.MaxMemory = 0, 0, 0
	run.Scenario.Seed, run.Scenario.Seeds, run.Scenario.Workers, run.Scenario.Out = 0, 0, 0, ""
	run.Scenario.Duration = 0
	events := len(s.history)
	if v := outcome.Violation; v != nil {
		run.Property, run.Summary, run.Details = v.Property, v.Summary, s.details[v.Property]
		events = v.Events[len(v.Events)-1] + 1
	}
	if s.recorder != nil {
		s.recorder.keepStats()
		run.Steps = s.recorder.upTo(events, outcome.Violation == nil)
	}
	return run
}

// wrongView describes a client whose view of the registry is not who is running, or is empty.
func (s *Stage) wrongView() string {
	if s.config.TakesLocks() {
		return ""
	}
	var running []string
	for i := range s.members {
		if m := &s.members[i]; m.process != nil && !m.crashed {
			running = append(running, m.name(0))
		}
	}
	slices.Sort(running)
	want := strings.Join(running, " ")
	for i := range s.members {
		if m := &s.members[i]; m.process != nil && !m.crashed && m.view != want {
			return fmt.Sprintf("%s's view never converges: it sees [%s] online, and [%s] are", m.name(0), m.view, want)
		}
	}
	return ""
}
