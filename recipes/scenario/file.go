package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/textfile"
)

// The newest format versions that this program reads, and the ones that it writes.
const (
	scenarioVersion       = 1
	counterexampleVersion = 1
)

// maxScenarioBytes is far above any file that a person writes.
const maxScenarioBytes = 1 << 20

// File is a scenario as read, before flags have overridden it or it has been normalized.
type File struct {
	Scenario
	name string
	body ast.Node
}

// Read parses a YAML scenario. What the file leaves out keeps its default.
func Read(name string, r io.Reader) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), maxScenarioBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(text) > maxScenarioBytes {
		return nil, fmt.Errorf("%s: a scenario may be at most 1 MiB", name)
	}
	f := &File{name: name}
	if err := f.parse(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))); err != nil {
		return nil, f.Locate(err)
	}
	return f, nil
}

func (f *File) parse(text []byte) error {
	parsed, err := parser.ParseBytes(text, 0)
	if err != nil {
		return err
	}
	for _, doc := range parsed.Docs {
		if doc.Body != nil && f.body != nil {
			return fmt.Errorf("a second document starts at line %d; a file holds one scenario", doc.Body.GetToken().Position.Line)
		} else if doc.Body != nil {
			f.body = doc.Body
		}
	}
	if f.body == nil {
		return errors.New(`the file is empty; a scenario needs at least "recipe: NAME"`)
	}

	// The version comes first, since a newer file may have keys that we lack.
	var head struct {
		Version int `json:"version"`
	}
	if err := yaml.NodeToValue(f.body, &head); err != nil {
		return err
	}
	if err := checkVersion("scenario", head.Version, scenarioVersion); err != nil {
		return err
	}
	document := struct {
		Version  int `json:"version"`
		Scenario `json:",inline"`
	}{Scenario: Default()}
	if err := checkKeys(f.body, reflect.TypeOf(document)); err != nil {
		return err
	}
	// Normalize checks the property's name, and can say where it stands.
	plainProperty := yaml.CustomUnmarshaler(func(p *history.Property, text []byte) error {
		return yaml.Unmarshal(text, (*string)(p))
	})
	err = yaml.NodeToValue(f.body, &document, plainProperty, yaml.Strict())
	f.Scenario = document.Scenario
	return err
}

func checkVersion(format string, version, newest int) error {
	if version > newest {
		return field.Errorf("version", "this is a version %d %s, and this zksim reads up to version %d", version, format, newest)
	}
	return field.Within("version", version, 0, newest)
}

// checkKeys finds the mistakes for which the decoder has no good message: a
// misspelt key, a duration without its unit, a count that is not whole. It also
// folds the keys to lower case.
func checkKeys(node ast.Node, t reflect.Type) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch node := node.(type) {
	case *ast.AnchorNode:
		return checkKeys(node.Value, t)
	case *ast.SequenceNode:
		for i := 0; i < len(node.Values) && t.Kind() == reflect.Slice; i++ {
			if err := checkKeys(node.Values[i], t.Elem()); err != nil {
				return field.In(fmt.Sprintf("[%d]", i), err)
			}
		}
	case *ast.MappingNode:
		for i := 0; i < len(node.Values) && t.Kind() == reflect.Struct; i++ {
			if err := checkEntry(node.Values[i], t); err != nil {
				return err
			}
		}
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		return checkScalar(node, t)
	}
	return nil
}

func checkEntry(entry *ast.MappingValueNode, t reflect.Type) error {
	key, ok := entry.Key.(*ast.StringNode)
	if !ok {
		return nil
	}
	var keys []string
	var types []reflect.Type
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			keys, types = append(keys, name), append(types, f.Type)
		}
	}
	i, err := names.Index("key", key.Value, keys)
	if err != nil {
		return &yaml.SyntaxError{Message: err.Error(), Token: key.Token}
	}
	key.Value, key.Token.Value = keys[i], keys[i]
	return field.In(keys[i], checkKeys(entry.Value, types[i]))
}

func checkScalar(node ast.Node, t reflect.Type) error {
	text := node.GetToken().Value
	switch {
	case t == reflect.TypeFor[time.Duration]():
		if _, err := time.ParseDuration(text); err != nil || node.Type() != ast.StringType {
			return fmt.Errorf("%q is not a duration; write it with a unit, such as 500ms or 6s", text)
		}
	case (t.Kind() == reflect.Int || t.Kind() == reflect.Int64) && node.Type() != ast.IntegerType:
		return fmt.Errorf("%q is not a whole number", text)
	case t.Kind() == reflect.Bool && node.Type() != ast.BoolType:
		return fmt.Errorf("%q is neither true nor false", text)
	}
	return nil
}

// Locate adds the file's name to an error about the scenario, and the line of
// the setting at fault.
func (f *File) Locate(err error) error {
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return fmt.Errorf("%s:%d: %s", f.name, syntax.GetToken().Position.Line, syntax.GetMessage())
	}
	if setting, ok := errors.AsType[*field.Error](err); ok {
		// A setting that is missing is reported at the entry that should hold it.
		for at := setting.Path; at != ""; at = at[:max(strings.LastIndexAny(at, ".["), 0)] {
			if line := f.line(at); line > 0 {
				return fmt.Errorf("%s:%d: %w", f.name, line, err)
			}
		}
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

func (f *File) line(at string) int {
	path, err := yaml.PathString("$." + at)
	if err != nil {
		return 0
	}
	node, err := path.FilterNode(f.body)
	if err != nil || node == nil {
		return 0
	}
	return node.GetToken().Position.Line
}
