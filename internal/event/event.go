// Package event is the one stream through which a run tells what happens in it: what the workload does
// with a lock, what each client sends and hears, what the servers commit, and which faults strike.
// The judge, the recorder and the meter subscribe to it, and do not know what kind of client or server wrote it.
package event

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Kind says what has happened, and so which fields of an Event are set.
type Kind uint8

// What a thread of the workload does. Thread is set. The kinds up to Silent also have Acquire and Session.
const (
	Acquiring Kind = iota
	Acquired
	AcquireFailed // Err, TimedOut, Early, SaysLimit
	Releasing
	Released
	ReleaseFailed // Err, TimedOut
	Lost          // the lock's lost signal has fired; TimedOut
	Silent        // it has not fired, long after the client learnt that its session had ended
	AlwaysLost    // the thread gives up, since the lock was lost each time that it was acquired; Text
	Failed        // something other than an acquire or a release has failed; Text, Err, TimedOut
	Saw           // the client has listed who is online; Text
	Noted         // a line for the story; Text
	RoundsDone    // the thread waits for the faults to end
	Finished
	Accessed // an operation on the data that the lock guards; Text, and Err if it has damaged that data
)

// What reaches a client. Those from Replied to Expired have Conn.
const (
	Started      Kind = Accessed + 1 + iota
	Replied           // Call, and its Reply or else the Code with which it failed inside the client
	Notified          // Change, Late
	Connected         // Session, and its timeout in Duration
	Disconnected      //
	Expired           // the client is told that its session has ended
	TimerFired        // Timer; Acquire.ID if it is that acquire's limit; Text if the story should tell of it
	Quiet             // the client is told that the faults are over
)

// What a client does, apart from the workload.
const (
	Called         Kind = Quiet + 1 + iota // Call
	Sent                                   // the Call has been handed to the library. Only a steady run tells of this
	Blocked                                // a thread waits on the watch that Call set
	Unblocked                              // it has stopped waiting on it
	WatchesDropped                         // the client's library has forgotten all its watches
	StatRead                               // the lock has looked at the stat in the reply to Call
	Drew                                   // the client has taken a random number or read its clock; Value. Only in a Narrated stream
	Stalled                                // its next call is held up, as if its thread had lost the processor; Text
	Asking                                 // its lock is blocked in a call that the library holds back until it has a connection
	Unsent                                 // a call fails or waits inside its library; Text, Acquire.ID. Only in a Narrated stream
	Located                                // Text is the line of code that makes its call number Value. Only in a Narrated stream
	Disturbed                              // something that is no fault may explain the client's errors from now on
	Panicked                               // Text, and the stack in Details
	Spun                                   // a thread loops without blocking; Text, Details
	Crashed                                // the client is dead; Fault is nil if it died of its own panic or loop
	Idle                                   // at the end of the run, the client has no call or timer pending
	HandleDead                             // at the end of the run, its handle has expired and has not been replaced
)

// What happens to the ensemble, and to the run as a whole.
const (
	Served      Kind = HandleDead + 1 + iota // a Server has answered a read, or resumed a session; Call
	Committed                                // a write, in commit order; Call, Server, Changes
	Elected                                  // Server leads; Text
	SteppedDown                              // Server does not lead
	Struck                                   // Text, Fault, Servers. Client is 0 if any client may notice
	Healed                                   // Text
	Rewired                                  // a fault has just changed which machines can reach each other
	Remarked                                 // a line for the story that no thread wrote; Text
	Still                                    // no fault is in force, nothing is in flight, and no lock has a timer that could wake it
	RunStarted                               // Server leads
	RunEnded                                 // the clients have had all the time that they need
)

// Event is one thing that has happened.
type Event struct {
	Kind Kind
	Code znode.Code
	// TimedOut says that a timeout or a cancellation explains an error or a loss.
	TimedOut bool
	// Early says that an acquire has reported its limit as reached, and it was not.
	Early bool
	// SaysLimit says that an acquire has reported its limit as reached, rightly or not.
	SaysLimit bool
	// Late says that the library does not run an event's watchers until a later TimerFired.
	Late bool
	// FromStep marks a Struck that a replay repeats. Its Fault has only a kind.
	FromStep bool
	// Time counts from the start of the clients.
	Time time.Duration
	// Client counts from 1, and is 0 if the event is about no one client. Thread counts from 0.
	Client, Thread int
	Acquire        Acquire
	// Session is the one on which a hold rests. It is 0 if the client knew that session to have ended.
	Session znode.SessionID

	Call    *znode.Call
	Reply   *znode.Reply
	Change  znode.Event
	Changes []znode.Event
	// Conn numbers the client's connections, Timer numbers its timers, and Server is a myid.
	Conn, Timer, Server int

	Fault   *faults.Fault
	Servers []int

	Duration time.Duration
	Value    int64
	// Text may be left empty unless the stream is Narrated.
	Text, Err string
	Details   []string
}

