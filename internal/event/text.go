package event

import (
	"fmt"

	"github.com/zksim/zksim/history"
)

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
