package history

import (
	"fmt"
	"sync"
	"time"
)

// Span is a stretch in which a process waits for a lock, or believes that it holds it.
type Span struct {
	Process, Lock string
	Mode          Mode
	// Held is set for a hold, and not for a wait.
	Held bool
	// Begin, Stale and End are indexes of events. What never happens is at the history's length.
	Begin, Stale, End int
}

// Outline is the waits and holds of a history, worked out once for both judging and drawing.
type Outline struct {
	events    []Event
	p         pairing
	t         tracker
	malformed string // why the holds could not be worked out
	source    Source
}

// NewOutline keeps events. The outline is empty if they cannot be interpreted.
func NewOutline(events []Event) *Outline {
	o := &Outline{}
	o.build(events)
	return o
}

// Source is what only the reader of a history's files knows about it.
type Source struct {
	Files []string
	// ExtraKeys include the keys in any event's Extra.
	ExtraKeys []string
	// LockKeys are the extra keys from which the locks' names were guessed, if they were.
	LockKeys []string
	// Skipped counts the lines that are no events, and FirstSkipped says where the first is.
	Skipped      int
	FirstSkipped string
	// Retired counts the crashes that were added, for processes that Jepsen retired.
	Retired int
	// Joined is set if the events are from several logs, and Ties has the times that are in more than one of them.
	Joined bool
	Ties   map[time.Duration]bool
	// Zoned is set if every time is a date in a known zone.
	Zoned bool
}

// Locate names a line, with its file if there are several.
func (s *Source) Locate(file int32, line int) string {
	if len(s.Files) > 1 {
		return fmt.Sprintf("%s:%d", s.Files[file], line)
	}
	return fmt.Sprint("line ", line)
}

// OutlineOfFiles is [NewOutline] for the reader of files, which sets ModeOmitted on completions too.
// Events that do not make sense together give an error, and the index of the one at fault.
func OutlineOfFiles(events []Event, source Source) (o *Outline, at int, err error) {
	o = &Outline{events: events, source: source}
	if at, err := o.p.pair(events); err != nil {
		return nil, at, err
	}
	for i := range events {
		e := &events[i]
		if e.ModeOmitted && o.p.links[i].needsMode {
			return nil, i, fmt.Errorf(`%s has a shared and an exclusive %s open; give this completion a "mode"`, who(e.Process), e.F)
		}
		e.ModeOmitted = e.ModeOmitted && e.Type == Invoke
	}
	o.t.track(&o.p)
	return o, 0, nil
}

func (o *Outline) build(events []Event) {
	o.events, o.malformed = events, ""
	if at, err := o.p.pair(events); err != nil {
		o.p, o.malformed = pairing{}, fmt.Sprintf("event %d: %v", at, err)
	}
	o.t.track(&o.p)
}

// Events returns the history itself, and not a copy.
func (o *Outline) Events() []Event { return o.events }

// Source is zero unless the history was read from files.
func (o *Outline) Source() *Source { return &o.source }

// Spans lists the waits and then the holds that touch the events from first up to end, each in the order that they begin.
func (o *Outline) Spans(first, end int) (spans []Span) {
	t, length := &o.t, int32(len(o.t.events))
	add := func(at int32, mode Mode, held bool, begin, stale, last int32) {
		if int(begin) < end && int(last) >= first {
			spans = append(spans, Span{
				t.events[begin].Process, t.contenders[at].name, mode, held, int(begin), int(min(stale, length)), int(min(last, length)),
			})
		}
	}
	closers := make([]int32, length) // by invoke; zero for one that stays open
	for i := range length {
		switch e, l := &t.events[i], t.links[i]; {
		case e.F == Acquire && e.Type != Invoke && l.invoke != none:
			closers[l.invoke] = i
		case e.F == Crash && e.happened():
			for open := l.invoke; open != none; open = t.links[open].invoke {
				if closers[open] == 0 {
					closers[open] = i
				}
			}
		}
	}
	for i, closer := range closers {
		if e := &t.events[i]; e.F == Acquire && e.Type == Invoke {
			if closer == 0 {
				closer = never
			}
			add(t.links[i].contender, e.Mode, false, int32(i), never, closer)
		}
	}
	for i := range t.holds {
		h := &t.holds[i]
		add(h.contender, h.mode, true, h.begin, h.stale, h.end)
	}
	return spans
}

// A search checks thousands of short histories a second, so each reuses the memory of an earlier one.
var spareOutlines = sync.Pool{New: func() any { return &Outline{} }}

const shortHistory = 4096 // events

// zeroed is make([]T, n), in the memory of old if that is enough.
func zeroed[T any](old []T, n int) []T {
	if n > cap(old) {
		return make([]T, n)
	}
	clear(old[:n])
	return old[:n]
}

// emptied is make(map[K]V), in the memory of old if there is one.
func emptied[K comparable, V any](old map[K]V) map[K]V {
	if old == nil {
		return map[K]V{}
	}
	clear(old)
	return old
}
