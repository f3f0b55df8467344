package scenariofile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/goccy/go-json/jsontext"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes/scenario"
)

// readObjects is [io.ReadAll], but stops soon after the text ceases to be JSON objects, since a wrong file may be huge or endless.
// What it returns has the fault in it, for the parser to report.
func readObjects(r io.Reader) ([]byte, error) {
	var text bytes.Buffer
	d := jsontext.NewDecoder(io.TeeReader(r, &text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := d.ReadToken()
		_, malformed := errors.AsType[*jsontext.SyntacticError](err)
		switch {
		case err != nil && !malformed && !errors.Is(err, io.EOF):
			return nil, err
		case err != nil, d.StackDepth() == 0 && token.Kind() != '}', d.StackDepth() > 2*maxDepth:
			_, err = io.CopyN(&text, r, 1<<20) // so that a small file is judged whole
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return text.Bytes(), err
		}
	}
}

// jsonChecker checks well-formed JSON against the schema.
type jsonChecker struct {
	*scenario.Source
	decoder *json.Decoder
	text    []byte
	// newlines counts those in the text before the offset counted.
	newlines int
	counted  int64
}

func newJSONChecker(s *scenario.Source, text []byte) *jsonChecker {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return &jsonChecker{Source: s, decoder: decoder, text: text}
}

// lineAt is the line of the byte before offset, which must not go backwards.
func (c *jsonChecker) lineAt(offset int64) int {
	offset = max(offset-1, c.counted)
	c.newlines += bytes.Count(c.text[c.counted:offset], []byte("\n"))
	c.counted = offset
	return c.newlines + 1
}

func (c *jsonChecker) line() int { return c.lineAt(c.decoder.InputOffset()) }

// check reads one value, whose parent begins on the line parent.
func (c *jsonChecker) check(at position, parent int) error {
	if at.depth > maxDepth {
		return field.AtLine(c.line(), errTooDeep)
	}
	next, err := c.decoder.Token()
	if err != nil {
		return err
	}
	line := c.line()
	if line != parent {
		c.Lines[at.path] = line
	}
	switch kind := at.typ.Kind(); {
	case next == json.Delim('{') && (kind == reflect.Struct && !at.isText() || kind == reflect.Map),
		next == json.Delim('[') && kind == reflect.Slice && !at.isText():
		return c.members(at, line)
	case next == json.Delim('{'):
		err = at.mismatch("keys")
	case next == json.Delim('['):
		err = at.mismatch("a list")
	default:
		err = checkJSONScalar(next, at)
	}
	if err != nil {
		return field.AtLine(line, err)
	}
	return nil
}

// members checks the rest of a list or an object.
func (c *jsonChecker) members(at position, line int) error {
	for i, seen := 0, map[string]bool{}; c.decoder.More(); i++ {
		var inner position
		if at.typ.Kind() == reflect.Slice {
			inner = at.item(i)
		} else if key, err := c.decoder.Token(); err != nil {
			return err
		} else if inner, err = at.entry(key.(string), seen); err != nil {
			return field.AtLine(c.line(), err)
		}
		if err := c.check(inner, line); err != nil {
			return err
		}
	}
	_, err := c.decoder.Token()
	return err
}

func checkJSONScalar(value json.Token, at position) error {
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, reflect.New(at.typ).Interface())
	}
	_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case wrongType && at.isDuration():
		return at.errorf("expected whole nanoseconds, and found %.40s", text)
	case wrongType || value == nil && !at.optional:
		return at.mismatch(fmt.Sprintf("%.40s", text))
	case err != nil:
		return at.errorf("%w", err)
	default:
		return nil
	}
}
