package scenariofile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/zksim/zksim/history/historyfile"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes/scenario"
)

const maxCounterexampleMiB = 1024

// ReadCounterexample parses and checks what [scenario.Counterexample.Encode] wrote.
func ReadCounterexample(name string, r io.Reader) (*scenario.Counterexample, error) {
	s, text, err := readSource(name, r, "counterexample", maxCounterexampleMiB, readObjects)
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
	schemaErr := checker.check(position{typ: reflect.TypeFor[scenario.Counterexample]()}, 0)
	if err := cmp.Or(checkVersion("counterexample", head.Version, scenario.CounterexampleVersion), schemaErr); err != nil {
		return err
	}
	return json.Unmarshal(text, c)
}

// ReadParts parses the JSON output of a shard, or of several one after another.
// With an error, it still returns the parts that came before.
func ReadParts(name string, r io.Reader) (parts []*scenario.Part, err error) {
	s, text, err := readSource(name, r, "shard's result", maxCounterexampleMiB, readObjects)
	if err == nil && len(bytes.TrimSpace(text)) == 0 {
		err = errors.New("the file is empty, so its shard did not finish")
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); err == nil; {
		part := &scenario.Part{Version: scenario.PartVersion, Source: s}
		if err = decodePart(part, decoder, text); err == nil {
			parts = append(parts, part)
		}
	}
	if errors.Is(err, io.EOF) {
		return parts, nil
	}
	return parts, s.Locate(err)
}

func decodePart(p *scenario.Part, outputs *json.Decoder, text []byte) error {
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
	// A newer version is reported ahead of any schema error, since a newer file may have keys that we lack.
	head := struct{ Version int }{scenario.PartVersion}
	_ = json.Unmarshal(output.Part, &head)
	schemaErr := newJSONChecker(&scenario.Source{Lines: map[string]int{}}, output.Part).check(position{path: "part", typ: reflect.TypeFor[scenario.Part]()}, 0)
	if at, ok := errors.AsType[field.LineError](schemaErr); ok {
		at.Line += bytes.Count(text[:start+bytes.Index(text[start:], output.Part)], []byte("\n"))
		schemaErr = at
	}
	if err := cmp.Or(field.In("part", checkVersion("shard's result", head.Version, scenario.PartVersion)), schemaErr); err != nil {
		return err
	}
	if err := json.Unmarshal(output.Part, p); err != nil {
		return field.In("part", err)
	}
	return field.In("part", checkPart(p))
}

func checkPart(p *scenario.Part) error {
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
	all := p.Shard.Of(&p.Scenario)
	if err := field.Within("coverage.runs", p.Coverage.Runs, fewest, all.Runs); err != nil {
		return err
	}
	for i := range p.Failures {
		f := &p.Failures[i]
		err := cmp.Or(readFailure(f), field.Within("seed", f.Seed, all.First, all.Last()))
		if err == nil && (f.Run.Property == "" || f.Run.ID.Property() != f.Run.Property) {
			err = field.Errorf("run.id", "must name the run's property and its cause")
		}
		if err != nil {
			return field.In(fmt.Sprintf("failures[%d]", i), err)
		}
	}
	if p.Failure != nil {
		if err := readFailure(p.Failure); err != nil {
			return field.In("failure", err)
		}
	}
	upgradePart(p)
	return nil
}

// upgradePart restates the one failure of a part of version 1, which had neither a seed nor an ID.
func upgradePart(p *scenario.Part) {
	f := p.Failure
	if f == nil {
		return
	}
	if f.Seed = p.Span().Last(); !f.Shrunk && f.Run.Seed != nil {
		f.Seed = *f.Run.Seed
	}
	if f.Seed > p.Span().Last() { // it came after seeds that did not run, and was counted as if it were the next
		p.Coverage.Runs--
	}
	f.Run.ID = scenario.Unclassified(f.Run.Property)
	p.Failures, p.Failure = append(p.Failures, *f), nil
}

// readFailure checks a shard's failing run, and reads the history that comes with it.
func readFailure(f *scenario.Failure) error {
	text, err := f.Run.Encode()
	if err != nil {
		return err
	}
	if _, err := ReadCounterexample("", bytes.NewReader(text)); err != nil {
		return err
	}
	f.Events, err = historyfile.Read("history", strings.NewReader(f.History))
	return err
}
