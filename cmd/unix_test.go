//go:build unix

package cmd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// start runs zksim in dir. wait gives its exit code, and all that it printed.
func start(t *testing.T, dir string, stdout *os.File, args ...string) (process *os.Process, wait func() (int, string)) {
	var output strings.Builder
	c := exec.CommandContext(t.Context(), "zksim", args...)
	if c.Dir, c.Stdout, c.Stderr = dir, &output, &output; stdout != nil {
		c.Stdout = stdout
	}
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	return c.Process, func() (int, string) {
		_ = c.Wait() // the code tells
		return c.ProcessState.ExitCode(), output.String()
	}
}

func TestASignalEndsAReadThatWouldWait(t *testing.T) {
	dir := t.TempDir()
	_, wait := start(t, dir, nil, "run", "tutorial", "--property", "exclusion", "--no-shrink", "--shard", "1/1", "--json")
	_, failed := wait()
	pipe := filepath.Join(dir, "pipe")
	if err := os.WriteFile(filepath.Join(dir, "failed.json"), []byte(failed), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo(pipe, 0o666); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		command string
		signal  os.Signal
		code    int
		want    string
	}{
		{"check pipe", os.Interrupt, 3, `\AINCONCLUSIVE  pipe: stopped before`},
		{"check pipe --json", syscall.SIGTERM, 3, `"verdict": "inconclusive"`},
		{"replay pipe", os.Interrupt, 3, `\AINCONCLUSIVE  pipe: stopped before the replay`},
		{"merge pipe", syscall.SIGTERM, 3, `\AINCONCLUSIVE  pipe: stopped while reading this, after 0 shards`},
		{"merge failed.json pipe", os.Interrupt, 1, `\AFAIL  exclusion`},
	} {
		process, wait := start(t, dir, nil, strings.Fields(tc.command)...)
		writer, err := os.OpenFile(pipe, os.O_WRONLY, 0) // returns once zksim has opened it
		if err != nil {
			t.Fatal(err)
		}
		_, _ = process.Signal(tc.signal), process.Signal(tc.signal) // as timeout(1) does
		if code, output := wait(); code != tc.code || !regexp.MustCompile(tc.want).MatchString(output) {
			t.Errorf("%s exits with %d, and prints %s", tc.command, code, output)
		}
		_ = writer.Close()
	}
}

func TestAFailureIsToldWhenStandardOutputIsClosed(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil || reader.Close() != nil {
		t.Fatal(err)
	}
	_, wait := start(t, t.TempDir(), writer, "run", "tutorial", "--property", "exclusion", "--no-shrink", "--json")
	if code, output := wait(); code != 1 || !strings.Contains(output, "the verdict was: FAIL  exclusion: ") {
		t.Errorf("it exits with %d, and prints %s", code, output)
	}
	_ = writer.Close()
}
