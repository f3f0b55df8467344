// Package client runs one client's recipe code. A Process is a deterministic
// function of its inputs and draws: it has no clock, socket or event loop, so
// the same code serves every engine.
package client

import (
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Host is the engine behind a Process. It is called from inside Feed, and must
// not feed the process in turn.
type Host interface {
	// Send asks for a call to be made. Calls must reach the wire in this order.
	Send(*Call)
	// Open asks for a new session. The old one, if any, is left to expire.
	Open()
	// SetTimer asks for a TimerFired input.
	SetTimer(*Timer)
	// Draw returns a number in [0, n).
	Draw(kind DrawKind, n int64) int64
}

// DrawKind is what a draw is for, so that an engine can weight or enumerate it.
type DrawKind uint8

// The kinds. For those from DrawLimit onwards, the workload's, 0 is the plain choice.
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
	Notified               // Event
	Connected              // Session, Timeout
	Disconnected           //
	Expired                //
	TimerFired             // ID of the timer
	Quiet                  // the faults are over
)

// Input is one thing that happens to a process.
type Input struct {
	Kind    InputKind
	Err     znode.Code
	ID      int
	Reply   *znode.Reply
	Event   znode.Event
	Session znode.SessionID
	Timeout time.Duration
}

// TimerKind says who chooses how long a timer runs.
type TimerKind uint8

// The kinds. For all but Exact, a zero Duration leaves the length to the engine.
const (
	Exact TimerKind = iota
	// Think is the gap before an acquire, and Work is the length of a hold.
	Think
	Work
	// Patience is an acquire's deadline or cancellation. It never fires once the
	// faults are over, since giving up would hide a hang.
	Patience
	// Backoff is the pause after an error.
	Backoff
	// Supervision is a client library's wait for a connection, which only an outage outlasts.
	Supervision
	// Grace is the time that a lock gets to fire its lost signal.
	Grace
	// Access takes no time. It comes before each operation on a workload's store.
	Access
)

// Timer is a pending TimerFired input.
type Timer struct {
	ID       int `state:"-"`
	Kind     TimerKind
	Duration time.Duration

	// Polled is set when a recipe asks, without waiting, whether the timer has fired.
	Polled bool `state:"-"`

	process *Process `state:"-"`
	fired   bool
	alarm   bool
	then    func() `state:"-"`
}

// Fired implements recipes.Timer.
func (t *Timer) Fired() bool {
	t.Polled = t.Polled || !t.fired
	return t.fired
}

// Over is Fired for the workload, whose look the recipe cannot depend on.
func (t *Timer) Over() bool { return t.fired }

// Stop implements recipes.Timer.
func (t *Timer) Stop() { t.process.takeTimer(t.ID) }

// CalendarStart is what a simulated client's clock reads when a run begins: early enough
// that every reading is exact as a JSON number.
const CalendarStart = 24 * time.Hour
