package cmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/sim/foreign"
)

// pageLine says where a page is, if there is one. It starts a paragraph if it stands alone.
func pageLine(page string, alone bool) string {
	if page == "" {
		return ""
	}
	line := "  page:   " + prose.Printable(page) + "\n"
	if alone {
		return "\n" + line
	}
	return line
}

var lineBreak = regexp.MustCompile(`\n\s*`)

// warn prints one line, unless the error quotes a compiler or a program, whose lines have to stay as they are.
func (a *app) warn(err error) {
	lines := []string{lineBreak.ReplaceAllString(err.Error(), "; ")}
	if _, ofCode := errors.AsType[foreign.CodeError](err); ofCode {
		lines = strings.Split(strings.NewReplacer("\r", "", "\t", " ").Replace(err.Error()), "\n")
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", a.program, strings.Join(xslices.Map(lines, prose.Printable), "\n"))
}

// print writes the text or, under --json, the object.
func (a *app) print(text func() string, object func() (string, error)) (err error) {
	var output string
	if a.json {
		output, err = object()
	} else {
		output = text()
	}
	if err == nil {
		_, err = io.WriteString(os.Stdout, output)
	}
	if err == nil {
		return nil
	}
	if a.code == exitFail {
		err = fmt.Errorf("%w; the verdict was: FAIL  %s", err, a.failure)
	}
	return internalError{err}
}

func note(text string) { fmt.Fprintln(os.Stderr, "note:", prose.Printable(text)) }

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
