package testprocess

import (
	"os"
	"path/filepath"
	"strings"
)

// go test keeps a pass until the test, or a variable or file that it has read, changes. So a parent has to read whatever its children have.

func inputsIn(dir string) string { return filepath.Join(dir, "inputs") }

// filler is the name of no variable. It is longer than the buffer in which package testing keeps a test's inputs.
var filler = strings.Repeat("_", 4097)

// flushInputs is for a child, which is killed before package testing would write that buffer out.
func flushInputs() { _ = os.Getenv(filler) }

// useInputs reads the variables and files that a child's log names.
func useInputs(log string) {
	text, _ := os.ReadFile(log) // a child that has not started has none
	dir, seen := StartDir, map[string]bool{}
	for line := range strings.Lines(string(text)) {
		use, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if use != "getenv" && !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		if use == "chdir" {
			dir = name
		}
		if seen[use+name] || strings.HasPrefix(filler, name) {
			continue
		}
		switch seen[use+name] = true; use {
		case "getenv":
			_ = os.Getenv(name)
		case "open", "stat":
			// To open a pipe or a device might block.
			if info, err := os.Stat(name); use == "open" && err == nil && (info.Mode().IsRegular() || info.IsDir()) {
				if file, err := os.Open(name); err == nil {
					_ = file.Close() // nothing has been written
				}
			}
		}
	}
}
