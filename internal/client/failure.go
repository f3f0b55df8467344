package client

import (
	"fmt"

	"github.com/zksim/zksim/internal/event"
)

// Failure is why a process cannot go on.
type Failure struct {
	// Spin is set for a thread that calls the engine for ever without blocking.
	Spin    bool
	Message string
	// Frames are the recipe's innermost calls, each with its file and line.
	Frames []string
}

// Event is the failure of client number id, as the stream tells it.
func (f *Failure) Event(id int) event.Event {
	e := event.Event{Kind: event.Panicked, Client: id, Text: f.Message, Details: f.Frames}
	if f.Spin {
		e.Kind = event.Spun
	}
	return e
}

// Panicked describes what the calling goroutine has just recovered. A thread may panic with the result.
func Panicked(value any) *Failure {
	if failure, described := value.(*Failure); described {
		return failure
	}
	if value == nil {
		return &Failure{Message: "ends its goroutine, as t.Fatal does", Frames: recipeFrames()}
	}
	return &Failure{Message: fmt.Sprintf("panics: %v", value), Frames: recipeFrames()}
}

// recipeFrames describes the stack of a thread that is panicking.
func recipeFrames() (lines []string) {
	for _, frame := range InRecipe(Stack()) {
		lines = append(lines, frame.String())
	}
	return lines
}

// Watchdog is told when control passes between the engine and recipe code.
type Watchdog interface {
	// Beat comes before a process is given an input, or is unwound.
	Beat()
	// Enter comes on each way into the engine.
	Enter()
	// Stray is told of a call from outside the client's threads, and does not return.
	Stray()
}

// StrayAdvice says how to avoid calling the Client from outside its threads.
const StrayAdvice = "start threads with Client.Go, use only the Client that New was given, and do not block in a Signal"

type noWatchdog struct{}

func (noWatchdog) Beat()  {}
func (noWatchdog) Enter() {}
func (noWatchdog) Stray() {
	panic("the Client was called from outside its threads; " + StrayAdvice)
}
