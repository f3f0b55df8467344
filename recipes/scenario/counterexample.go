package scenario

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
)

const (
	// counterexampleVersion is the format that this program writes, and the newest that it reads.
	counterexampleVersion = 1
	maxCounterexampleMiB  = 1024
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

	source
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
		if step := &c.Steps[i]; !step.told() {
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
	s, text, err := readSource(name, r, "counterexample", maxCounterexampleMiB)
	c := &Counterexample{Version: counterexampleVersion, Scenario: Default(), source: s}
	c.Scenario.MaxFaults, c.Scenario.Timeout, c.Scenario.MaxMemory = 0, 0, 0 // a replay has no use for them
	if err == nil {
		err = c.decode(text)
	}
	if err == nil {
		err = c.normalize()
	}
	if err != nil {
		return nil, c.Locate(err)
	}
	return c, nil
}

func (c *Counterexample) decode(text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("the file is empty")
	}
	checker := newJSONChecker(&c.source, text)
	head := struct{ Version int }{counterexampleVersion}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &head)); ok {
		return lineError{checker.lineAt(syntax.Offset), fmt.Errorf("not a counterexample in JSON: %w", syntax)}
	}
	// The checker runs either way, to find the version's line.
	schemaErr := checker.check(place{typ: reflect.TypeFor[Counterexample]()}, 0)
	if err := cmp.Or(checkVersion("counterexample", head.Version, counterexampleVersion), schemaErr); err != nil {
		return err
	}
	return json.Unmarshal(text, c)
}

func (c *Counterexample) normalize() error {
	if len(c.Steps) == 0 {
		return field.Errorf("steps", "there are none, so this is not a whole counterexample")
	}
	if err := field.In("scenario", c.Scenario.Normalize()); err != nil {
		return err
	}
	for i := range c.Steps {
		if err := c.Steps[i].check(&c.Scenario); err != nil {
			return field.In(fmt.Sprintf("steps[%d]", i), err)
		}
	}
	return field.In("faults", c.Faults.Normalize(c.Scenario.Servers, c.Scenario.Clients))
}
