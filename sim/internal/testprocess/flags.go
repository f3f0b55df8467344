package testprocess

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// settings are what has built this program.
type settings struct {
	// pkg is the test's package or its files, and env has variables for the go command.
	pkg, env []string
	// flags leave out the overlay, the linker's flags and coverage.
	flags []string
	// overlay and linkFlags are the values of those two, or are empty.
	overlay, linkFlags string
	// dir is where the go command was run.
	dir string
}

func settingsOf(info *debug.BuildInfo) settings {
	command := findGoCommand()
	s := settings{pkg: []string{strings.TrimSuffix(info.Path, ".test")}, dir: command.dir, overlay: command.path("overlay"), linkFlags: command.flag("ldflags")}
	if s.pkg[0] == "command-line-arguments" {
		s.pkg = command.files()
	}
	if modfile := command.path("modfile"); modfile != "" {
		s.flags = append(s.flags, "-modfile="+modfile)
	}
	if mod := command.flag("mod"); mod != "" {
		s.flags = append(s.flags, "-mod="+mod)
	}
	for _, recorded := range info.Settings {
		switch key := recorded.Key; {
		case key == "-ldflags": // which -trimpath keeps from being recorded
			s.linkFlags = recorded.Value
		case slices.Contains([]string{"-tags", "-race", "-msan", "-asan", "-gcflags", "-asmflags", "-trimpath"}, key):
			s.flags = append(s.flags, key+"="+recorded.Value)
		case strings.HasPrefix(key, "GO"), strings.HasPrefix(key, "CGO_"):
			s.env = append(s.env, key+"="+recorded.Value)
		}
	}
	return s
}

// replacedFiles are those of the user's own overlay.
func (s settings) replacedFiles() (map[string]string, error) {
	if s.overlay == "" {
		return nil, nil
	}
	var overlay struct{ Replace map[string]string }
	text, err := os.ReadFile(s.overlay)
	if err == nil {
		err = json.Unmarshal(text, &overlay)
	}
	replaced := map[string]string{}
	for file, replacement := range overlay.Replace {
		replaced[absolute(s.dir, file)] = absolute(s.dir, replacement)
	}
	return replaced, err
}

// goCommand has the flags that no program records.
type goCommand struct {
	// words are those of GOFLAGS and then, on Linux, the arguments of the go test that has started this process.
	words []string
	dir   string
}

func findGoCommand() goCommand {
	command := goCommand{dir: StartDir}
	for _, variable := range startEnv {
		if flags, ok := strings.CutPrefix(variable, "GOFLAGS="); ok {
			command.words = strings.Fields(flags)
		}
	}
	parent := fmt.Sprintf("/proc/%d", os.Getppid())
	line, _ := os.ReadFile(parent + "/cmdline") // another system has none
	words := strings.Split(string(line), "\x00")
	if dir, err := os.Readlink(parent + "/cwd"); err == nil && filepath.Base(words[0]) == "go" {
		if end := slices.Index(words, "-args"); end >= 0 {
			words = words[:end]
		}
		command.words, command.dir = append(command.words, words...), dir
	}
	return command
}

// flag is the last value that one was given, or is empty.
func (c goCommand) flag(name string) (value string) {
	for i, word := range c.words {
		switch key, given, hasValue := strings.Cut(word, "="); {
		case key != "-"+name && key != "--"+name:
		case hasValue:
			value = given
		case i+1 < len(c.words):
			value = c.words[i+1]
		}
	}
	return value
}

func (c goCommand) path(name string) string { return absolute(c.dir, c.flag(name)) }

// files are those that go test was given in place of a package. If they are not known, the whole package has to do.
func (c goCommand) files() (files []string) {
	for _, word := range c.words {
		if strings.HasSuffix(word, ".go") && !strings.HasPrefix(word, "-") {
			files = append(files, absolute(c.dir, word))
		}
	}
	if files == nil {
		return []string{"."}
	}
	return files
}

func absolute(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
