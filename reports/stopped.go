package reports

import (
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
)

// Stopped is the verdict on work that was interrupted before it had covered anything.
type Stopped struct{ Subject, Reason string }

// Text is the verdict as the terminal shows it.
func (s Stopped) Text() string {
	var p terminalText
	p.line("INCONCLUSIVE  %s: %s", s.Subject, s.Reason)
	return p.String()
}

// JSON is the verdict as one object.
func (s Stopped) JSON() (string, error) {
	return prose.JSON(verdictJSON{Verdict: history.Inconclusive, Reason: s.Reason})
}
