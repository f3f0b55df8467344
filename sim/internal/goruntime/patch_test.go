package goruntime_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zksim/zksim/sim/internal/goruntime"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// overlayOf has the patched copy of each file.
func overlayOf(t *testing.T, goroot string) map[string]string {
	var overlay struct{ Replace map[string]string }
	if err := json.Unmarshal(must(os.ReadFile(must(goruntime.WriteOverlay(goroot, t.TempDir(), nil)))), &overlay); err != nil {
		t.Fatal(err)
	}
	return overlay.Replace
}

var goroot = strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))

func TestNoLineMoves(t *testing.T) {
	changed := 0
	for file, copied := range overlayOf(t, goroot) {
		original, err := os.ReadFile(file)
		if err != nil {
			continue // an added file
		}
		before, after := bytes.Split(original, []byte("\n")), bytes.Split(must(os.ReadFile(copied)), []byte("\n"))
		if len(before) != len(after) {
			t.Fatalf("%s has gone from %d lines to %d", file, len(before), len(after))
		}
		for i := range before {
			if !bytes.Equal(before[i], after[i]) {
				changed++
			}
		}
	}
	if changed == 0 || changed > 40 {
		t.Errorf("the patch changes %d lines", changed)
	}
}

func TestUnknownSourceIsRefused(t *testing.T) {
	other := t.TempDir()
	for file := range overlayOf(t, goroot) {
		if text, err := os.ReadFile(file); err == nil {
			copied := filepath.Join(other, must(filepath.Rel(goroot, file)))
			must(0, os.MkdirAll(filepath.Dir(copied), 0o700))
			must(0, os.WriteFile(copied, bytes.ReplaceAll(text, []byte("norder + 1"), []byte("n + 1")), 0o600))
		}
	}
	if _, err := goruntime.WriteOverlay(other, t.TempDir(), nil); err == nil || !strings.Contains(err.Error(), "runtime/select.go") {
		t.Errorf("got %v, want the file that is not recognised", err)
	}
}
