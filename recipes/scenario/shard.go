package scenario

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zksim/zksim/history"
)

// maxShards is as many as a Kubernetes indexed Job runs at once.
const maxShards = 100_000

// Shard is the seeds that leave the same remainder as Index when divided by Count.
// So 0/4 and 4/4 are one shard, and either way of numbering covers each seed once.
// The zero Shard is every seed.
type Shard struct{ Index, Count int64 }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// MarshalText gives I/N.
func (s Shard) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads I/N.
func (s *Shard) UnmarshalText(text []byte) error {
	i, n, _ := strings.Cut(string(text), "/")
	index, indexErr := strconv.ParseInt(strings.TrimSpace(i), 10, 64)
	count, countErr := strconv.ParseInt(strings.TrimSpace(n), 10, 64)
	if indexErr != nil || countErr != nil {
		return fmt.Errorf("expected I/N, such as 2/4 for the second of four shards, and found %.40q", text)
	}
	*s = Shard{index, count}
	return s.Check()
}

// Check refuses a shard that no set of shards has.
func (s Shard) Check() error {
	switch {
	case s.Count < 1 || s.Count > maxShards:
		return fmt.Errorf("%v: the number of shards must be from 1 to %d", s, maxShards)
	case s.Index < 0 || s.Index > s.Count:
		return fmt.Errorf("there is no shard %v; number them from 1 to %d, or from 0 to %d", s, s.Count, s.Count-1)
	default:
		return nil
	}
}

// stride is the distance from one of the shard's seeds to the next.
func (s Shard) stride() int64 { return max(s.Count, 1) }

// Of is the shard's share of a scenario's seeds.
func (s Shard) Of(search *Scenario) Span {
	stride := s.stride()
	skipped := (s.Index + stride - search.Seed%stride) % stride
	return Span{Shard: s, First: search.Seed + skipped, Runs: (search.Seeds - skipped + stride - 1) / stride}
}

// Span is consecutive seeds of one shard.
type Span struct {
	Shard       Shard `json:",omitzero"`
	First, Runs int64
}

// Seed is the span's seed number i, from 0.
func (s Span) Seed(i int64) int64 { return s.First + i*s.Shard.stride() }

// Last is the span's highest seed, or First if it has none.
func (s Span) Last() int64 { return s.Seed(max(s.Runs-1, 0)) }

// PartVersion is the format of the parts that this program writes, and the newest that it reads.
const PartVersion = 2

// Part is all that a merge needs of one shard's search. It stands under the key
// "part" in the shard's JSON output.
type Part struct {
	Version int   `json:"version"`
	Shard   Shard `json:"shard"`
	// Build is the program's version, and Fingerprint is the digest of a few runs that every shard makes or, in real time,
	// of the user's source file. A merge uses them to refuse shards that ran different simulators or locks.
	Build       string `json:"build"`
	Fingerprint uint64 `json:"fingerprint,string"`
	// RealTime is set if the shard ran code of the user's in real time, and not a recipe.
	RealTime bool `json:"real_time,omitempty"`
	// GoLock is set if it ran unmodified Go from a test.
	GoLock *Promises `json:"go_lock,omitempty"`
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

	// Failures are those of the shard's result.
	Failures []Failure `json:"failures,omitempty"`
	// Failure is the one at which a shard of version 1 stopped. The reader moves it to Failures.
	Failure *Failure `json:"failure,omitempty"`

	Source `json:"-"`
}

// Promises are what a recipe would say of itself, for a lock that is not one.
type Promises struct {
	Permits     int    `json:"permits,omitempty"`
	Reentrant   bool   `json:"reentrant,omitempty"`
	Timed       bool   `json:"timed,omitempty"`
	Cancellable bool   `json:"cancellable,omitempty"`
	NoOverruns  bool   `json:"no_overruns,omitempty"`
	Fair        bool   `json:"fair,omitempty"`
	NoHerd      bool   `json:"no_herd,omitempty"`
	Workload    string `json:"workload,omitempty"`
}

// Failure is a failing run in the form in which a shard's result saves it.
type Failure struct {
	// Seed is the one at which it was found. That of a shrunk Run may be another.
	Seed   int64          `json:"seed"`
	Run    Counterexample `json:"run"`
	Shrunk bool           `json:"shrunk"`
	Blamed Blame          `json:"blamed,omitzero"`
	// History is the text of a history file, and Events are what it holds.
	History string          `json:"history"`
	Events  []history.Event `json:"-"`
}

// NewFailure packs a finding.
func NewFailure(f Finding) (*Failure, error) {
	var text strings.Builder
	err := history.Write(&text, f.Run.History)
	return &Failure{Seed: f.Seed, Run: f.Run.Counterexample, Shrunk: f.Run.Shrunk, Blamed: f.Run.Blamed, History: text.String(), Events: f.Run.History}, err
}

// Unpack returns the finding, as the whole of a search would have made it.
func (f *Failure) Unpack(whole *Scenario) Finding {
	return Finding{
		ID: f.Run.ID, Seed: f.Seed, Runs: f.Seed - whole.Seed + 1, Accepted: whole.Accept.Cover(f.Run.ID),
		Run: &Run{Counterexample: f.Run, History: f.Events, Shrunk: f.Shrunk, Blamed: f.Blamed},
	}
}

// Span is the seeds that the shard ran.
func (p *Part) Span() Span {
	span := p.Shard.Of(&p.Scenario)
	span.Runs = p.Coverage.Runs
	return span
}
