package libraries

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zksim/zksim/recipes"
)

// program is a running driver of one library. It reads commands and writes answers, one to a
// line, with tabs between the fields. Commands run concurrently, so each begins with a tag that
// its answer repeats. It exits when its input closes, which happens however the test binary ends.
//
//	ready NOTHING                          only Java, which has to compile itself first
//	open CLIENT SERVERS MILLIS RETRIES TRACK    answers once it has a session
//	close, session, sessions-lost CLIENT
//	lock LOCK CLIENT KIND PATH OPTION...
//	acquire LOCK MILLIS                    a negative limit is none
//	acquire-read LOCK                      only Java, for a write lock
//	cancel, release LOCK
//	outrun-watcher CLIENT PATH
//	keep-calling CLIENT PERIOD MILLIS      only Python
//	await-expiry SERVERS MILLIS PATH LIMIT only Java, with a bare client of ZooKeeper's
//	version NOTHING                        only Java: ZooKeeper 3.9.4 is 30904
//
// An answer is "ok" and a number, "error" and a message, "timeout" or "cancelled".
type program struct {
	input  io.WriteCloser
	exited chan struct{}
	// death may be read once exited is closed.
	death error

	serial atomic.Int64
	// pending has a channel for the answer to each command, by tag.
	pending sync.Map
}

type answer struct {
	number int64
	err    error
}

func launch(cmd *exec.Cmd) (*program, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	input, noInput := cmd.StdinPipe()
	output, noOutput := cmd.StdoutPipe()
	if err := errors.Join(noInput, noOutput); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &program{input: input, exited: make(chan struct{})}
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.deliver(lines.Text())
		}
		_ = cmd.Wait() // ProcessState says the same
		p.death = fmt.Errorf("%s has ended (%v)\n%s", cmd.Path, cmd.ProcessState, &complaints)
		close(p.exited)
	}()
	return p, nil
}

func (p *program) stop() {
	_ = p.input.Close() // it may have ended by itself
	<-p.exited
}

// newName returns a tag, or a name for a client or a lock.
func (p *program) newName() string { return strconv.FormatInt(p.serial.Add(1), 10) }

// ask sends a command, and waits for its answer. No field can hold a tab or
// a newline, since ZooKeeper allows neither in a path.
func (p *program) ask(fields ...string) (int64, error) {
	tag, answered := p.newName(), make(chan answer, 1)
	p.pending.Store(tag, answered)
	_, _ = io.WriteString(p.input, tag+"\t"+strings.Join(fields, "\t")+"\n") // it fails only if the program has ended
	select {
	case a := <-answered:
		return a.number, a.err
	case <-p.exited:
		return 0, p.death
	}
}

func (p *program) deliver(line string) {
	tag, rest, _ := strings.Cut(line, "\t")
	if answered, ok := p.pending.LoadAndDelete(tag); ok { // Java prints its own warnings here too
		answered.(chan answer) <- parseAnswer(rest)
	}
}

func parseAnswer(text string) (a answer) {
	switch outcome, detail, _ := strings.Cut(text, "\t"); outcome {
	case "ok":
		a.number, a.err = strconv.ParseInt(detail, 10, 64)
	case "timeout":
		a.err = recipes.ErrTimeout
	case "cancelled":
		a.err = recipes.ErrCancelled
	default:
		a.err = errors.New(detail)
	}
	return a
}
