//go:build live

package docs_test

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

// wrapper has its New in another package than the lock.
const wrapper = `package main

import (
	"example.com/mylock"
	"github.com/zksim/zksim/cmd"
	"github.com/zksim/zksim/recipes"
)

func main() {
	recipe := mylock.Recipe()
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) { return mylock.New(c, path) }
	cmd.Main(recipe)
}
`

func init() {
	thorough = true

	epilogues["../README.md"] = showsFigure("zksim-out", "latency.png")
	epilogues["ensembles.md"] = showsFigure("size", "downtime.png")

	// The page ends with a lock that escapes, which must also be seen from behind a wrapper.
	epilogues["your-own-lock.md"] = func(t *testing.T, r *reader) {
		r.write(t, "check/main.go", wrapper)
		r.run(t, command{
			text: "go build -o zkcheck ./check && ./zkcheck run mylock",
			code: 2, prints: `mylock escapes the engine: \S+lock.go:\d+: time.Sleep`,
		})
	}
}

// showsFigure checks that a figure of the manual is the one that the page's commands have drawn into a folder.
func showsFigure(folder, shown string) func(*testing.T, *reader) {
	return func(t *testing.T, r *reader) {
		drawn, pixels := readImage(t, filepath.Join(r.dir, folder, shown))
		switch _, old := readImage(t, shown); {
		case reflect.DeepEqual(old, pixels):
		case *rewrite:
			if err := os.WriteFile(shown, drawn, 0o666); err != nil {
				t.Error(err)
			}
		default:
			t.Errorf("%s is stale; -rewrite would redraw it", shown)
		}
	}
}

// readImage gives the pixels too, since their compression may change with Go's version.
func readImage(t *testing.T, path string) (file []byte, pixels image.Image) {
	file, err := os.ReadFile(path)
	if err == nil {
		pixels, err = png.Decode(bytes.NewReader(file))
	}
	if err != nil {
		t.Fatal(err)
	}
	return file, pixels
}
