package localzk

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Tidying up is left to small shell scripts that wait for a pipe to close, because the kernel
// closes this program's end however it exits. They run in sessions of their own, out of reach of
// the terminal's signals.
const (
	// cleanerScript removes a directory once its input closes.
	cleanerScript = `trap '' INT HUP TERM PIPE
read -r _
rm -rf -- "$1"`

	// guardScript runs a command until its input closes, and exits with the command's status.
	guardScript = `trap '' INT HUP TERM PIPE
exec 4<&0
"$@" & command=$!
(read -r _ <&4; kill -KILL $command) & reader=$!
exec >/dev/null 2>&1
wait $command; status=$?
kill -KILL $reader
wait
exit $status`
)

func shell(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "zksim-guard"}, args...)...)
	cmd.SysProcAttr = ownSession()
	return cmd
}

// workDir is a temporary directory that lasts while anything holds its lease.
type workDir struct {
	path    string
	cleaner *exec.Cmd
	// lease is the cleaner's input. Each process that writes in the directory inherits it, so
	// the removal cannot race with a dying server.
	lease *os.File
}

func newWorkDir() (*workDir, error) {
	path, err := filepath.Abs(filepath.Join(os.TempDir(), "zksim-zookeeper-"+rand.Text()))
	if err != nil {
		return nil, err
	}
	input, lease, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer shut(input)
	d := &workDir{path, shell(cleanerScript, path), lease}
	d.cleaner.Stdin = input
	// The cleaner comes first, so that the directory is never without one.
	if err := d.cleaner.Start(); err != nil {
		shut(lease)
		return nil, err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, errors.Join(err, d.remove())
	}
	return d, nil
}

// remove may be called once every process in the directory is dead.
func (d *workDir) remove() error {
	shut(d.lease)
	_ = d.cleaner.Wait() // if it failed, RemoveAll will say why
	return os.RemoveAll(d.path)
}

// process is a command that cannot outlive this program.
type process struct {
	input  io.Closer
	log    logDigest
	exited chan struct{}
	// exit may be read once exited is closed.
	exit *os.ProcessState
}

// run starts a command in a subdirectory.
func (d *workDir) run(subdirectory string, command []string) (p *process, err error) {
	p = &process{exited: make(chan struct{})}
	cmd := shell(guardScript, command...)
	cmd.Dir, cmd.ExtraFiles = filepath.Join(d.path, subdirectory), []*os.File{d.lease}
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
