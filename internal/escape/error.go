// Package escape catches recipe code that reaches past its Client, to a bare
// goroutine, the real clock or memory that outlives a run. Left alone, such code
// hangs an engine or earns a verdict that means nothing.
//
// No one check sees every escape. A [Guard] reads the source, where there is
// any, and watches the code as it runs; and an engine that finds a run to be
// unrepeatable asks it for the likely cause.
package escape

import (
	"fmt"
	"strings"
)

// Error says that a recipe has escaped, so that it can get no verdict.
type Error struct {
	Recipe string
	// Symptom is what was seen as it ran, and is empty if its source gave it away.
	Symptom string
	Causes  []Cause
}

// Cause is a place in the recipe, what it does there, and what to do instead.
type Cause struct {
	// File is empty when the place is not known.
	File string
	Line int
	Text string
}

func (c Cause) String() string {
	if c.File == "" {
		return c.Text
	}
	return fmt.Sprintf("%s:%d: %s", c.File, c.Line, c.Text)
}

const shownCauses = 5

func (e *Error) Error() string {
	var lines []string
	if e.Symptom != "" {
		lines = append(lines, e.Symptom)
	}
	for _, cause := range e.Causes[:min(len(e.Causes), shownCauses)] {
		lines = append(lines, cause.String())
	}
	if len(e.Causes) > shownCauses {
		lines = append(lines, fmt.Sprintf("and %d more", len(e.Causes)-shownCauses))
	}
	return e.Recipe + " escapes the engine: " + strings.Join(lines, "\n")
}

// What to do instead.
const (
	useGo     = "start threads with Client.Go"
	useSignal = "use a recipes.Latch or another Signal, and wait with Client.Wait"
	useSleep  = "use Client.Sleep"
	useRand   = "use Client.Rand, Client.Jitter or Client.GUID"
	useLock   = "keep state in the Lock that New returns"
)
