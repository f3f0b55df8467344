package history

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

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
	p, _, err := read(name, r)
	if err != nil {
		return nil, err
	}
	return p.events, nil
}

// ReadOutline is [Read] and then [NewOutline], without the work that they would both do.
func ReadOutline(name string, r io.Reader) (*Outline, error) {
	p, layout, err := read(name, r)
	if err != nil {
		return nil, err
	}
	o := &Outline{events: p.events, layout: layout}
	o.t.track(p)
	return o, nil
}

func read(name string, r io.Reader) (p *pairing, _ layout, err error) {
	room, err := estimateEvents(r)
	if err != nil {
		return nil, layout{}, fmt.Errorf("%s: %w", name, err)
	}
	lines := &lineCounter{r: textfile.NewReader(bufio.NewReaderSize(r, bufferSize)), line: 1} // it would read 4 kB at a time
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
		return nil, layout{}, fmt.Errorf("%s: %w", name, lines.err)
	}
	if err == nil {
		p, line, err = b.finish()
	}
	if err != nil {
		return nil, layout{}, fmt.Errorf("%s:%d: %w", name, line, err)
	}
	return p, b.layout, nil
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

// badSyntax words a decoder's error, found on one line in an event that starts on another.
func badSyntax(format string, err error, start, found int) error {
	if found > start {
		return fmt.Errorf("bad %s in the event that starts here, noticed on line %d: %w", format, found, err)
	}
	return fmt.Errorf("bad %s: %w", format, err)
}
