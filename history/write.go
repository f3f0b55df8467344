package history

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// Version is the file format that Write writes, and the newest that can be read.
const Version = 1

// eventJSON is an event as a file has it, without its extra keys.
type eventJSON struct {
	Time time.Duration `json:"time"`
	// Process is a number if its name is one, as in Jepsen's histories.
	Process  any      `json:"process,omitempty"`
	Type     string   `json:"type"`
	F        Func     `json:"f,omitempty"`
	Lock     string   `json:"lock,omitempty"`
	Mode     string   `json:"mode,omitempty"`
	Permits  int      `json:"permits,omitempty"`
	Token    *int64   `json:"token,omitempty"`
	Session  string   `json:"session,omitempty"`
	Property Property `json:"property,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// Write writes events as JSON Lines, after a header with the version and their number.
// Package historyfile reads them back unchanged, but for Line.
func Write(w io.Writer, events []Event) error {
	var p pairing
	_, _ = p.pair(events) // events that do not pair are still worth saving
	out := bufio.NewWriter(w)
	_, _ = fmt.Fprintf(out, "{\"version\":%d,\"events\":%d}\n", Version, len(events)) // Flush returns the first error
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	for i := range events {
		err := encoder.Encode(newEventJSON(&events[i], p.links[i].needsMode))
		if err == nil && events[i].Extra != "" {
			err = addMembers(&line, events[i].Extra)
		}
		if err != nil {
			return fmt.Errorf("event %d: %w", i, err)
		}
		_, _ = line.WriteTo(out)
	}
	return out.Flush()
}

func newEventJSON(e *Event, needsMode bool) *eventJSON {
	j := &eventJSON{
		Time: e.Time, Type: e.Type.String(), F: e.F, Lock: e.Lock, Permits: e.Permits,
		Session: e.Session, Property: e.Property, Error: e.Error,
	}
	if isInteger(e.Process) {
		j.Process = json.Number(e.Process)
	} else if e.Process != "" {
		j.Process = e.Process
	}
	if e.Mode != Exclusive || needsMode || e.F.IsCall() && e.Type == Invoke && !e.ModeOmitted && e.Judged() {
		j.Mode = e.Mode.String()
	}
	if e.HasToken {
		j.Token = &e.Token
	}
	return j
}

// addMembers adds the members of a JSON object to the object that ends line.
func addMembers(line *bytes.Buffer, object string) error {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(object)) != nil || compact.Bytes()[0] != '{' {
		return fmt.Errorf("extra keys must be a JSON object, not %.40s", object)
	}
	if compact.Len() > len("{}") {
		line.Truncate(line.Len() - len("}\n"))
		fmt.Fprintf(line, ",%s\n", compact.Bytes()[1:])
	}
	return nil
}
