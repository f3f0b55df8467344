// Package driver runs the user's code in other processes, and calls it through the line protocol of docs/protocol.md.
package driver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/atexit"
)

// Error is a fault of the user's program as a whole, and not of one call.
type Error struct{ Text string }

func (e *Error) Error() string { return e.Text }

// helloLimit is how long a program may take to start.
const helloLimit = 30 * time.Second

// process is one running copy of a program.
type process struct {
	program *Program
	cmd     *exec.Cmd
	killer  *atexit.Job
	// offers are the verbs that its first line lists.
	offers []string
	hello  chan struct{}
	// dead ends, with an *Error as its cause, once the process is of no more use.
	dead context.Context
	die  context.CancelCauseFunc

	writing sync.Mutex
	input   io.Writer

	mu      sync.Mutex
	lastTag int
	pending map[string]chan<- answer
	// listeners get what each client prints, and tail is the last of all that the program has printed.
	listeners map[string]func(Remark)
	tail      []string
}

type answer struct {
	value string
	err   error
}

func start(ctx context.Context, program *Program) (*process, error) {
	p := &process{program: program, hello: make(chan struct{}), pending: map[string]chan<- answer{}, listeners: map[string]func(Remark){}}
	p.dead, p.die = context.WithCancelCause(context.Background())
	p.cmd = exec.Command(program.command[0], program.command[1:]...)
	p.cmd.SysProcAttr, p.cmd.WaitDelay = atexit.OwnSession(), 200*time.Millisecond
	var err error
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	p.cmd.Stdout, p.cmd.Stderr = &lineWriter{take: p.take}, &lineWriter{take: p.remember}
	if err := p.cmd.Start(); err != nil {
		return nil, &Error{fmt.Sprintf("cannot start %s: %v", program.command[0], errors.Unwrap(err))}
	}
	// The whole group goes, since the program may have children.
	if p.killer, err = atexit.Start(`kill -s KILL -- "-$1"`, strconv.Itoa(p.cmd.Process.Pid)); err != nil {
		return nil, errors.Join(err, p.cmd.Process.Kill(), p.cmd.Wait())
	}
	go func() {
		_ = p.cmd.Wait() // the state says the same
		p.fail("the program has ended (%v)", p.cmd.ProcessState)
	}()
	select {
	case <-p.hello:
		return p, nil
	case <-time.After(helloLimit):
		p.fail(`the program has not printed the line "zksim 1 ..." after %v`, helloLimit)
	case <-p.dead.Done():
	case <-ctx.Done():
		p.die(ctx.Err())
	}
	p.stop()
	return nil, context.Cause(p.dead)
}

// fail gives the process up, with the last of its output.
func (p *process) fail(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := p.program.Name + ": " + fmt.Sprintf(format, args...)
	if len(p.tail) > 0 {
		text += ". It last printed:\n" + strings.Join(p.tail, "\n")
	}
	p.die(&Error{text})
}

func (p *process) stop() {
	p.die(os.ErrProcessDone)
	p.killer.Run()
	_ = p.cmd.Process.Kill() // it has already ended, unless there is no shell
}

var escapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n")

// take handles a line of the program's standard output. One that is not of the protocol is only its own output.
func (p *process) take(line string) {
	first, rest, _ := strings.Cut(line, " ")
	second, rest, _ := strings.Cut(rest, " ")
	rest = escapes.Replace(rest)
	p.mu.Lock()
	waiting := p.pending[first]
	isAnswer := waiting != nil && (second == "ok" || second == "error")
	if isAnswer {
		delete(p.pending, first)
	}
	p.mu.Unlock()
	switch {
	case isAnswer && second == "ok":
		waiting <- answer{value: rest}
	case isAnswer:
		waiting <- answer{err: p.program.remark(rest)}
	case first == "zksim" && p.offers == nil && second == "1":
		p.offers = append([]string{}, strings.Fields(rest)...)
		close(p.hello)
	case first == "zksim" && p.offers == nil && strings.Trim(second, "0123456789") == "":
		p.fail("the program speaks version %q of the protocol, and this zksim version 1", second)
	case first == "0" && second == "error":
		p.die(&Error{p.program.Name + ": " + p.program.remark(rest).Error() + p.program.hint(rest)})
	case first == "log":
		remark := p.program.remark(rest)
		if p.remember(remark.Text); !remark.OfLibrary && strings.TrimSpace(remark.Text) != "" {
			p.tell(second, remark)
		}
	default:
		p.remember(line)
	}
}

func (p *process) tell(client string, remark Remark) {
	p.mu.Lock()
	listener := p.listeners[client]
	p.mu.Unlock()
	if listener != nil {
		listener(remark)
	}
}

func (p *process) remember(line string) {
	const kept, longest = 4, 300
	p.mu.Lock()
	defer p.mu.Unlock()
	if line = strings.TrimSpace(line[:min(len(line), longest)]); line != "" && !slices.Contains(p.tail, line) {
		p.tail = append(p.tail[max(len(p.tail)-kept+1, 0):], line)
	}
}

// ask sends a command and waits for its answer, or for the end of ctx or of the process.
func (p *process) ask(ctx context.Context, words ...string) (string, error) {
	answered := make(chan answer, 1)
	p.mu.Lock()
	p.lastTag++
	tag := strconv.Itoa(p.lastTag)
	p.pending[tag] = answered
	p.mu.Unlock()

	p.writing.Lock()
	_, _ = io.WriteString(p.input, tag+" "+strings.Join(words, " ")+"\n") // it fails only if the program has ended
	p.writing.Unlock()
	select {
	case a := <-answered:
		return a.value, a.err
	case <-p.dead.Done():
		return "", context.Cause(p.dead)
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// lineWriter passes on each whole line that is written to it. It cuts one that has no end in sight.
type lineWriter struct {
	take       func(string)
	unfinished []byte
}

func (w *lineWriter) Write(text []byte) (int, error) {
	const longest = 1 << 20
	w.unfinished = append(w.unfinished, text...)
	for {
		length, line, _ := bufio.ScanLines(w.unfinished, len(w.unfinished) > longest)
		if length == 0 {
			return len(text), nil
		}
		w.take(string(line))
		w.unfinished = w.unfinished[length:]
	}
}
