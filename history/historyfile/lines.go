package historyfile

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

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
