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

// ReadParts parses the JSON output of a shard, or of several one after another.
// With an error, it still returns the parts that came before.
func ReadParts(name string, r io.Reader) (parts []*scenario.Part, err error) {
	s, text, err := readSource(name, r, "shard's result", maxCounterexampleMiB)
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
	// As for a counterexample, a newer version comes before what the schema makes of it.
	head := struct{ Version int }{scenario.PartVersion}
	_ = json.Unmarshal(output.Part, &head)
	schemaErr := newJSONChecker(&scenario.Source{Lines: map[string]int{}}, output.Part).check(place{path: "part", typ: reflect.TypeFor[scenario.Part]()}, 0)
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
	if p.Failure != nil {
		if err := readFailure(p.Failure); err != nil {
			return field.In("failure", err)
		}
	}
	return field.Within("coverage.runs", p.Coverage.Runs, fewest, p.Shard.Of(&p.Scenario).Runs)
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
