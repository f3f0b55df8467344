package localzk

import (
	"bufio"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
)

// logDigest keeps the useful lines of a Java program's output: the latest few, without repeats
// or stack frames.
type logDigest struct {
	mu    sync.Mutex
	lines []string
}

const digestLines = 12

// read takes in the output until it ends.
func (d *logDigest) read(output io.Reader) {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, math.MaxInt)
	for lines.Scan() {
		d.add(strings.TrimSpace(lines.Text()))
	}
}

func (d *logDigest) add(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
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
	return strings.Join(append([]string{""}, d.lines...), "\n  ")
}
