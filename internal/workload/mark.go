package workload

import (
	"fmt"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
)

// MarkKind is the kind of a Mark.
type MarkKind uint8

// The kinds.
const (
	Acquiring MarkKind = iota
	Acquired
	AcquireFailed
	Releasing
	Released
	ReleaseFailed
	// Lost says that the lock's lost signal has fired.
	Lost
	// Silent says that it has not, long after the client learnt that the session ended.
	Silent
	// Futile says that it had fired when each of FutileHolds holds began, though the faults were over.
	Futile
	// Failed says that something other than an acquire or a release returned an error.
	Failed
	// Saw gives a client's view of the registry, in Text. Noted has a Text for the story.
	Saw
	Noted
	// RoundsDone says that a thread is waiting for the faults to end, and Finished that it has ended.
	RoundsDone
	Finished
)

// Mark is something that a thread has done.
type Mark struct {
	Kind   MarkKind
	Thread int
	Mode   history.Mode
	// Reentry is set for an acquire or a release inside a hold.
	Reentry bool
	// Task numbers the acquire. A release carries the number of its acquire.
	Task int
	// Session is what the hold rests on; 0 if the client knew that to have ended.
	Session  znode.SessionID
	Token    int64
	HasToken bool
	// Losable says that the lock offers a lost signal.
	Losable bool
	// Err is the text of an error, and Limited says that a timeout or cancellation explains it.
	Err     string
	Limited bool
	Text    string
}

var markTexts = [...]string{
	Acquiring: "calls acquire", Acquired: "holds the lock", AcquireFailed: "fails to acquire",
	Releasing: "calls release", Released: "has released", ReleaseFailed: "fails to release",
	Lost: "is told that the lock is lost", Silent: "is not told that the lock is lost",
	Futile: "gives up on a lock that is always lost", Failed: "", Saw: "sees online: ", Noted: "",
	RoundsDone: "waits for the faults to end", Finished: "is done",
}

// String is the mark as a line of a trace.
func (m Mark) String() string {
	text := markTexts[m.Kind] + m.Text
	if m.Thread > 0 {
		text = fmt.Sprintf("thread %d %s", m.Thread+1, text)
	}
	if m.Mode == history.Shared {
		text += " (shared)"
	}
	if m.Reentry {
		text += " (re-entry)"
	}
	if m.Kind == Acquired && m.HasToken {
		text += fmt.Sprintf(", token %d", m.Token)
	}
	if m.Err != "" {
		text += ": " + m.Err
	}
	return text
}
