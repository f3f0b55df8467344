package scenario

import (
	"strings"

	"github.com/zksim/zksim/history"
)

// PartVersion is the format of the parts that this program writes, and the newest that it reads.
const PartVersion = 1

// Part is all that a merge needs of one shard's search. It stands under the key
// "part" in the shard's JSON output.
type Part struct {
	Version int   `json:"version"`
	Shard   Shard `json:"shard"`
	// Build is the program's version, and Fingerprint is the digest of a few runs that every shard makes. A merge uses them to refuse
	// shards that ran different simulators or locks.
	Build       string `json:"build"`
	Fingerprint uint64 `json:"fingerprint,string"`
	// Scenario is that of the whole search.
	Scenario Scenario `json:"scenario"`
	Coverage Coverage `json:"coverage"`
	// TimeUp is set if it was the scenario's duration that ended the shard.
	TimeUp bool `json:"time_up"`

	// Scripted says which faults of the plan took effect, and Stranded that some client could not connect. Evidence has a bit for each
	// kind of situation that a property needs to have seen before it can pass.
	Scripted []bool `json:"scripted"`
	Stranded bool   `json:"stranded"`
	Evidence uint64 `json:"evidence"`

	// Failure is the shard's last run, if that failed.
	Failure *Failure `json:"failure,omitempty"`

	Source `json:"-"`
}

// Failure is a failing run in the form in which a shard's result saves it.
type Failure struct {
	Run    Counterexample `json:"run"`
	Shrunk bool           `json:"shrunk"`
	// History is the text of a history file, and Events are what it holds.
	History string          `json:"history"`
	Events  []history.Event `json:"-"`
}

// NewFailure packs a run.
func NewFailure(run *Run) (*Failure, error) {
	var text strings.Builder
	err := history.Write(&text, run.History)
	return &Failure{Run: run.Counterexample, Shrunk: run.Shrunk, History: text.String(), Events: run.History}, err
}

// Unpack returns the run.
func (f *Failure) Unpack() *Run {
	return &Run{Counterexample: f.Run, History: f.Events, Shrunk: f.Shrunk}
}

// Span is the seeds that the shard ran.
func (p *Part) Span() Span {
	span := p.Shard.Of(&p.Scenario)
	span.Runs = p.Coverage.Runs
	return span
}
