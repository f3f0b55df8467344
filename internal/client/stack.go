package client

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/recipes"
)

// Frame is one call on a stack.
type Frame struct {
	Function, File string
	Line           int
}

// FrameOf returns the name of a function, and the place where it begins.
func FrameOf(function any) Frame {
	f := runtime.FuncForPC(reflect.ValueOf(function).Pointer())
	file, line := f.FileLine(f.Entry())
	return Frame{f.Name(), file, line}
}

func (f Frame) String() string { return fmt.Sprintf("in %s, %s:%d", f.Name(), f.File, f.Line) }

// Name is the function with only the last part of its package's path.
func (f Frame) Name() string { return path.Base(f.Function) }

// Package is the import path of the function's package.
func (f Frame) Package() string {
	dir, name := path.Split(f.Function)
	name, _, _ = strings.Cut(name, ".")
	return dir + name
}

// These come from types, so that they stay right when a package moves or the module is renamed.
var (
	clientPackage  = reflect.TypeFor[Frame]().PkgPath()
	recipesPackage = reflect.TypeFor[recipes.Limit]().PkgPath()
	modulePrefix   = path.Dir(recipesPackage) + "/"
)

// IsEngine reports whether a package is one of zksim's internal ones, which by Go's own rule no user's recipe can import.
func IsEngine(pkg string) bool {
	return strings.HasPrefix(pkg, modulePrefix) && strings.Contains(pkg[len(modulePrefix)-1:], "/internal/") && !strings.HasPrefix(pkg, recipesPackage)
}

// InClient reports whether the frame is in this package, through which all recipe code is called.
func (f Frame) InClient() bool { return f.Package() == clientPackage }

// inRuntime reports whether the frame is in the parts of the standard library that run and block goroutines.
func (f Frame) inRuntime() bool {
	root, _, _ := strings.Cut(f.Package(), "/")
	return slices.Contains([]string{"runtime", "internal", "iter", "sync", "time", "testing"}, root)
}

// Stack returns the caller's stack, innermost call first.
func Stack() []Frame {
	var counters [64]uintptr
	return FramesAt(counters[:runtime.Callers(2, counters[:])])
}

// FramesAt looks up the result of runtime.Callers.
func FramesAt(counters []uintptr) (stack []Frame) {
	frames := runtime.CallersFrames(counters)
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		stack = append(stack, Frame{frame.Function, frame.File, frame.Line})
	}
	return stack
}

// InRecipe cuts a stack down to the recipe's few innermost calls.
func InRecipe(stack []Frame) (frames []Frame) {
	const shown = 5
	for _, f := range stack {
		engine := IsEngine(f.Package())
		// A recipe's calls can have this package's between them, as in Retry. Any other part of the engine is its caller.
		if len(frames) == shown || len(frames) > 0 && engine && !f.InClient() {
			break
		}
		if !engine && !f.inRuntime() && f.Package() != recipesPackage {
			frames = append(frames, f)
		}
	}
	return frames
}

// CallAcquire is how a workload must call Acquire, so that [FindCheckpoint] can recognize the call on the stack.
func CallAcquire(lock recipes.Lock, limit recipes.Limit) error { return lock.Acquire(limit) }

// CallRelease is the same for Release.
func CallRelease(lock recipes.Lock) error { return lock.Release() }

// CheckpointKind says in what kind of function a recipe has called Checkpoint.
type CheckpointKind uint8

// The kinds. A checkpoint InHelper cannot be used, since the helper's callers have local variables that it does not name.
const (
	InHelper     CheckpointKind = iota
	InLockMethod                // directly in Acquire or Release
	InThreadBody                // directly in a function given to Go
)

// FindCheckpoint looks up the stack for the recipe's call of Checkpoint, and returns its program counter and its kind.
func FindCheckpoint() (place uintptr, kind CheckpointKind) {
	var top stackTop
	runtime.Callers(2, top[:])
	known, ok := checkpointSites.Load(top)
	if !ok {
		known, _ = checkpointSites.LoadOrStore(top, siteOf(top))
	}
	site := known.(checkpointSite)
	return site.place, site.kind
}

// stackTop has room for the calls from the engine's hook up to the recipe's caller.
type stackTop [6]uintptr

type checkpointSite struct {
	place uintptr
	kind  CheckpointKind
}

// checkpointSites has the checkpointSite of each stackTop, since looking up the functions' names is slow.
var checkpointSites sync.Map

func siteOf(top stackTop) checkpointSite {
	frames := runtime.CallersFrames(top[:])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if frame.Function == checkpointFunction {
			site, _ := frames.Next()
			caller, _ := frames.Next()
			return checkpointSite{site.PC, kindByCaller[caller.Function]}
		}
	}
	return checkpointSite{}
}

var (
	checkpointFunction = FrameOf((*Handle).Checkpoint).Function
	kindByCaller       = map[string]CheckpointKind{
		FrameOf(CallAcquire).Function:   InLockMethod,
		FrameOf(CallRelease).Function:   InLockMethod,
		FrameOf((*thread).run).Function: InThreadBody,
	}
)
