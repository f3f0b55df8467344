package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/textfile"
	"github.com/zksim/zksim/internal/znode"
)

// Counterexample is one run, saved. The seed repeats it exactly on this version
// of the simulator; the steps repeat it on any engine.
type Counterexample struct {
	Version int `json:"version"`
	// Property and Summary say what failed. They are empty for a run that passed.
	Property history.Property `json:"property,omitempty"`
	Summary  string           `json:"summary,omitempty"`
	// Details say more: who waits on what, or where a panic came from.
	Details  []string    `json:"details,omitempty"`
	Scenario Scenario    `json:"scenario"`
	Seed     *int64      `json:"seed,omitempty"`
	Faults   faults.Plan `json:"faults,omitempty"`
	Steps    []Step      `json:"steps,omitempty"`
}

// Size is how large a counterexample is.
type Size struct {
	// Clients counts those that take a step, the quiet phase's fresh one included.
	Clients int `json:"clients"`
	Faults  int `json:"faults"`
	Steps   int `json:"steps"`
}

// Size measures c.
func (c *Counterexample) Size() Size {
	size := Size{Faults: len(c.Faults)}
	for i := range c.Steps {
		if step := &c.Steps[i]; !step.Told() {
			size.Steps++
			size.Clients = max(size.Clients, step.Client)
		}
	}
	return size
}

// Encode returns the file's contents, with one step to a line.
func (c *Counterexample) Encode() ([]byte, error) {
	steps, rest := c.Steps, *c
	rest.Version, rest.Steps = counterexampleVersion, nil
	head, err := json.MarshalIndent(rest, "", "  ")
	if err != nil {
		return nil, err
	}
	text := append(bytes.TrimSuffix(head, []byte("\n}")), ",\n  \"steps\": ["...)
	for i := range steps {
		line, err := json.Marshal(&steps[i])
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(text, "\n    "...), line...)
	}
	return append(text, "\n  ]\n}\n"...), nil
}

// ReadCounterexample parses and checks what Encode wrote.
func ReadCounterexample(name string, r io.Reader) (*Counterexample, error) {
	text, err := io.ReadAll(textfile.NewReader(r))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	c, err := decodeCounterexample(text)
	lineAt := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s:%d: not a counterexample in JSON: %w", name, lineAt(syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s:%d: %q cannot be a JSON %s", name, lineAt(wrong.Offset), wrong.Field, wrong.Value)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

func decodeCounterexample(text []byte) (*Counterexample, error) {
	var head struct{ Version int }
	if err := json.Unmarshal(text, &head); err != nil {
		return nil, err
	}
	if err := checkVersion("counterexample", head.Version, counterexampleVersion); err != nil {
		return nil, err
	}
	c := &Counterexample{Scenario: Default()}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(c); err != nil {
		return nil, err
	}
	if len(c.Steps) == 0 {
		return nil, field.Errorf("steps", "there are none, so this is not a whole counterexample")
	}
	if err := field.In("scenario", c.Scenario.Normalize()); err != nil {
		return nil, err
	}
	for i := range c.Steps {
		if err := c.Steps[i].check(&c.Scenario); err != nil {
			return nil, field.In(fmt.Sprintf("steps[%d]", i), err)
		}
	}
	return c, field.In("faults", c.Faults.Normalize(c.Scenario.Servers, c.Scenario.Clients))
}

func (s *Step) check(scenario *Scenario) error {
	lowestClient, complete := 1, true
	switch s.Kind {
	case Serve:
		lowestClient = 0
		complete = s.Call != nil && s.Outcome != nil && s.Call.Op != znode.NoOp &&
			(s.Call.Op != znode.SetWatches || s.Call.Watches != nil) &&
			!slices.ContainsFunc(s.Call.Ops, func(op znode.Request) bool { return op.Op < znode.Create || op.Op > znode.Check })
	case Reply:
		complete = s.Call != nil && s.Outcome != nil
	case Event:
		complete = s.Event != nil
	case Did:
		lowestClient, complete = 0, s.Deed != nil
	case Fault, Note:
		lowestClient = 0
	case Start, Connected, Disconnected, Expired, Timer, Quiet, Crash:
	default:
		return fmt.Errorf("unknown step %q", s.Kind)
	}
	if !complete {
		return fmt.Errorf("this %s step is incomplete", s.Kind)
	}
	// The quiet phase adds one client.
	return field.First(
		field.Within("client", s.Client, lowestClient, scenario.Clients+1),
		field.Within("server", s.Server, 0, scenario.Servers),
	)
}
