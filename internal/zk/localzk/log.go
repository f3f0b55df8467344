package localzk

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

// logDigest keeps the useful lines of a Java program's output: the latest few, without repeats
// or stack frames.
type logDigest struct {
	mu         sync.Mutex
	lines      []string
	unfinished []byte
}

const digestLines = 12

func (d *logDigest) Write(output []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for piece := range bytes.Lines(output) {
		d.unfinished = append(d.unfinished, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			d.add(strings.TrimSpace(string(d.unfinished)))
			d.unfinished = d.unfinished[:0]
		}
	}
	return len(output), nil
}

func (d *logDigest) add(line string) {
	frame := strings.HasPrefix(line, "at ") || strings.HasPrefix(line, "... ")
	if line == "" || frame || slices.Contains(d.lines, line) {
		return
	}
	d.lines = append(d.lines[max(0, len(d.lines)-digestLines+1):], line)
}

// String gives each line indented, after a line break.
func (d *logDigest) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var text strings.Builder
	for _, line := range append(slices.Clip(d.lines), string(d.unfinished)) {
		if line != "" {
			text.WriteString("\n  " + line)
		}
	}
	return text.String()
}