// Acquire is one call of a lock's Acquire, and the hold that comes of it.
type Acquire struct {
	// ID counts the client's acquires, from 1. A release carries the ID of its acquire.
	ID    int
	Token int64
	Mode  history.Mode
	// Reentry is set for an acquire inside a hold.
	Reentry bool
	// HasToken and Losable say that the lock gives a fencing token, and a lost signal.
	HasToken, Losable bool
}

// Subscriber follows a stream. It must neither keep the pointer that it is given, nor emit an event itself.
type Subscriber interface{ Observe(*Event) }

// Clock tells the time since the clients started.
type Clock interface{ Now() time.Duration }

// Stream hands each event to its subscribers, in the order in which they subscribed. It is for one goroutine at a time.
type Stream struct {
	// Narrated says that somebody reads the events' texts, which are otherwise not worth formatting.
	Narrated bool

	clock       Clock
	subscribers []subscription
	// wanted has the kinds that anyone has subscribed to.
	wanted Kinds
	// current is the event that is being handed out. It lives here so that no event is allocated.
	current Event
}

type subscription struct {
	Subscriber
	kinds Kinds
}

// Kinds is a set of kinds.
type Kinds uint64

// KindsOf makes a set.
func KindsOf(kinds ...Kind) (set Kinds) {
	for _, kind := range kinds {
		set |= 1 << kind
	}
	return set
}

// IsInput reports whether events of this kind tell of something that reaches a client.
func (k Kind) IsInput() bool { return Started <= k && k <= Quiet }

// Has reports whether a kind is in the set.
func (set Kinds) Has(kind Kind) bool { return set>>(kind%64)&1 != 0 }

// OfWorkload are the kinds that a thread of the workload writes.
const OfWorkload Kinds = 1<<(Accessed+1) - 1

// Reset starts a stream that has no subscribers.
func (s *Stream) Reset(clock Clock, narrated bool) {
	s.Narrated, s.clock, s.subscribers, s.wanted = narrated, clock, s.subscribers[:0], 0
}

// Subscribe adds a subscriber to every kind of event.
func (s *Stream) Subscribe(subscriber Subscriber) { s.SubscribeTo(^Kinds(0), subscriber) }

// SubscribeTo adds a subscriber to some kinds.
func (s *Stream) SubscribeTo(kinds Kinds, subscriber Subscriber) {
	s.subscribers, s.wanted = append(s.subscribers, subscription{subscriber, kinds}), s.wanted|kinds
}

// Wants reports whether anyone has subscribed to a kind.
func (s *Stream) Wants(kind Kind) bool { return s.wanted.Has(kind) }

// Emit stamps an event with the time, and hands it out.
func (s *Stream) Emit(e Event) {
	s.current = e
	s.Publish()
}

// Begin and Publish are Emit for the commonest events. The caller fills the event in between them, which saves copying it.
func (s *Stream) Begin(kind Kind, client int) *Event {
	s.current = Event{}
	s.current.Kind, s.current.Client = kind, client
	return &s.current
}

// Publish hands out the event that Begin returned.
func (s *Stream) Publish() {
	s.current.Time = s.clock.Now()
	for i := range s.subscribers {
		if to := &s.subscribers[i]; to.kinds.Has(s.current.Kind) {
			to.Observe(&s.current)
		}
	}
}

// OfServer is the event of a call that a server has carried out: Committed for a write, and else Served.
func OfServer(call *znode.Call, server int, changes []znode.Event) Event {
	e := Event{Kind: Served, Client: call.Caller.Client, Call: call, Server: server, Changes: changes}
	if call.Op.IsWrite() {
		e.Kind = Committed
	}
	return e
}

var workloadTexts = [Accessed + 1]string{
	Acquiring: "calls acquire", Acquired: "holds the lock", AcquireFailed: "fails to acquire",
	Releasing: "calls release", Released: "has released", ReleaseFailed: "fails to release",
	Lost: "is told that the lock is lost", Silent: "is not told that the lock is lost",
	RoundsDone: "waits for the faults to end", Finished: "is done",
}

// Action says what a thread of the workload does, as the rest of a sentence that begins with its name.
func (e *Event) Action() string {
	if e.Kind == Saw {
		return "sees [" + e.Text + "] online"
	}
	return workloadTexts[e.Kind] + e.Text
}

// TraceLine is Action with all that a trace shows of it.
func (e *Event) TraceLine() string {
	text := e.Action()
	if e.Thread > 0 {
		text = fmt.Sprintf("thread %d %s", e.Thread+1, text)
	}
	if e.Acquire.Mode == history.Shared {
		text += " (shared)"
	}
	if e.Acquire.Reentry {
		text += " (re-entry)"
	}
	if e.Kind == Acquired && e.Acquire.HasToken {
		text += fmt.Sprintf(", token %d", e.Acquire.Token)
	}
	if e.Err != "" {
		text += ": " + e.Err
	}
	return text
}
