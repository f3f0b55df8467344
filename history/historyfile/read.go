// Package historyfile reads histories in JSON Lines, a JSON array or Jepsen's EDN.
package historyfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/textfile"
)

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
func Read(name string, r io.Reader) ([]history.Event, error) {
	outline, err := ReadOutline(name, r)
	if err != nil {
		return nil, err
	}
	return outline.Events(), nil
}

// ReadOutline is [Read] for a history that is to be judged. Its outline also knows how the file was laid out.
func ReadOutline(name string, r io.Reader) (outline *history.Outline, err error) {
	room, err := estimateEvents(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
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
		return nil, fmt.Errorf("%s: %w", name, lines.err)
	}
	if err == nil {
		outline, line, err = b.finish()
	}
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, line, err)
	}
	return outline, nil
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
