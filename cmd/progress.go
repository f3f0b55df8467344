package cmd

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is a line on standard error, if that is a terminal. One that cannot
// be drawn is no reason to stop, so its errors are dropped.
type progress struct{ *progressbar.ProgressBar }

// newProgress takes a total of -1 for work of unknown size.
func newProgress(total int64, unit string) progress {
	return progress{progressbar.NewOptions64(total,
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString(unit),
		progressbar.OptionSetSpinnerChangeInterval(0),
	)}
}

func (p progress) add(n int64) { _ = p.Add64(n) }

func (p progress) set(n int64, description string) {
	p.Describe(description)
	_ = p.Set64(n)
}

func (p progress) clear() {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		_ = p.Clear()
	}
}
