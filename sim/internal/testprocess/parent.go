package testprocess

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/atexit"
)

// Child is a process that has come to its check.
type Child struct {
	messages
	conn net.Conn
	cmd  *exec.Cmd
	dir  string
	// tidy kills whatever the child's test has started, and removes dir, even if this process is killed.
	tidy *atexit.Job
	// exited is closed once the process has ended.
	exited chan struct{}
}

// ErrNotReached says that a child's test has ended without making the check.
var ErrNotReached = errors.New("a second run of the test did not come to this check")

// Start runs the patched test until it comes to the check.
func Start(check Check) (_ *Child, err error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	c := &Child{exited: make(chan struct{})}
	if c.dir, err = os.MkdirTemp("", "zksim"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	listener, err := net.Listen("unix", socketIn(c.dir))
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }() // it may be closed already
	if err := c.run(binary, check); err != nil {
		return nil, err
	}
	go func() {
		<-c.exited
		_ = listener.Close()
	}()
	if c.conn, err = listener.Accept(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotReached, c.whyEnded())
	}
	c.messages = newMessages(c.conn)
	return c, nil
}

func (c *Child) run(binary string, check Check) error {
	task, err := json.Marshal(assignment{check, c.dir})
	if err != nil {
		return err
	}
	output, err := os.OpenFile(outputIn(c.dir), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }() // the child has its own copy
	cmd := exec.Command(binary, arguments(check, c.dir)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = StartDir, output, output
	// A lookup through the C library would get past the patch, and temporary files must not outlast a child that is killed.
	cmd.Env = append(slices.Clip(startEnv), variable+"="+string(task), "TMPDIR="+c.dir, "GODEBUG="+os.Getenv("GODEBUG")+",netdns=go")
	if c.tidy, err = atexit.StartGroup(cmd, c.dir); err != nil {
		return err
	}
	c.cmd = cmd
	go func() {
		_ = cmd.Wait() // the state says the same
		close(c.exited)
	}()
	return nil
}

// arguments are this process's own, and then those that make a child run one test, once, and write no files.
func arguments(check Check, dir string) []string {
	own := slices.Clone(os.Args[1 : len(os.Args)-flag.NArg()])
	own = slices.DeleteFunc(own, func(word string) bool { return word == "--" })
	own = append(own, "-test.run="+check.pattern(), "-test.count=1", "-test.v=true", "-test.timeout=0", "-test.shuffle=off", "-test.artifacts=false", "-test.paniconexit0=false")
	own = append(own, "-test.testlogfile="+inputsIn(dir))
	for _, name := range strings.Fields("cpu bench fuzz coverprofile gocoverdir cpuprofile memprofile blockprofile mutexprofile trace") {
		own = append(own, "-test."+name+"=")
	}
	return slices.Concat(own, []string{"--"}, flag.Args())
}

// Ask sends a message, and fills in the answer.
func (c *Child) Ask(message, answer any) error {
	err := c.encoder.Encode(message)
	if err == nil {
		err = c.decoder.Decode(answer)
	}
	if _, broken := errors.AsType[*net.OpError](err); broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return c.whyEnded()
	}
	return err
}

func (c *Child) whyEnded() error {
	<-c.exited
	return fmt.Errorf("the test's child process has ended (%v). It printed:\n%s", c.cmd.ProcessState, Excerpt(tailOf(outputIn(c.dir), 1<<20)))
}

var reportStart = regexp.MustCompile(`^(fatal error: |panic: |WARNING: DATA RACE)`)

// Excerpt has the start of the report of a crash or a race in a child's output, or else its last lines.
func Excerpt(output string) string {
	const mostLines = 50
	lines := strings.Split(strings.TrimSpace(output), "\n")
	start := slices.IndexFunc(lines, reportStart.MatchString)
	if start < 0 {
		start = max(len(lines)-mostLines, 0)
	}
	return strings.Join(lines[start:min(start+mostLines, len(lines))], "\n")
}

// Close ends the child, and removes its files.
func (c *Child) Close() {
	useInputs(inputsIn(c.dir))
	if c.tidy != nil {
		c.tidy.Run()
	}
	if c.cmd != nil {
		_ = c.cmd.Process.Kill() // it has ended already, unless there is no shell
		<-c.exited
	}
	if c.conn != nil {
		_ = c.conn.Close()
	}
	_ = os.RemoveAll(c.dir) // it is only a temporary folder
}
