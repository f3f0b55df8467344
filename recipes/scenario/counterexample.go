package scenario

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
)

// CounterexampleVersion is the format that this program writes, and the newest that it reads.
const CounterexampleVersion = 1

// Counterexample is one run, saved. The seed repeats it exactly on this version
// of the simulator; the steps repeat it on any engine.
type Counterexample struct {
	Version int `json:"version"`
	// Property and Summary say what failed. They are empty for a run that passed.
	Property history.Property `json:"property,omitempty"`
	Summary  string           `json:"summary,omitempty"`
	// ID names the failure's cause. Older files have none.
	ID FailureID `json:"id,omitempty"`
	// Details say more: who waits on what, or where a panic came from.
	Details  []string `json:"details,omitempty"`
	Scenario Scenario `json:"scenario"`
	// RealTime marks a run of unmodified code in real time, whose steps cannot be followed.
	RealTime bool `json:"real_time,omitempty"`
	// GoTest names the test that made the run, if that was one of unmodified Go. Only that test can play it again.
	GoTest string `json:"go_test,omitempty"`
	Seed   *int64 `json:"seed,omitempty"`
	// Changes are the choices that shrinking has made otherwise than the seed would.
	Changes []Choice    `json:"changes,omitempty"`
	Faults  faults.Plan `json:"faults,omitempty"`
	Steps   []Step      `json:"steps,omitempty"`

	Source `json:"-"`
}

// Choice is the value of one of a run's random choices, which come in numbered streams. Index counts from 1.
type Choice struct {
	Stream int   `json:"stream"`
	Index  int   `json:"index"`
	Value  int64 `json:"value"`
}

// Size is how large a counterexample is.
type Size struct {
	// Clients counts those that take a step, including the extra client that tries the lock after the faults are over.
	Clients int `json:"clients"`
	Faults  int `json:"faults"`
	Steps   int `json:"steps"`
}

// Size measures c.
func (c *Counterexample) Size() Size {
	size := Size{Faults: len(c.Faults)}
	for i := range c.Steps {
		if step := &c.Steps[i]; !step.isNarrative() {
			size.Steps++
			size.Clients = max(size.Clients, step.Client)
		}
	}
	return size
}

// Encode returns the file's contents, with one step to a line.
func (c *Counterexample) Encode() ([]byte, error) {
	steps, rest := c.Steps, *c
	rest.Version, rest.Steps = CounterexampleVersion, nil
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

// Normalize checks that the scenario, the faults and the steps are whole, and respells names in their usual case.
func (c *Counterexample) Normalize() error {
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
	return field.In("faults", c.Scenario.NormalizePlan(c.Faults))
}
