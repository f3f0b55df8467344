package recipes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/xslices"
)

// EscapeError says that a recipe has reached past its Client, to a goroutine, the real clock
// or shared memory, so that it can get no verdict.
type EscapeError struct {
	Recipe string
	// Symptom is what was seen as it ran, and is empty if its source gave it away.
	Symptom string
	Causes  []EscapeCause
}

// EscapeCause is a place in the recipe, what it does there, and what to do instead.
type EscapeCause struct {
	// File is empty when the place is not known.
	File string
	Line int
	Text string
}

func (c EscapeCause) String() string {
	if c.File == "" {
		return c.Text
	}
	return fmt.Sprintf("%s:%d: %s", c.File, c.Line, c.Text)
}

const shownCauses = 5

func (e *EscapeError) Error() string {
	lines := xslices.Map(e.Causes[:min(len(e.Causes), shownCauses)], EscapeCause.String)
	if e.Symptom != "" {
		lines = slices.Insert(lines, 0, e.Symptom)
	}
	if len(e.Causes) > shownCauses {
		lines = append(lines, fmt.Sprintf("and %d more", len(e.Causes)-shownCauses))
	}
	return e.Recipe + " escapes the engine: " + strings.Join(lines, "\n")
}
