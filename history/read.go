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

// byteOrderMark may stand between events, where files have been joined end to end.
const byteOrderMark = "\ufeff"

// The limits on a file. The JSON decoder has its own on nesting, of 10,000.
const (
	maxFileGiB  = 8
	maxEventMiB = 16
	maxEvents   = 20_000_000
	maxEDNDepth = 100
)

var (
	errFileTooLong  = fmt.Errorf("a history may be at most %d GiB", maxFileGiB)
	errEventTooLong = fmt.Errorf("an event may be at most %d MiB; is a quote or a bracket left open?", maxEventMiB)
)

var errCutOff = errors.New("the file is cut off: it ends inside this event")

// ednStart matches what only EDN begins with: a comment, a tag, a list or a keyword key.
var ednStart = regexp.MustCompile(`^[\s,\x{feff}]*(\[[\s,]*)?([;#(]|\{[\s,]*[:;])`)

// Read parses a history in JSON Lines, a JSON array or Jepsen's EDN, whichever r
// holds. It returns the events in time order, with line order breaking ties.
// Errors have the form "name:LINE: cause".
func Read(name string, r io.Reader) ([]Event, error) {
	p, err := read(name, r)
	if err != nil {
		return nil, err
	}
	return p.events, nil
}

// ReadOutline is [Read] and then [NewOutline], without the work that they would both do.
func ReadOutline(name string, r io.Reader) (*Outline, error) {
	p, err := read(name, r)
	if err != nil {
		return nil, err
	}
	o := &Outline{events: p.events}
	o.t.track(p)
	return o, nil
}

func read(name string, r io.Reader) (p *pairing, err error) {
	room, err := estimateEvents(r)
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
	if errors.Is(lines.err, errEventTooLong) {
		line, err = lines.line, lines.err
	} else if lines.err != nil {
		return nil, fmt.Errorf("%s: %w", name, lines.err)
	}
	if err == nil {
		p, line, err = b.finish()
	}
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, line, err)
	}
	return p, nil
}

// estimateEvents counts the opening braces in r if it is a file, and rewinds it. Allocating
// the events once halves the memory that a large file needs.
func estimateEvents(r io.Reader) (events int, err error) {
	const shortestEvent = int64(len(`{:f :a :type :ok :process 1}`))
	file, ok := r.(io.ReadSeeker)
	if !ok {
		return 0, nil
	}
	start, startErr := file.Seek(0, io.SeekCurrent)
	end, endErr := file.Seek(0, io.SeekEnd)
	if startErr != nil || endErr != nil { // a pipe
		return 0, nil
	}
	if _, err := file.Seek(start, io.SeekStart); err != nil {
		return 0, err
	}
	var count braces
	if end-start > maxFileGiB<<30 {
		_, err = file.Read(make([]byte, 1)) // a directory may claim any size
		return 0, cmp.Or(err, errFileTooLong)
	}
	if _, err := io.Copy(&count, io.LimitReader(file, end-start)); err != nil {
		return 0, err
	}
	_, err = file.Seek(start, io.SeekStart)
	return int(max(min(int64(count), (end-start)/shortestEvent, maxEvents), 0)), err
}

// braces counts the opening ones written to it.
type braces int64

func (n *braces) Write(p []byte) (int, error) {
	*n += braces(bytes.Count(p, []byte{'{'}))
	return len(p), nil
}

// lineCounter turns the byte offsets of a decoder that reads ahead into lines. It
// also keeps the decoder within the limits, since that asks for the line of each event.
type lineCounter struct {
	r      io.Reader
	read   int64   // bytes handed out
	ends   []int64 // offsets of line ends, of which the first passed are before the latest offset asked about
	passed int
	asked  int64 // that offset
	line   int   // and its line
	err    error // the reader's own failure, which a decoder might call bad syntax
}

func (c *lineCounter) Read(p []byte) (int, error) {
	switch {
	case c.read > maxFileGiB<<30:
		c.err = errFileTooLong
	case c.read-c.asked > maxEventMiB<<20+4*bufferSize:
		c.err = errEventTooLong
	}
	if c.err != nil {
		return 0, c.err
	}
	n, err := c.r.Read(p[:min(len(p), bufferSize)])
	if c.passed > 0 {
		c.ends, c.passed = slices.Delete(c.ends, 0, c.passed), 0
	}
	for line := range bytes.Lines(p[:n]) {
		c.read += int64(len(line))
		if line[len(line)-1] == '\n' {
			c.ends = append(c.ends, c.read-1)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		c.err = err
	}
	return n, err
}

// at returns the line of the byte at offset. Offsets must not go backwards.
func (c *lineCounter) at(offset int64) int {
	c.asked = offset
	for c.passed < len(c.ends) && c.ends[c.passed] < offset && c.err == nil {
		c.passed++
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
func (b *builder) finish() (_ *pairing, line int, err error) {
	if err := b.checkPromise(); err != nil {
		return nil, b.promise.line, err
	}
	if len(b.filled) > 0 {
		b.events, b.filled = slices.Concat(append(b.filled, b.events)...), nil
	}
	switch {
	case b.timed != 0 && b.untimed != 0:
		return nil, b.untimed, fmt.Errorf(`"time" is missing, though line %d has one; give it on every lock event or none`, b.timed)
	case b.untimed == 0:
		sortByTime(b.events)
	}
	p := &pairing{}
	if at, err := p.pair(b.events); err != nil {
		return nil, b.events[at].Line, err
	}
	for i := range b.events {
		e := &b.events[i]
		if e.modeOmitted && p.links[i].needsMode {
			return nil, e.Line, fmt.Errorf(`%s has a shared and an exclusive %s open; give this completion a "mode"`,
				who(e.Process), e.F)
		}
		e.modeOmitted = e.modeOmitted && e.Type == Invoke
	}
	return p, 0, nil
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
