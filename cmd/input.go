package cmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zksim/zksim/history/historyfile"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
)

// readFile parses the file called name, which is standard input if that is "-".
func readFile[T any](a *app, name string, parse func(name string, r io.Reader) (T, error)) (T, error) {
	if name == "-" {
		return parse("standard input", os.Stdin)
	}
	parsed, err := parseFile(name, parse)
	if err == nil {
		return parsed, nil
	}
	if other := a.suggestCommand(name, scenarioFormat, counterexampleFormat, historyFormat); other != nil {
		return parsed, other
	}
	if system, ok := errors.AsType[*fs.PathError](err); ok {
		return parsed, fmt.Errorf("%s: %w", name, system.Err)
	}
	return parsed, err
}

// suggestCommand returns an error that names the right command, if the file is in one of these formats.
func (a *app) suggestCommand(name string, formats ...format) error {
	if f, ok := formatOf(name, formats...); ok {
		return fmt.Errorf("%s: this is %s; give it to `%s %s`", name, f.noun, a.program, f.command)
	}
	return nil
}

func parseFile[T any](name string, parse func(name string, r io.Reader) (T, error)) (parsed T, err error) {
	file, err := os.Open(name)
	if err != nil {
		return parsed, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	return parse(name, file)
}

// format is a kind of file, and the command that takes it.
type format struct {
	noun, command string
	matches       func(name string) bool
}

var (
	scenarioFormat = format{"a scenario", "run", func(name string) bool {
		file, err := parseFile(name, scenariofile.Read)
		return err == nil && len(file.Recipes) > 0
	}}
	counterexampleFormat = format{"a counterexample", "replay", func(name string) bool {
		_, err := parseFile(name, scenariofile.ReadCounterexample)
		return err == nil
	}}
	// zooCfgFormat belongs to no one command. Faulty YAML may well pass for Java's properties, so the name counts too.
	zooCfgFormat = format{matches: func(name string) bool {
		_, err := parseFile(name, scenariofile.ReadZooCfg)
		ext := strings.ToLower(filepath.Ext(name))
		return ext == ".cfg" || err == nil && ext != ".yaml" && ext != ".yml"
	}}
	historyFormat = format{"a history", "check", func(name string) bool {
		events, err := parseFile(name, historyfile.Read)
		return err == nil && len(events) > 0
	}}
)

// formatOf finds the format that reads the file without an error. It leaves alone a
// pipe, which can be read only once, and a file so long that a hint is not worth the wait.
func formatOf(name string, formats ...format) (format, bool) {
	const longest = 32 << 20
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() <= longest {
		for _, f := range formats {
			if f.matches(name) {
				return f, true
			}
		}
	}
	return format{}, false
}
