package client

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// Module is the start of the name of every function of zksim's.
const Module = "github.com/zksim/zksim"

const shownFrames = 5

// Frame is one call on a stack.
type Frame struct {
	Function, File string
	Line           int
}

func (f Frame) String() string { return fmt.Sprintf("in %s, %s:%d", f.Name(), f.File, f.Line) }

// Name is the function with only the last part of its package's path.
func (f Frame) Name() string { return f.Function[strings.LastIndexByte(f.Function, '/')+1:] }

// Stack is the caller's, innermost first.
func Stack() (stack []Frame) {
	var counters [64]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(2, counters[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		stack = append(stack, Frame{frame.Function, frame.File, frame.Line})
	}
	return stack
}

var enginePrefixes = []string{
	"runtime.", "internal/", "iter.", "sync.", "sync/", "time.",
	Module + "/internal/", Module + "/sim.", Module + "/sim/internal/", Module + "/sim/simtest.", Module + "/recipes.",
}

// InRecipe cuts a stack down to the recipe's innermost calls.
func InRecipe(stack []Frame) []Frame {
	stack = slices.DeleteFunc(stack, func(f Frame) bool {
		return slices.ContainsFunc(enginePrefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
	})
	return stack[:min(len(stack), shownFrames)]
}
