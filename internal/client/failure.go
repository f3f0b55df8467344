package client

import (
	"fmt"
	"runtime"
	"strings"
)

// Failure is why a process cannot go on.
type Failure struct {
	// Spin is set for a thread that calls the engine for ever without blocking.
	Spin    bool
	Message string
	// Frames are the recipe's innermost calls, each with its file and line.
	Frames []string
}

const shownFrames = 5

// recipeFrames describes the stack of a thread that is panicking.
func recipeFrames() (lines []string) {
	var counters [64]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(2, counters[:])])
	for more := true; more && len(lines) < shownFrames; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !engineFunction(frame.Function) {
			name := frame.Function[strings.LastIndexByte(frame.Function, '/')+1:]
			lines = append(lines, fmt.Sprintf("in %s, %s:%d", name, frame.File, frame.Line))
		}
	}
	return lines
}

func engineFunction(name string) bool {
	return strings.HasPrefix(name, "runtime.") || strings.HasPrefix(name, "iter.") ||
		strings.HasPrefix(name, "internal/") || strings.Contains(name, "/zksim/internal/")
}
