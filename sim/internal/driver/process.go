// Package driver runs the user's code in other processes, and calls it through the line protocol of docs/protocol.md.
package driver

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/atexit"
	"github.com/zksim/zksim/internal/names"
)

// Error is a fault of the user's program as a whole, and not of one call.
type Error struct{ Text string }

func (e *Error) Error() string { return e.Text }

// helloLimit is how long a program may take to start. The drivers give up sooner, since they can say where the user's code is.
const helloLimit = 30 * time.Second

// verbs are those that a program's first line may list.
var verbs = []string{"lock", "unlock", "trylock", "held", "token", "start", "leader", "close", "where"}

// process is one running copy of a program.
type process struct {
	program *Program
	cmd     *exec.Cmd
	killer  *atexit.Job
	// offers are the verbs that its first line lists.
	offers []string
	hello  chan struct{}
	exited chan struct{}
	// dead ends, with an *Error as its cause, once the process is of no more use.
	dead context.Context
	die  context.CancelCauseFunc

	promptness promptness

	writing sync.Mutex
	input   io.WriteCloser

	mu      sync.Mutex
	lastTag int
	pending map[string]question
	// listeners get what each client prints, and tail is the last of all that the program has printed.
	listeners map[string]func(Remark)
	tail      []string
}

// question is a command that has yet to be answered.
type question struct {
	verb, client string
	since        time.Time
	answered     chan<- answer
}

type answer struct {
	value string
	err   error
}

func newProcess(program *Program) *process {
	p := &process{
		program: program, hello: make(chan struct{}), exited: make(chan struct{}),
		pending: map[string]question{}, listeners: map[string]func(Remark){},
	}
	p.dead, p.die = context.WithCancelCause(context.Background())
	return p
}

func start(ctx context.Context, program *Program) (*process, error) {
	p := newProcess(program)
	p.cmd = exec.Command(program.command[0], program.command[1:]...)
	p.cmd.WaitDelay = 200 * time.Millisecond
	var err error
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	p.cmd.Stdout, p.cmd.Stderr = &lineWriter{take: p.take}, &lineWriter{take: p.remember}
	if p.killer, err = atexit.StartGroup(p.cmd); err != nil {
		return nil, &Error{fmt.Sprintf("cannot start %s: %v", program.command[0], errors.Unwrap(err))}
	}
	go func() {
		_ = p.cmd.Wait() // the state says the same
		p.fail("the program has ended (%v)%s", p.cmd.ProcessState, p.during())
		close(p.exited)
	}()
	context.AfterFunc(p.dead, func() { _ = p.input.Close() }) // which frees a write to a program that has stopped reading
	select {
	case <-p.hello:
		return p, nil
	case <-time.After(helloLimit):
		p.fail(`the program has not printed the line "zksim 1 ..." after %v; does it flush its output?`, helloLimit)
	case <-p.dead.Done():
	case <-ctx.Done():
		p.die(ctx.Err())
	}
	p.stop()
	return nil, context.Cause(p.dead)
}

// calls are those of the user's code that are under way, the oldest first.
func (p *process) calls() []question {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := slices.SortedFunc(maps.Values(p.pending), func(a, b question) int { return a.since.Compare(b.since) })
	return slices.DeleteFunc(all, func(q question) bool { return q.verb == "ping" || q.verb == "where" })
}

// during names the calls that are under way.
func (p *process) during() string {
	calls := map[string]bool{}
	for _, q := range p.calls() {
		calls[p.program.method(q.verb)] = true
	}
	if len(calls) == 0 {
		return ""
	}
	return " during " + names.JoinWithAnd(slices.Sorted(maps.Keys(calls)))
}

// fail marks the process as dead, with an error that ends in the last of its output.
func (p *process) fail(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := p.program.Name + ": " + fmt.Sprintf(format, args...)
	if len(p.tail) > 0 {
		text += ". It last printed:\n  " + strings.Join(p.tail, "\n  ")
	}
	p.die(&Error{text})
}

func (p *process) stop() {
	p.die(os.ErrProcessDone)
	p.killer.Run()
	_ = p.cmd.Process.Kill() // it has already ended, unless there is no shell
	<-p.exited
}

var escapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n")

// take handles a line of the program's standard output. One that is not of the protocol is only its own output.
func (p *process) take(line string) {
	first, rest, _ := strings.Cut(line, " ")
	second, rest, _ := strings.Cut(rest, " ")
	rest = escapes.Replace(rest)
	p.mu.Lock()
	waiting := p.pending[first].answered
	isAnswer := waiting != nil && (second == "ok" || second == "error")
	if isAnswer {
		delete(p.pending, first)
	}
	p.mu.Unlock()
	switch {
	case isAnswer && second == "ok":
		waiting <- answer{value: rest}
	case isAnswer:
		remark := p.program.remark(rest)
		remark.Text = cmp.Or(remark.Text, "an error with no text") + p.program.hint(rest)
		waiting <- answer{err: remark}
	case first == "zksim" && p.offers == nil && second == "1":
		p.greet(strings.Fields(rest))
	case first == "zksim" && p.offers == nil && second != "" && strings.Trim(second, "0123456789") == "":
		p.fail("the program speaks version %q of the protocol, and this zksim version 1", second)
	case first == "0" && second == "error":
		p.die(&Error{p.program.Name + ": " + p.program.remark(rest).Error() + p.program.hint(rest)})
	case first == "log":
		remark := p.program.remark(rest)
		if p.remember(remark.Text); remark.isWorthTelling() {
			p.tell(second, remark)
		}
	case first == "thrown":
		remark := p.program.remark(rest)
		remark.Text, remark.Thrown = "has a thread die of "+remark.Text, true
		if p.remember(remark.Error()); remark.Place != "" || !remark.OfLibrary {
			p.tell(second, remark)
		}
	default:
		p.remember(line)
	}
}

// greet refuses a misspelt verb, since the check that needs it would otherwise be skipped.
func (p *process) greet(offers []string) {
	for _, verb := range offers {
		if !slices.Contains(verbs, verb) && verb != "new" && verb != "ping" {
			p.fail("its first line lists %.40q; the verbs are %s", verb, names.JoinWithAnd(verbs))
			return
		}
	}
	p.offers = append([]string{}, offers...)
	close(p.hello)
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
	if line = strings.TrimSpace(shorten(line, longest)); line != "" && !slices.Contains(p.tail, line) {
		p.tail = append(p.tail[max(len(p.tail)-kept+1, 0):], line)
	}
}

// send writes a command, and returns where its answer will arrive.
func (p *process) send(verb, client string, arguments ...string) <-chan answer {
	answered := make(chan answer, 1)
	p.mu.Lock()
	p.lastTag++
	tag := strconv.Itoa(p.lastTag)
	p.pending[tag] = question{verb, client, time.Now(), answered}
	p.mu.Unlock()

	p.writing.Lock()
	_, _ = io.WriteString(p.input, strings.TrimSpace(strings.Join(append([]string{tag, verb, client}, arguments...), " "))+"\n") // it fails only if the program has ended
	p.writing.Unlock()
	return answered
}

// await waits for an answer, or for the end of the process.
func (p *process) await(answered <-chan answer) (string, error) {
	select {
	case a := <-answered:
		return a.value, a.err
	case <-p.dead.Done():
		return "", context.Cause(p.dead)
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
