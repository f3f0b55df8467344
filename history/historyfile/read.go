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
	maxSkipped  = 100_000_000
	maxEDNDepth = 100
)

var (
	errFileTooLong  = fmt.Errorf("a history may be at most %d GiB", maxFileGiB)
	errEventTooLong = fmt.Errorf("an event or a line may be at most %d MiB; is a quote or a bracket left open?", maxEventMiB)
)

var errCutOff = errors.New("the file is cut off: it ends inside this event")

var (
	// ednStart matches what EDN begins with and JSON does not: a comment, a tag, a list or a keyword key.
	ednStart = regexp.MustCompile(`^[\s,\x{feff}]*(\[[\s,]*)?([;#(]|\{[\s,]*[:;])`)
	// ednMap tells EDN from a log whose first line happens to begin so.
	ednMap = regexp.MustCompile(`\{[\s,]*[:;]|\A[\s,\x{feff}]*\(\s*\)`)
)

// Read parses one file, in whichever format r holds. It returns the events in time order.
// Errors have the form "name:LINE: cause".
func Read(name string, r io.Reader) ([]history.Event, error) {
	files := NewReader()
	if err := files.Add(name, r); err != nil {
		return nil, err
	}
	outline, err := files.b.finish()
	if err != nil {
		return nil, err
	}
	return outline.Events(), nil
}

// ReadOutline is [Read] for a history that is to be audited. Its outline also knows how the file was laid out.
func ReadOutline(name string, r io.Reader) (*history.Outline, error) {
	files := NewReader()
	if err := files.Add(name, r); err != nil {
		return nil, err
	}
	return files.Outline()
}

// Reader makes one history of several files, which may differ in format. It is of no use after an error.
type Reader struct{ b *builder }

// NewReader returns a reader with no files yet.
func NewReader() *Reader { return &Reader{newBuilder()} }

// Add reads one more file.
func (files *Reader) Add(name string, r io.Reader) error {
	room, err := estimateEvents(r)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	b, decode := files.b, decodeLog
	b.startFile(name, room)
	text := bufio.NewReaderSize(textfile.NewReader(bufio.NewReaderSize(r, bufferSize)), bufferSize) // it would read 4 kB at a time
	start, err := text.Peek(bufferSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", name, err)
	}
	if ednStart.Match(start) && ednMap.Match(start) {
		decode, b.isJepsen = decodeEDN, true
	}
	lines := &lineReader{r: text}
	line, err := decode(lines, b)
	switch failure := lines.failure(); {
	case errors.Is(failure, errEventTooLong):
		line, err = cmp.Or(line, lines.line), failure
	case failure != nil:
		return fmt.Errorf("%s: %w", name, failure)
	case err == nil:
		line, err = b.declared.line, b.checkDeclaredCount()
	}
	if err != nil {
		return b.errorAt(b.here(line), err)
	}
	return nil
}

// Outline is [ReadOutline] of all the files together. Call it once, after the last Add.
func (files *Reader) Outline() (*history.Outline, error) {
	b := files.b
	outline, err := b.finish()
	if err != nil {
		return nil, err
	}
	// Holds may conflict only because their locks are named under another key. A failure that is left when they are told apart is real.
	if keys := lockKeys(b.events); keys != nil && outline.Check().Violations != nil {
		nameLocks(b.events, keys)
		b.source.LockKeys = keys
		return b.outline()
	}
	return outline, nil
}

// estimateEvents counts the likely events in r if it is a file, and rewinds it. Allocating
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
	var count eventSigns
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

// eventSigns counts the opening braces written to it or, where there are none, the pairs that may give an event's f.
type eventSigns int64

func (n *eventSigns) Write(p []byte) (int, error) {
	signs := bytes.Count(p, []byte{'{'})
	if signs == 0 {
		signs = bytes.Count(p, []byte("f=")) + 1 // one may lie across two writes
	}
	*n += eventSigns(signs)
	return len(p), nil
}

// badSyntax words a decoder's error, found on one line in an event that starts on another.
func badSyntax(format string, err error, start, found int) error {
	if found > start {
		return fmt.Errorf("bad %s in the event that starts here, noticed on line %d: %w", format, found, err)
	}
	return fmt.Errorf("bad %s: %w", format, err)
}
