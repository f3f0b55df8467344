// Package trace is the one-line format that tests, the command line and reports share.
package trace

import (
	"fmt"
	"time"
)

// Line is one thing that happened.
type Line struct {
	Time time.Duration
	// Who is a node such as "c1" or "s2", a link such as "c1->s2", or Fault.
	Who  string
	Text string
}

// Fault is the Who of a line that tells of an injected fault.
const Fault = "!!"

// String shows the time to the microsecond, as messages need.
func (l Line) String() string { return l.Format(6, 7) }

// Format shows the time with that many decimals, and pads Who to width.
func (l Line) Format(decimals, width int) string {
	return fmt.Sprintf("%*.*fs  %-*s  %s", decimals+4, decimals, l.Time.Seconds(), width, l.Who, l.Text)
}
