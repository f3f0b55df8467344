package escape

import (
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
)

// blame returns text as a cause at the innermost frame, followed by its callers.
func blame(frames []client.Frame, text string) []recipes.EscapeCause {
	if len(frames) == 0 {
		return []recipes.EscapeCause{{Text: text}}
	}
	causes := []recipes.EscapeCause{{File: frames[0].File, Line: frames[0].Line, Text: text}}
	for _, f := range frames[1:] {
		causes = append(causes, recipes.EscapeCause{File: f.File, Line: f.Line, Text: "called from " + f.Name()})
	}
	return causes
}

// onEngineGoroutine reports whether the caller is a thread or a guarded goroutine. Go
// gives a goroutine no cheap identity, so this looks at the outermost function.
func onEngineGoroutine() bool {
	var counters [128]uintptr
	n := runtime.Callers(2, counters[:])
	if n == len(counters) {
		return true // the stack is too deep to see its root
	}
	root := client.Frame{Function: runtime.FuncForPC(counters[n-2] - 1).Name()} // the last is runtime.goexit
	return root.Function == "runtime.corostart" || root.Package() == thisPackage
}

var thisPackage = reflect.TypeFor[Guard]().PkgPath()

// goroutine is an entry of the runtime's dump.
type goroutine struct {
	id, parent, state string
	stack             []client.Frame
	// origin is the go statement that started it.
	origin client.Frame
}

var (
	dumpHeader = regexp.MustCompile(`^goroutine (\d+) [^[]*\[([^],]+)`)
	dumpParent = regexp.MustCompile(`(?m)^created by (\S+) in goroutine (\d+)\n\t(.+):(\d+)`)
	dumpFrame  = regexp.MustCompile(`(?m)^(\S+)\(.*\)\n\t(.+):(\d+)`)
)

// dump describes the calling goroutine, or all of them.
func dump(all bool) string {
	for size := 1 << 10; ; size *= 8 {
		buffer := make([]byte, size)
		if n := runtime.Stack(buffer, all); n < size {
			return string(buffer[:n])
		}
	}
}

func parseGoroutine(text string) (g goroutine) {
	if header := dumpHeader.FindStringSubmatch(text); header != nil {
		g.id, g.state = header[1], header[2]
	}
	if parent := dumpParent.FindStringSubmatch(text); parent != nil {
		g.parent, g.origin = parent[2], parseFrame(parent[1], parent[3], parent[4])
	}
	for _, frame := range dumpFrame.FindAllStringSubmatch(text, -1) {
		g.stack = append(g.stack, parseFrame(frame[1], frame[2], frame[3]))
	}
	return g
}

func parseFrame(function, file, line string) client.Frame {
	number, _ := strconv.Atoi(line) // the patterns allow only digits
	return client.Frame{Function: function, File: file, Line: number}
}

// findRecipe returns the goroutine state and the frames of the recipe code that a worker
// is running, itself or in one of its coroutines. The state is empty if it is running none.
func findRecipe(worker string) (state string, frames []client.Frame) {
	for text := range strings.SplitSeq(dump(true), "\n\n") {
		if header := dumpHeader.FindStringSubmatch(text); header == nil || strings.HasPrefix(header[2], "coroutine") {
			continue // most goroutines are parked coroutines, and parsing them all would take long
		}
		g := parseGoroutine(text)
		if g.id != worker && g.parent != worker {
			continue
		}
		if len(g.stack) > 0 && g.stack[0].Function == client.FrameOf(time.Sleep).Function {
			g.state = "sleep" // even if it has woken, and only waits for a processor
		}
		// Recipe code is only ever called by package client.
		for i, f := range slices.Backward(g.stack) {
			if f.InClient() {
				frames = client.InRecipe(g.stack[:i])
				if len(frames) > 0 {
					return g.state, frames
				}
				break
			}
		}
	}
	return "", nil
}
