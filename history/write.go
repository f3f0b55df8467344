package history

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"github.com/goccy/go-json/jsontext"
)

// Write writes events as JSON Lines, after a header with the version and their number.
// [Read] gives them back unchanged, but for Line.
func Write(w io.Writer, events []Event) error {
	var p pairing
	_, _ = p.pair(events) // events that do not pair are still worth saving
	out := bufio.NewWriter(w)
	line := fmt.Appendf(nil, "{\"version\":%d,\"events\":%d}\n", version, len(events))
	_, _ = out.Write(line) // the first error sticks, and Flush returns it
	for i := range events {
		var err error
		if line, err = appendEvent(line[:0], &events[i], p.links[i].needsMode); err != nil {
			return fmt.Errorf("event %d: %w", i, err)
		}
		_, _ = out.Write(line)
	}
	return out.Flush()
}

func appendEvent(line []byte, e *Event, needsMode bool) ([]byte, error) {
	name := func(f field) {
		line = append(append(append(line, `,"`...), fieldNames[f]...), `":`...)
	}
	text := func(f field, value string) {
		if value != "" {
			name(f)
			line = appendString(line, value)
		}
	}
	integer := func(f field, value int64, present bool) {
		if present {
			name(f)
			line = strconv.AppendInt(line, value, 10)
		}
	}
	integer(fieldTime, int64(e.Time), true)
	line[0] = '{'
	if isInteger(e.Process) {
		name(fieldProcess)
		line = append(line, e.Process...)
	} else {
		text(fieldProcess, e.Process)
	}
	text(fieldType, e.Type.String())
	text(fieldF, string(e.F))
	text(fieldLock, e.Lock)
	if e.Mode != Exclusive || needsMode || e.F.isCall() && e.Type == Invoke && !e.modeOmitted && isJudged(e) {
		text(fieldMode, e.Mode.String())
	}
	integer(fieldPermits, int64(e.Permits), e.Permits != 0)
	integer(fieldToken, e.Token, e.HasToken)
	text(fieldSession, e.Session)
	text(fieldProperty, string(e.Property))
	text(fieldError, e.Error)
	if e.Extra != "" {
		object, err := compact(nil, []byte(e.Extra))
		if err != nil || object[0] != '{' {
			return nil, fmt.Errorf("extra keys must be a JSON object, not %.40s", e.Extra)
		}
		if members := object[1 : len(object)-1]; len(members) > 0 {
			line = append(append(line, ','), members...)
		}
	}
	return append(line, "}\n"...), nil
}

// appendString appends s as JSON. Bytes that are not UTF-8 become U+FFFD.
func appendString(to []byte, s string) []byte {
	to, _ = jsontext.AppendQuote(to, s)
	return to
}

// compact appends a JSON value without its white space, so that it fits on a line.
func compact(to, value []byte) ([]byte, error) {
	return jsontext.AppendFormat(to, value, jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}
