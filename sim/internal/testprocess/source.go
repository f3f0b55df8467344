package testprocess

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// This file makes sure that a child is built from the code that its parent was.

var errOtherCode = errors.New("to build the test again gives another program, so its source has changed or moved since, " +
	"or it was built with a flag that no program records; put flags such as -overlay and -modfile in GOFLAGS")

// checkSameCode comes after the patched binary has been built, so that no edit can come between.
func (s settings) checkSameCode(own *debug.BuildInfo, patched, scratch string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if testing.CoverMode() == "" {
		return s.checkReproducible(self, scratch)
	}
	// What go test adds for coverage depends on the other packages that it tests, so such a program cannot be built again.
	return errors.Join(s.checkSourceIsOlder(self), checkSameModules(own, patched))
}

// checkReproducible links the test once more without the patch. Go's builds repeat byte for byte.
func (s settings) checkReproducible(self, scratch string) error {
	own, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	// go test leaves out the symbols, unless it is to keep the binary.
	ways := [][]string{{"-exec=true", "-count=1"}, {"-c", "-o", os.DevNull}}
	if _, fresh := goTestsDir(); !fresh {
		slices.Reverse(ways)
	}
	for _, way := range ways {
		args := slices.Concat([]string{"test", "-work", "-vet=off", "-overlay=" + s.overlay}, way, s.flags)
		if s.linkFlags != "" {
			args = append(args, "-ldflags="+s.linkFlags)
		}
		if _, err := runGo("go", append(slices.Clip(s.env), "GOTMPDIR="+scratch), append(args, s.pkg...)...); err != nil {
			return err
		}
		built, _ := filepath.Glob(filepath.Join(scratch, "go-build*", "b*", "*.test")) // the pattern is well formed
		if slices.ContainsFunc(built, func(file string) bool {
			again, err := os.ReadFile(file)
			return err == nil && bytes.Equal(again, own)
		}) {
			return nil
		}
	}
	return errOtherCode
}

// checkSourceIsOlder goes by the times of the files.
func (s settings) checkSourceIsOlder(self string) error {
	const eachFile = `{{if not .Standard}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	files, err := runGo("go", s.env, slices.Concat([]string{"list", "-deps", "-test", "-f", eachFile, "-overlay=" + s.overlay}, s.flags, s.pkg)...)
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
