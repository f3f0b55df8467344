package scenariofile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes/scenario"
)

const maxCounterexampleMiB = 1024

// ReadCounterexample parses and checks what [scenario.Counterexample.Encode] wrote.
func ReadCounterexample(name string, r io.Reader) (*scenario.Counterexample, error) {
	s, text, err := readSource(name, r, "counterexample", maxCounterexampleMiB)
	c := &scenario.Counterexample{Version: scenario.CounterexampleVersion, Scenario: scenario.Default(), Source: s}
	c.Scenario.MaxFaults, c.Scenario.Timeout, c.Scenario.MaxMemory = 0, 0, 0 // a replay has no use for them
	if err == nil {
		err = decodeCounterexample(c, text)
	}
	if err == nil {
		err = c.Normalize()
	}
	if err != nil {
		return nil, c.Locate(err)
	}
	return c, nil
}

func decodeCounterexample(c *scenario.Counterexample, text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("the file is empty")
	}
	checker := newJSONChecker(&c.Source, text)
	head := struct{ Version int }{scenario.CounterexampleVersion}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &head)); ok {
		return field.AtLine(checker.lineAt(syntax.Offset), fmt.Errorf("not a counterexample in JSON: %w", syntax))
	}
	// The checker runs either way, to find the version's line.
	schemaErr := checker.check(place{typ: reflect.TypeFor[scenario.Counterexample]()}, 0)
	if err := cmp.Or(checkVersion("counterexample", head.Version, scenario.CounterexampleVersion), schemaErr); err != nil {
		return err
	}
	return json.Unmarshal(text, c)
}
