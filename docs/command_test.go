package docs_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/yuin/goldmark/text"

	"github.com/zksim/zksim/cmd"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/zktest"

	// A cached result must not outlive a change to what the pages import.
	_ "github.com/zksim/zksim/recipes/zkconn"
	_ "github.com/zksim/zksim/sim/simtest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"zksim": func() { cmd.Main() }}) }

// command is a line for the shell, and what a page claims of it.
type command struct {
	text string
	code int
	// prints is a pattern for its output, and quote the place where the page has all of it.
	prints    string
	quote     *text.Segment
	parseOnly bool
}

var exitClaim = regexp.MustCompile(`exit (\d)(?:: ([a-z-]+))?`)

// claimed reads the exit code and the property from what is said beside a command.
func claimed(text, remark string) command {
	c := command{text: strings.TrimSpace(text)}
	if match := exitClaim.FindStringSubmatch(remark); match != nil {
		c.code = int(match[1][0] - '0')
		if slices.Contains(history.Properties(), history.Property(match[2])) {
			c.prints = "FAIL  " + match[2] + ":"
		}
	}
	return c
}

// commented reads a command whose remark is a comment.
func commented(line string) command {
	text, remark, _ := strings.Cut(line, " # ")
	return claimed(text, remark)
}

// oneEnsemble keeps real servers from starving each other.
var oneEnsemble sync.Mutex

// run checks all that is claimed of a command.
func (r *reader) run(t *testing.T, c command) {
	if c = c.adapt(); c.text == "" {
		t.Skip("needs the tag live")
	}
	if !c.parseOnly && needsZooKeeper.MatchString(c.text) {
		zktest.Need(t)
		oneEnsemble.Lock()
		defer oneEnsemble.Unlock()
	}
	t.Log(c.text)
	code, output := r.shell(t, c.text, !c.parseOnly && strings.HasPrefix(c.text, "zksim serve"))
	if code != c.code || !regexp.MustCompile(c.prints).MatchString(output) {
		t.Fatalf("exit code %d, want %d and %q\n%s", code, c.code, c.prints, output[max(0, len(output)-4000):])
	}
	if c.quote != nil {
		r.compare(t, *c.quote, r.quotable(output))
	}
}

// shell has no network for the go command. A line that serves is stopped once it has spoken.
func (r *reader) shell(t *testing.T, line string, serves bool) (code int, output string) {
	clone, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	if serves {
		line = "exec " + line
	}
	shell := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", line)
	shell.Dir = r.dir
	shell.Env = append(shell.Environ(), "CLONE="+clone, "GOBIN="+filepath.Join(r.dir, "bin"),
		"GOPROXY=off", "GOSUMDB=off", "GOWORK=", "GOFLAGS=-buildvcs=false", "RAPID_SEED=1")
	pipe, err := shell.StdoutPipe()
	if err == nil {
		shell.Stderr = shell.Stdout
		err = shell.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	// The exit code tells of any trouble here.
	lines := bufio.NewReader(pipe)
	first, _ := lines.ReadString('\n')
	if serves {
		_ = shell.Process.Signal(os.Interrupt)
	}
	rest, _ := io.ReadAll(lines)
	_ = shell.Wait()
	return shell.ProcessState.ExitCode(), first + string(rest)
}

// testStory is a story in the output of go test, whose other lines differ from run to run.
var testStory = regexp.MustCompile(`(?s)_test.go:\d+: (FAIL  .*? again: [^\n]*\n)`)

// quotable is an output as a page gives it.
func (r *reader) quotable(output string) string {
	if match := testStory.FindStringSubmatch(output); match != nil {
		output = strings.ReplaceAll(match[1], "\n        ", "\n")
	}
	return strings.ReplaceAll(output, r.dir, "/src/mylock")
}
