package history

import (
	"fmt"
	"time"
)

// Type says whether an event starts an operation or how it ends one.
type Type uint8

// The types.
const (
	Invoke Type = iota // the operation is called
	OK                 // it happened
	Failed             // it did not happen
	Info               // its outcome is unknown, or the event is a plain notice
)

var typeNames = []string{"invoke", "ok", "fail", "info"}

// String returns the type as files spell it.
func (t Type) String() string { return nameOf(typeNames, t) }

// Func names an operation. Values other than those below are carried along.
type Func string

// The operations that Check understands.
const (
	Acquire  Func = "acquire"
	Release  Func = "release"
	Lost     Func = "lost"      // the process is told that it no longer holds
	Crash    Func = "crash"     // the process is gone, with its holds and open operations
	Expire   Func = "expire"    // a session ends, and its holds become stale
	Violated Func = "violation" // the recorder saw a failure that other events cannot show
)

// IsCall reports whether f is written as an invoke and a completion.
func (f Func) IsCall() bool { return f == Acquire || f == Release }

// AffectsHolds reports whether f can start, end or invalidate a hold.
func (f Func) AffectsHolds() bool { return f.IsCall() || f == Lost || f == Crash || f == Expire }

// Mode says whom a hold keeps out.
type Mode uint8

// The modes.
const (
	Exclusive Mode = iota // a writer, or the holder of a mutex or of a semaphore's permit
	Shared                // a reader
)

var modeNames = []string{"exclusive", "shared"}

// String returns the mode as files spell it.
func (m Mode) String() string { return nameOf(modeNames, m) }

func (m Mode) other() Mode { return m ^ Shared }

func nameOf[E ~uint8](known []string, value E) string {
	if int(value) < len(known) {
		return known[value]
	}
	return fmt.Sprint(uint8(value))
}

// Event is one line of a history.
type Event struct {
	Time    time.Duration
	Process string
	F       Func
	// Lock may be empty when there is only one. A completion may leave it out, and
	// a Lost event without it covers every lock.
	Lock string
	// Session is the session of an acquire's OK, or the one that Expire ends.
	Session string
	// Property is what a Violated event found to fail.
	Property Property `json:",omitempty"`
	// Error says why an operation failed, or sums up a Violated event.
	Error string
	// Extra holds the keys that have no field here, as a JSON object, or is empty.
	Extra string
	// Permits is how many may hold at once, on an acquire's invoke. Zero means one.
	Permits int
	// Token is the fencing token of an acquire's OK, if HasToken is set.
	Token int64
	// Line is where the event starts in the file that it was read from, or zero.
	Line int
	// File is that file's index in [Source.Files].
	File int32
	Type Type
	// Mode counts on the invoke of an acquire or a release.
	Mode     Mode
	HasToken bool

	// ModeOmitted is set on the invoke of a release whose file gave no mode. Such a release
	// may end a shared hold, which one that says "exclusive" cannot.
	ModeOmitted bool
}

// happened reports whether a notice, such as Lost or Expire, takes effect.
func (e *Event) happened() bool { return e.Type == OK || e.Type == Info }

// Nemesis is the process that injects faults in a Jepsen history. Its events may have any f.
const Nemesis = "nemesis"

// Judged reports whether e can bear on a verdict.
func (e *Event) Judged() bool {
	return e.F == Violated || e.F == Expire || e.F.AffectsHolds() && e.Process != Nemesis
}
