package history

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/textfile"
)

// version is the newest file format that Read understands and the one Write writes.
const version = 1

const bufferSize = 64 << 10

var errCutOff = errors.New("the file is cut off: it ends inside this event")

// ednStart matches what only EDN begins with: a comment, a tag, a list or a keyword key.
var ednStart = regexp.MustCompile(`^[\s,]*(\[[\s,]*)?([;#(]|\{[\s,]*[:;])`)

// Read parses a history in JSON Lines, a JSON array or Jepsen's EDN, whichever r
// holds. It returns the events in time order, with line order breaking ties.
// Errors have the form "name:LINE: cause".
func Read(name string, r io.Reader) ([]Event, error) {
	r, room, err := estimateEvents(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	lines := &lineCounter{r: textfile.NewReader(r), line: 1}
	text := bufio.NewReaderSize(lines, bufferSize)
	b := newBuilder(room)
	decode := decodeJSON
	if start, _ := text.Peek(bufferSize); ednStart.Match(start) {
		decode = decodeEDN
	}
	line, err := decode(text, lines, b)
	if lines.err != nil {
		return nil, fmt.Errorf("%s: %w", name, lines.err)
	}
	if err == nil {
		line, err = b.finish()
	}
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, line, err)
	}
	return b.events, nil
}

// estimateEvents counts the lines in r, and returns a reader of the same text.
// Allocating the events once, rather than growing them, halves the time and the
// memory that a large file needs.
func estimateEvents(r io.Reader) (again io.Reader, events int, err error) {
	const shortestEvent = len(`{:f :a :type :ok :process 1}`)
	var start int64
	file, ok := r.(io.ReadSeeker)
	if ok {
		start, err = file.Seek(0, io.SeekCurrent)
	}
	if !ok || err != nil { // a pipe cannot rewind, so keep what comes through it
		text, err := io.ReadAll(r)
		if err != nil {
			return nil, 0, err
		}
		file, start = bytes.NewReader(text), 0
	}
	var lines newlines
	size, err := io.Copy(&lines, file)
	if err != nil {
		return nil, 0, err
	}
	_, err = file.Seek(start, io.SeekStart)
	return file, min(int(lines)+1, int(size)/shortestEvent), err
}

// newlines counts the line ends written to it.
type newlines int

func (n *newlines) Write(p []byte) (int, error) {
	*n += newlines(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

// lineCounter turns the byte offsets of a decoder that reads ahead into lines.
type lineCounter struct {
	r     io.Reader
	read  int64   // bytes handed out
	ahead []int64 // offsets of the line ends beyond the latest offset asked about
	line  int     // the line of that offset
	err   error   // the reader's own failure, which a decoder might call bad syntax
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	for line := range bytes.Lines(p[:n]) {
		c.read += int64(len(line))
		if line[len(line)-1] == '\n' {
			c.ahead = append(c.ahead, c.read-1)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		c.err = err
	}
	return n, err
}

// at returns the line of the byte at offset. Offsets must not go backwards.
func (c *lineCounter) at(offset int64) int {
	for len(c.ahead) > 0 && c.ahead[0] < offset {
		c.ahead = c.ahead[1:]
		c.line++
	}
	return c.line
}

// badSyntax words a decoder's error, found on one line in an event that starts on another.
func badSyntax(format string, err error, start, found int) error {
	if found > start {
		return fmt.Errorf("bad %s in the event that starts here, noticed on line %d: %w", format, found, err)
	}
	return fmt.Errorf("bad %s: %w", format, err)
}

// finish orders the events and checks that they make sense together. An error
// comes with its line.
func (b *builder) finish() (line int, err error) {
	switch {
	case b.timed != 0 && b.untimed != 0:
		return b.untimed, fmt.Errorf(`"time" is missing, though line %d has one; give it on every lock event or none`, b.timed)
	case b.untimed == 0:
		sortByTime(b.events)
	}
	p, at, err := pair(b.events)
	if err != nil {
		return b.events[at].Line, err
	}
	for i := range b.events {
		e := &b.events[i]
		if e.modeOmitted && p.links[i].needsMode {
			return e.Line, fmt.Errorf(`%s has a shared and an exclusive %s open; give this completion a "mode"`,
				who(e.Process), e.F)
		}
		e.modeOmitted = e.modeOmitted && e.Type == Invoke
	}
	return 0, nil
}

// sortByTime is a stable sort that moves each event once. Events are large, and
// logs joined end to end are far from sorted.
func sortByTime(events []Event) {
	sorted := true
	for i := 1; i < len(events) && sorted; i++ {
		sorted = events[i-1].Time <= events[i].Time
	}
	if sorted {
		return
	}
	type key struct {
		time time.Duration
		from int
	}
	keys := make([]key, len(events))
	for i := range events {
		keys[i] = key{events[i].Time, i}
	}
	slices.SortFunc(keys, func(a, b key) int {
		return cmp.Or(cmp.Compare(a.time, b.time), a.from-b.from)
	})
	for start := range keys {
		displaced, i := events[start], start
		for keys[i].from != start {
			from := keys[i].from
			events[i], keys[i].from = events[from], i
			i = from
		}
		events[i], keys[i].from = displaced, i
	}
}
