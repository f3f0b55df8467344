package localzk

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/internal/atexit"
)

// guardScript runs a command until its input closes, and exits with the command's status.
const guardScript = `exec 4<&0
"$@" & command=$!
(read -r _ <&4; kill -KILL $command) & reader=$!
exec >/dev/null 2>&1
wait $command; status=$?
kill -KILL $reader
wait
exit $status`

// process is a command that cannot outlive this program.
type process struct {
	input  io.Closer
	log    logDigest
	exited chan struct{}
	// exit may be read once exited is closed.
	exit *os.ProcessState
}

// run starts a command in a subdirectory. It gets the lease, so that the removal cannot race with a dying server.
func run(d *atexit.Dir, subdirectory string, command []string) (p *process, err error) {
	p = &process{exited: make(chan struct{})}
	cmd := atexit.Shell(guardScript, command...)
	cmd.Dir, cmd.ExtraFiles = filepath.Join(d.Path, subdirectory), []*os.File{d.Lease}
	input, noInput := cmd.StdinPipe()
	output, noOutput := cmd.StdoutPipe()
	if err := errors.Join(noInput, noOutput); err != nil {
		return nil, err
	}
	p.input, cmd.Stderr = input, cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.log.read(output)
		_ = cmd.Wait() // the state says the same
		p.exit = cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	shut(p.input)
	<-p.exited
}

// shut closes something that may be closed already.
func shut(c io.Closer) { _ = c.Close() }

// logDigest keeps the useful lines of a Java program's output: the latest few, without repeats
// or stack frames.
type logDigest struct {
	mu    sync.Mutex
	lines []string
}

const digestLines = 12

// read takes in the output until it ends.
func (d *logDigest) read(output io.Reader) {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, math.MaxInt)
	for lines.Scan() {
		d.add(strings.TrimSpace(lines.Text()))
	}
}

func (d *logDigest) add(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	frame := strings.HasPrefix(line, "at ") || strings.HasPrefix(line, "... ")
	if line == "" || frame || slices.Contains(d.lines, line) {
		return
	}
	d.lines = append(d.lines[max(0, len(d.lines)-digestLines+1):], line)
}

// String gives each line indented, after a line break.
func (d *logDigest) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(append([]string{""}, d.lines...), "\n  ")
}
