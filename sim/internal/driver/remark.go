package driver

import (
	"slices"
	"strconv"
	"strings"
)

// Remark is an exception of the user's code or a line that it has printed.
type Remark struct {
	Text string
	// Place is the file and line in the user's own code that is nearest to it, if that is known.
	Place string
	// OfLibrary is set if it was ZooKeeper's library that printed it.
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
		"__main__", "logging", "threading", "queue", "runpy", "traceback", "warnings", "importlib", "concurrent", "None",
	}
	libraries = []string{"org.apache.zookeeper", "org.apache.curator", "kazoo"}
)

func isIn(module string, packages []string) bool {
	return slices.ContainsFunc(packages, func(p string) bool { return strings.HasPrefix(module+".", p+".") })
}

// remark reads a text and the stack that follows it, a line for each frame: "FILE:LINE MODULE", innermost first.
func (p *Program) remark(text string) Remark {
	lines := strings.Split(text, "\n")
	r, innermost := Remark{Text: lines[0]}, true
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
			r.Place = p.places.Replace(place)
			return r
		}
	}
	return r
}

// Sentence is the remark as a story tells it of a client.
func (r Remark) Sentence() string {
	const longest = 120
	if exception, uncaught := strings.CutPrefix(r.Text, "uncaught "); uncaught {
		r.Text = "has a thread die of " + exception
	} else if !r.Thrown {
		r.Text = "prints " + strconv.Quote(strings.ToValidUTF8(r.Text[:min(len(r.Text), longest)], ""))
	}
	return r.Error()
}
