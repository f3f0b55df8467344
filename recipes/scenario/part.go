package scenario

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
)

// PartVersion is the format of the parts that this program writes, and the newest that it reads.
const PartVersion = 1

// Part is all that a merge needs of one shard's search. It stands under the key
// "part" in the shard's JSON output.
type Part struct {
	Version int   `json:"version"`
	Shard   Shard `json:"shard"`
	// Build names the program's version, and Fingerprint is the digest of a few
	// runs that every shard makes. They tell one simulator, or lock, from another.
	Build       string `json:"build"`
	Fingerprint uint64 `json:"fingerprint,string"`
	// Scenario is that of the whole search.
	Scenario Scenario `json:"scenario"`
	Coverage Coverage `json:"coverage"`
	// TimeUp is set if it was the scenario's duration that ended the shard.
	TimeUp bool `json:"time_up"`

	// Scripted says which faults of the plan struck, Stranded that clients could not
	// connect, and Evidence what the properties had to look at.
	Scripted []bool `json:"scripted"`
	Stranded bool   `json:"stranded"`
	Evidence uint64 `json:"evidence"`

	// Failure is the shard's last run, if that failed.
	Failure *Failure `json:"failure,omitempty"`

	source
}

// Failure is a failing run in a form that outlives the machine that found it.
type Failure struct {
	Run    Counterexample `json:"run"`
	Shrunk bool           `json:"shrunk"`
	// History is the text of a history file.
	History string `json:"history"`
}

// NewFailure packs a run.
func NewFailure(run *Run) (*Failure, error) {
	var text strings.Builder
	err := history.Write(&text, run.History)
	return &Failure{Run: run.Counterexample, Shrunk: run.Shrunk, History: text.String()}, err
}

// Unpack checks the run, and returns it.
func (f *Failure) Unpack() (*Run, error) {
	text, err := f.Run.Encode()
	if err != nil {
		return nil, err
	}
	if _, err := ReadCounterexample("", bytes.NewReader(text)); err != nil {
		return nil, err
	}
	events, err := history.Read("history", strings.NewReader(f.History))
	return &Run{Counterexample: f.Run, History: events, Shrunk: f.Shrunk}, err
}

// Name is that of the file that the part was read from.
func (p *Part) Name() string { return p.name }

// Span is the seeds that the shard ran.
func (p *Part) Span() Span {
	span := p.Shard.Of(&p.Scenario)
	span.Runs = p.Coverage.Runs
	return span
}

// ReadParts parses the JSON output of a shard, or of several one after another.
// With an error, it still returns the parts that came before.
func ReadParts(name string, r io.Reader) (parts []*Part, err error) {
	s, text, err := readSource(name, r, "shard's result", maxCounterexampleMiB)
	if err == nil && len(bytes.TrimSpace(text)) == 0 {
		err = errors.New("the file is empty, so its shard did not finish")
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); err == nil; {
		part := &Part{Version: PartVersion, source: s}
		if err = part.decode(decoder, text); err == nil {
			parts = append(parts, part)
		}
	}
	if errors.Is(err, io.EOF) {
		return parts, nil
	}
	return parts, s.Locate(err)
}

func (p *Part) decode(outputs *json.Decoder, text []byte) error {
	const expected = "not the output of `run --shard I/N --json`"
	var output struct{ Part json.RawMessage }
	start := int(outputs.InputOffset())
	err := outputs.Decode(&output)
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the file is cut off")
	case malformed:
		return fmt.Errorf("%s: %w", expected, err)
	case err != nil || output.Part == nil:
		return errors.New(expected + `: it has no "part"`)
	}
	// As for a counterexample, a newer version comes before what the schema makes of it.
	head := struct{ Version int }{PartVersion}
	_ = json.Unmarshal(output.Part, &head)
	schemaErr := newJSONChecker(&source{lines: map[string]int{}}, output.Part).check(place{path: "part", typ: reflect.TypeFor[Part]()}, 0)
	if at, ok := errors.AsType[lineError](schemaErr); ok {
		at.line += bytes.Count(text[:start+bytes.Index(text[start:], output.Part)], []byte("\n"))
		schemaErr = at
	}
	if err := cmp.Or(field.In("part", checkVersion("shard's result", head.Version, PartVersion)), schemaErr); err != nil {
		return err
	}
	if err := json.Unmarshal(output.Part, p); err != nil {
		return field.In("part", err)
	}
	return field.In("part", p.check())
}

func (p *Part) check() error {
	if err := cmp.Or(field.In("shard", p.Shard.Check()), field.In("scenario", p.Scenario.Normalize())); err != nil {
		return err
	}
	if len(p.Scripted) != len(p.Scenario.Plan) {
		return field.Errorf("scripted", "needs one entry for each fault of the plan")
	}
	fewest := int64(0)
	if p.Failure != nil || p.TimeUp {
		fewest = 1
	}
	if p.Failure != nil {
		if _, err := p.Failure.Unpack(); err != nil {
			return field.In("failure", err)
		}
	}
	return field.Within("coverage.runs", p.Coverage.Runs, fewest, p.Shard.Of(&p.Scenario).Runs)
}
