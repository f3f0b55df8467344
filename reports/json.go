package reports

import (
	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
)

// verdictJSON has the keys that every command's object starts with.
type verdictJSON struct {
	Verdict  history.Verdict  `json:"verdict"`
	Property history.Property `json:"property,omitempty"`
	Summary  string           `json:"summary,omitempty"`
	Reason   string           `json:"reason,omitempty"`

	StaleOverlaps int64 `json:"stale_overlaps"`
	*holdsJSON
}

// holdsJSON has the keys that need a history. The model checker has none, only states.
type holdsJSON struct {
	Holds               int64   `json:"holds"`
	LongestStaleOverlap float64 `json:"longest_stale_overlap_seconds"`
}

type resultJSON struct {
	verdictJSON
	Recipe   []string              `json:"recipe"`
	Workload string                `json:"workload"`
	Clients  int                   `json:"clients"`
	Rounds   int                   `json:"rounds"`
	Faults   map[faults.Kind]int64 `json:"faults"`
	*runsJSON
	*exploredJSON
	*attemptsJSON
	LeftOut []faults.Kind `json:"faults_left_out,omitempty"`

	Seed           *int64              `json:"seed,omitempty"`
	Replayed       scenario.ReplayMode `json:"replayed_from,omitempty"`
	Counterexample string              `json:"counterexample,omitempty"`
	Page           string              `json:"page,omitempty"`
	Shrunk         *scenario.Size      `json:"shrunk,omitempty"`
	Story          []string            `json:"story,omitempty"`
	Details        []string            `json:"details,omitempty"`
	Notes          []string            `json:"notes,omitempty"`
	Trace          []string            `json:"trace,omitempty"`

	ID       scenario.FailureID  `json:"id,omitempty"`
	Failures []failureJSON       `json:"failures,omitempty"`
	NeverMet scenario.FailureIDs `json:"accepted_but_never_met,omitempty"`

	Repeat []repeatJSON   `json:"repeat,omitempty"`
	Part   *scenario.Part `json:"part,omitempty"`
}

// runsJSON has the keys of the engines that make runs.
type runsJSON struct {
	Servers   int    `json:"servers"`
	Observers int    `json:"observers,omitempty"`
	Runs      int64  `json:"runs"`
	Messages  int64  `json:"messages"`
	Pings     int64  `json:"pings"`
	Digest    string `json:"digest,omitempty"`

	Varied         []string `json:"varied,omitempty"`
	Overruns       int64    `json:"overruns"`
	LongestOverrun float64  `json:"longest_overrun_seconds"`
	HoldsGivenUp   int64    `json:"holds_given_up"`
	NodesLeft      int64    `json:"nodes_left"`

	Placed placedJSON `json:"placed,omitzero"`
}

// attemptsJSON has the keys of a live replay, or of the repeats of a saved failure.
type attemptsJSON struct {
	Reproduced int `json:"reproduced"`
	Attempts   int `json:"attempts"`
}

// failureJSON is one entry of "failures".
type failureJSON struct {
	Property history.Property   `json:"property"`
	Summary  string             `json:"summary"`
	ID       scenario.FailureID `json:"id"`
	Accepted bool               `json:"accepted,omitempty"`
	Runs     int64              `json:"runs,omitempty"`

	Seed           *int64         `json:"seed,omitempty"`
	Counterexample string         `json:"counterexample,omitempty"`
	Page           string         `json:"page,omitempty"`
	Shrunk         *scenario.Size `json:"shrunk,omitempty"`
	Story          []string       `json:"story,omitempty"`
	Details        []string       `json:"details,omitempty"`

	OnReal *onRealJSON `json:"real,omitempty"`
}

// onRealJSON is how a failure has fared on real servers.
type onRealJSON struct {
	attemptsJSON
	Reason string   `json:"reason,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

func (r *Report) failureJSON(f scenario.Finding) failureJSON {
	run, files := f.Run, r.Files[f.ID]
	object := failureJSON{
		Property: run.Property, Summary: run.Summary, ID: f.ID, Accepted: f.Accepted, Runs: f.Runs,
		Counterexample: files.Counterexample, Page: files.Page, Details: run.Details,
		Story: xslices.Map(story.Lines(run.Steps), func(p story.Phrase) string { return p.Format(3, 2) }),
	}
	if r.Replayed == "" && r.Explored == nil {
		object.Seed = &f.Seed
	}
	if real := f.OnReal; real != nil {
		object.OnReal = &onRealJSON{attemptsJSON{real.Reproduced, real.Attempts}, real.Reason, real.Notes}
	}
	if run.Shrunk || r.Explored != nil {
		object.Shrunk = new(run.Size())
	}
	return object
}

// JSON is the result as one object. saved and page are the paths of its Run's counterexample and page, if it has them.
func JSON(result *scenario.Result, saved, page string) (string, error) {
	return newReport(result, Files{Counterexample: saved, Page: page}).JSON()
}

// JSON is the report as one object, whose own keys describe the gravest failure that is not accepted.
func (r *Report) JSON() (string, error) {
	result, files := r.Result, r.Files[r.shownID()]
	s := &result.Scenario
	object := resultJSON{
		verdictJSON: verdictJSON{Verdict: result.Verdict, Reason: result.Reason, StaleOverlaps: result.StaleOverlaps},
		Recipe:      s.Recipes, Workload: s.Workload, Clients: s.Clients, Rounds: s.Rounds,
		Faults: map[faults.Kind]int64{}, Replayed: result.Replayed, Counterexample: files.Counterexample, Page: files.Page,
		Failures: xslices.Map(result.Failures, r.failureJSON), NeverMet: result.NeverMet(),
	}
	object.Repeat, object.Part, object.Notes = repeats(result), result.Part, result.Notes
	kinds := kindsOf(result)
	if e := result.Explored; e != nil {
		object.exploredJSON, object.StaleOverlaps, kinds = newExploredJSON(result), e.StaleOverlaps, e.Faults
	} else {
		object.runsJSON = &runsJSON{
			s.Servers, s.Observers, result.Runs, result.Messages, result.Pings, digest(result),
			variedKeys(s.Vary), result.Overruns, result.LongestOverrun.Seconds(), result.HoldsGivenUp, result.NodesLeft,
			newPlacedJSON(&result.Placements),
		}
		object.holdsJSON = &holdsJSON{result.Holds, result.LongestStaleOverlap.Seconds()}
	}
	if result.Replayed == scenario.Live || result.Replayed == scenario.FromFaults {
		object.attemptsJSON = &attemptsJSON{result.Reproduced, result.Attempts}
	}
	if result.Real != nil {
		object.LeftOut = result.Real.LeftOut
	}
	for _, kind := range kinds {
		object.Faults[kind] = result.Struck[kind]
	}
	if run := result.Run; run != nil {
		object.Trace = xslices.Map(run.Trace, trace.Line.String)
	}
	for _, f := range object.Failures {
		if f.ID == r.shownID() {
			object.Property, object.Summary, object.ID = f.Property, f.Summary, f.ID
			object.Seed, object.Shrunk, object.Story, object.Details = f.Seed, f.Shrunk, f.Story, f.Details
		}
	}
	return prose.JSON(object)
}
