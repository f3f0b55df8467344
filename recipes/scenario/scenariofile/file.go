// Package scenariofile reads scenarios, zoo.cfg files, counterexamples and shards' results.
package scenariofile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/textfile"
	"github.com/zksim/zksim/recipes/scenario"
)

const (
	// scenarioVersion is the newest format that this program reads.
	scenarioVersion = 1
	// maxScenarioMiB is far above any file that a person writes.
	maxScenarioMiB = 1
)

// File is a scenario as read, before flags have overridden it or it has been normalized.
type File struct {
	scenario.Scenario
	scenario.Source
}

type document struct {
	scenario.Scenario `json:",inline"`
	Version           int `json:"version"`
}

// Read parses a YAML scenario. What the file leaves out keeps its default.
func Read(name string, r io.Reader) (*File, error) {
	s, text, err := readSource(name, r, "scenario", maxScenarioMiB, io.ReadAll)
	f := &File{Source: s}
	if err == nil {
		err = f.parse(string(text))
	}
	if err != nil {
		return nil, f.Locate(err)
	}
	return f, nil
}

// Has reports whether the file gives the setting at path, such as "out" or "timing.tick".
func (f *File) Has(path string) bool { return f.Lines[path] > 0 }

func (f *File) parse(text string) error {
	body, err := parseYAML(text)
	if err != nil {
		return err
	}
	top, ok := body.(*ast.MappingNode)
	if !ok {
		return errorAt(body, errors.New(`a scenario is lines of "key: value", such as "recipe: fenced"`))
	}
	checker := yamlChecker{Source: &f.Source, anchors: map[string]ast.Node{}}
	if err := checker.version(top); err != nil {
		return err
	}
	if err := checker.mapping(top, position{typ: reflect.TypeFor[document]()}); err != nil {
		return err
	}
	doc := document{Scenario: scenario.Default()}
	if err := yaml.NodeToValue(top, &doc); err != nil {
		return yamlError(err)
	}
	f.Scenario = doc.Scenario
	if !f.Has("clients") {
		f.Clients = scenario.Default(f.Recipes...).Clients
	}
	return nil
}

func (c *yamlChecker) version(top *ast.MappingNode) error {
	for _, entry := range top.Values {
		// What is not a number is left for the check of the whole document.
		version, err := strconv.Atoi(entry.Value.GetToken().Value)
		if err == nil && strings.EqualFold(entry.Key.GetToken().Value, "version") {
			c.Lines["version"] = lineOf(entry.Key)
			return checkVersion("scenario", version, scenarioVersion)
		}
	}
	return nil
}

// readSource returns what read takes of a file's text as UTF-8, unless that is too long for its format.
func readSource(name string, r io.Reader, format string, maxMiB int, read func(io.Reader) ([]byte, error)) (scenario.Source, []byte, error) {
	s := scenario.Source{File: name, Lines: map[string]int{}}
	most, tooLong := int64(maxMiB)<<20, fmt.Errorf("a %s may be at most %d MiB", format, maxMiB)
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > most {
			return s, nil, tooLong
		}
	}
	text, err := read(io.LimitReader(textfile.NewReader(r), most+1))
	if int64(len(text)) > most {
		err = tooLong
	}
	return s, text, err
}

// checkVersion must come before any other check, since a newer file may have keys that we lack.
func checkVersion(format string, version, newest int) error {
	if version > newest {
		return field.Errorf("version", "this is a version %d %s, and this zksim reads up to version %d", version, format, newest)
	}
	if version < 1 {
		return field.Errorf("version", "there is no version %d", version)
	}
	return nil
}
