package driver

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Remark is an exception of the user's code or a line that it has printed.
type Remark struct {
	Text string
	// Place is the file and line in the user's own code that is nearest to it, if that is known.
	Place string
	// OfLibrary is set if it comes from ZooKeeper's library, or from a stack with none of the user's code on it.
	OfLibrary bool
	// Thrown is set if Text already says what has happened.
	Thrown bool
}

func (r Remark) Error() string {
	if r.Place == "" {
		return r.Text
	}
	return r.Text + " (" + r.Place + ")"
}

// These are the first parts of the names of Java classes and Python modules.
var (
	// plumbing is code that only carries a call or a line of output.
	plumbing = []string{
		"zksim", "java", "javax", "jdk", "sun", "org.slf4j", "org.apache.log4j", "org.apache.logging", "ch.qos.logback", "com.google.common",
	}
	libraries = []string{"org.apache.zookeeper", "org.apache.curator", "io.netty", "kazoo"}
)

func isIn(module string, packages []string) bool {
	return slices.ContainsFunc(packages, func(p string) bool { return strings.HasPrefix(module+".", p+".") })
}

// remark reads a text and the stack that follows it, a line for each frame: "FILE:LINE MODULE", innermost first.
func (p *Program) remark(text string) Remark {
	lines := strings.Split(text, "\n")
	r, innermost := Remark{Text: shorten(lines[0], 500)}, true
	for _, frame := range lines[1:] {
		space := strings.LastIndex(frame, " ")
		if space < 0 {
			space = len(frame)
		}
		switch place, module := frame[:space], strings.TrimSpace(frame[space:]); {
		case isIn(module, plumbing):
		case isIn(module, libraries):
			r.OfLibrary, innermost = r.OfLibrary || innermost, false
		default:
			if r.Place = place; strings.Contains(place, ":") {
				file, line, _ := strings.Cut(place, ":")
				r.Place = cmp.Or(p.renamed[file], file) + ":" + line
			}
			return r
		}
	}
	r.OfLibrary = len(lines) > 1
	return r
}

// traceLine matches a blank line, or one of a printed stack trace other than that which names the exception.
var traceLine = regexp.MustCompile(`^\s*$|^\s+(at \S+ ?\(|\.\.\. \d+ |File ")|^    |^Traceback \(most recent call last\)`)

// isWorthTelling reports whether a printed line belongs in a story.
func (r Remark) isWorthTelling() bool { return !r.OfLibrary && !traceLine.MatchString(r.Text) }

func (r Remark) thrownBy(method string) Remark {
	return Remark{Text: method + " throws " + r.Text, Place: r.Place, Thrown: true}
}

// Sentence is the remark as a story tells it of a client.
func (r Remark) Sentence() string {
	if !r.Thrown {
		r.Text = "prints " + strconv.Quote(shorten(r.Text, 120))
	}
	return r.Error()
}

func shorten(text string, longest int) string {
	if len(text) > longest {
		text = text[:longest] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
