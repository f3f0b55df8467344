package testprocess

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
)

// This file makes sure that a child is built from the source that its parent was.

var overlayFlag = regexp.MustCompile(`(?:^|[ \x00])--?overlay[=\x00]([^\x00]+?)(?: -|\x00|$)`)

// usersOverlay has the files that an overlay of the user's own replaces. No program records that flag,
// so it is looked for in GOFLAGS and, on Linux, among the arguments of the go command that has started this process.
func usersOverlay() (map[string]string, error) {
	parent := fmt.Sprintf("/proc/%d", os.Getppid())
	arguments, _ := os.ReadFile(parent + "/cmdline") // another system has none
	dir, err := os.Readlink(parent + "/cwd")
	if err != nil {
		dir = StartDir
	}
	match := overlayFlag.FindStringSubmatch(string(arguments) + "\x00" + os.Getenv("GOFLAGS"))
	if match == nil {
		return nil, nil
	}
	absolute := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	var overlay struct{ Replace map[string]string }
	text, err := os.ReadFile(absolute(match[1]))
	if err == nil {
		err = json.Unmarshal(text, &overlay)
	}
	replaced := map[string]string{}
	for file, replacement := range overlay.Replace {
		replaced[absolute(file)] = absolute(replacement)
	}
	return replaced, err
}

// checkSourceIsOlder is for a test that was built some time before it is run.
func checkSourceIsOlder(pkg string, flags, env []string) error {
	const eachFile = `{{if not .Standard}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	files, err := runGo("go", env, slices.Concat([]string{"list", "-deps", "-test", "-f", eachFile}, flags, []string{pkg})...)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	built, err := os.Stat(self)
	for file := range strings.Lines(string(files)) {
		// The test's main package is generated, and is in no folder.
		if source, missing := os.Stat(strings.TrimSpace(file)); err == nil && missing == nil && source.ModTime().After(built.ModTime()) {
			return fmt.Errorf("%s has changed since the test was built", strings.TrimSpace(file))
		}
	}
	return err
}

// checkSameModules catches the flags that a program does not record, such as -modfile, if they have made a difference.
func checkSameModules(own *debug.BuildInfo, binary string) error {
	var built debug.BuildInfo
	output, err := runGo("go", nil, "version", "-m", "-json", binary)
	if err == nil {
		err = json.Unmarshal(output, &built)
	}
	if err != nil {
		return err
	}
	for _, module := range own.Deps {
		if !slices.ContainsFunc(built.Deps, func(other *debug.Module) bool { return reflect.DeepEqual(module, other) }) {
			return fmt.Errorf("the test was built with another %s than its go.mod gives; put flags such as -modfile in GOFLAGS", module.Path)
		}
	}
	return nil
}
