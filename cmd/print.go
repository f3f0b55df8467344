package cmd

import (
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/zksim/zksim/internal/prose"
)

var lineBreak = regexp.MustCompile(`\n\s*`)

func (a *app) warn(err error) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", a.program, prose.Printable(lineBreak.ReplaceAllString(err.Error(), "; ")))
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
		err = fmt.Errorf("%w; the verdict was: %s", err, failLine.FindString(text()))
	}
	return internalError{err}
}

var failLine = regexp.MustCompile(`(?m)^FAIL .*`)

func note(text string) { fmt.Fprintln(os.Stderr, "note:", prose.Printable(text)) }
