package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/zksim/zksim/history"
)

func TestWritersThatRaceLoseNothing(t *testing.T) {
	const writers = 12
	a := &app{began: time.Now().Add(-time.Hour)}
	for name, write := range map[string]func(dir, text string) error{
		"counterexamples": func(dir, text string) error {
			_, err := save("file", dir, "same", ".json", func() ([]byte, error) { return []byte(text), nil })
			return err
		},
		"histories": func(dir, text string) error {
			return a.saveHistory(filepath.Join(dir, "same.jsonl"), []history.Event{{Process: text, Type: history.Info, F: "note"}})
		},
	} {
		dir := t.TempDir()
		var group sync.WaitGroup
		for i := range writers {
			group.Go(func() {
				if err := write(dir, fmt.Sprintf("<%d>", i)); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		files, _ := filepath.Glob(filepath.Join(dir, "*"))
		var all []byte
		for _, file := range files {
			text, _ := os.ReadFile(file)
			all = append(all, text...)
		}
		for i := range writers {
			if len(files) != writers || !strings.Contains(string(all), fmt.Sprintf("<%d>", i)) {
				t.Fatalf("%s: %d files have %s", name, len(files), all)
			}
		}
	}
}

func TestFileNamesSuitEverySystem(t *testing.T) {
	for _, text := range []string{`a<b>c:d"e/f\g|h?i*j`, "dot. ", "\x00\n\xff", "x" + strings.Repeat("鎖", 200)} {
		if name := fileName(text); strings.ContainsAny(name, "<>:\"/\\|?*. \x00\n") || len(name) > 200 || !utf8.ValidString(name) {
			t.Errorf("%q becomes %q", text, name)
		}
	}
}
