package historyfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// lineReader hands a decoder no more than one line at a time, so that the decoder's line is always known, and the lines between
// events can be read by other means. It also keeps the decoder within the limits.
type lineReader struct {
	r *bufio.Reader
	// piece is the current line, or a part of a long one, and used counts its bytes that have been handed out.
	piece []byte
	used  int
	line  int
	// startsLine is set if piece is the first of its line, and inLine if the line goes on after it.
	startsLine, inLine bool
	// read counts the bytes of all pieces, and eventStart is what it was when the current event began.
	read, eventStart int64
	err              error // io.EOF, or a failure that a decoder might call bad syntax
}

// peek returns what is left of the current piece, or else the next piece. It is empty only at the end, or after a failure.
func (l *lineReader) peek() []byte {
	if l.used < len(l.piece) || l.err != nil {
		return l.piece[l.used:]
	}
	l.piece, l.used = nil, 0
	switch {
	case l.read > maxFileGiB<<30:
		l.err = errFileTooLong
	case l.read-l.eventStart > maxEventMiB<<20+bufferSize:
		l.err = errEventTooLong
	default:
		l.piece, l.err = l.r.ReadSlice('\n')
		l.read += int64(len(l.piece))
		if l.startsLine = len(l.piece) > 0 && !l.inLine; l.startsLine {
			l.line++
		}
		if l.inLine = l.err == bufio.ErrBufferFull; l.inLine { //nolint:errorlint // ReadSlice returns this very value.
			l.err = nil
		}
	}
	return l.piece
}

func (l *lineReader) hasWholeLine() bool { return l.startsLine && !l.inLine }

func (l *lineReader) Read(p []byte) (int, error) {
	n := copy(p, l.peek())
	if l.used += n; n == 0 {
		return 0, l.err
	}
	return n, nil
}

// startEvent returns the line of an event whose first byte was the last to be read.
func (l *lineReader) startEvent() int {
	l.eventStart = l.read
	return l.line
}

// appendRest takes the rest of the line.
func (l *lineReader) appendRest(to []byte) ([]byte, error) {
	for l.startEvent(); ; {
		piece := l.peek()
		if bytes.IndexByte(piece, 0) >= 0 {
			return nil, errors.New("this line has a zero byte, so the file is damaged, compressed or not text")
		}
		to, l.used = append(to, piece...), len(l.piece)
		if !l.inLine || l.err != nil {
			return to, nil
		}
	}
}

// failure returns why the text could not be read to its end, or nil.
func (l *lineReader) failure() error {
	if errors.Is(l.err, io.EOF) {
		return nil
	}
	return l.err
}
