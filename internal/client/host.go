// Package client runs one client's threads. A Scheduler runs the workload for any kind of client, and a Process
// adds a ZooKeeper client library for recipes. Both are deterministic functions of their inputs and draws:
// they have no clock, socket or event loop, so the same code serves every engine.
package client

import (
	"time"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// Machine gives a Scheduler time and randomness. It is called from inside Feed, and must not feed the client in turn.
type Machine interface {
	// SetTimer asks for a TimerFired input.
	SetTimer(*Timer)
	// Draw returns a number in [0, n).
	Draw(kind DrawKind, n int64) int64
}

// Host is the Machine of a Process, which also carries its calls.
type Host interface {
	Machine
	// Send asks for a call to be made. Calls must reach the wire in this order.
	Send(*Call)
	// Open asks for a new session. The old one, if any, is left to expire.
	Open()
}

// Client is the code under test on one machine: a Process, or unmodified code that keeps its own connections.
type Client interface {
	// Connect waits until a lock can be built. Only the workload's threads call it.
	Connect() LibraryHandle
	// Expects and Feed are those of its Scheduler, for any further kinds of input that it takes.
	Expects(*Input) bool
	Feed(*Input)
	// Idle reports whether no call or timer is known to be pending.
	Idle() bool
	// Dead reports whether its current LibraryHandle is.
	Dead() bool
}

// LibraryHandle is one handle of a client library, as the workload needs it.
type LibraryHandle interface {
	NewLock(recipe *recipes.Recipe, path string) (recipes.Lock, error)
	// Dead reports whether the handle, and the locks that were built on it, have to be replaced.
	Dead() bool
	// Session is the latest that a server has accepted, and Timeout is that session's.
	Session() znode.SessionID
	Timeout() time.Duration
	// KnowsEnded reports whether the client has been told that a session is over, or has given it up.
	KnowsEnded(znode.SessionID) bool
}

// DrawKind is what a draw is for, so that an engine can weight or enumerate it.
type DrawKind uint8

// The kinds. Those from DrawLimit onwards are the workload's, and 0 is their plainest option.
const (
	DrawRandom DrawKind = iota
	DrawJitter
	DrawGUID
	DrawClock // not random: nanoseconds since 1970
	DrawThread
	DrawLimit
	DrawReentry
	DrawMode
	DrawKinds // how many there are
)

// InputKind is the kind of an Input.
type InputKind uint8

// The kinds, with the fields of Input that each uses.
const (
	Start        InputKind = iota
	Replied                // ID of the call; Reply, or else Err when no server answered
	Notified               // Event, Late
	Connected              // Session, Timeout
	Disconnected           //
	Expired                //
	TimerFired             // ID of the timer
	Quiet                  // the faults are over
)

// Event is the kind of event that tells of an input. The two lists are in the same order.
func (k InputKind) Event() event.Kind { return event.Started + event.Kind(k) }

// Input is one thing that happens to a process.
type Input struct {
	Kind InputKind
	Err  znode.Code
	// Late leaves an event's watchers to a Dispatch timer. It may be set if the process CanBeLate.
	Late    bool
	ID      int
	Reply   *znode.Reply
	Event   znode.Event
	Session znode.SessionID
	Timeout time.Duration
}

// CalendarStart is what a simulated client's clock reads when a run begins: early enough
// that every reading is exact as a JSON number.
const CalendarStart = 24 * time.Hour
