package cmd_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/zksim/zksim/internal/testkit/waittest"
)

// isRunning is false for a zombie, which a container may have nobody to reap.
func isRunning(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestNoProcessOutlivesATest(t *testing.T) {
	for _, tc := range []struct {
		name, script string
		signal       os.Signal
		code         int
	}{
		{"a pass", "say=hello", nil, 0},
		{"an error", "lock=error broken", nil, 2},
		{"the program's own end", "lock=exit", nil, 2},
		{"Ctrl-C", "lock=none", os.Interrupt, 3},
		{"Ctrl-C before the first line", "hello=starting", os.Interrupt, 3},
		{"SIGTERM", "lock=none", syscall.SIGTERM, 3},
		{"SIGKILL", "lock=none", syscall.SIGKILL, -1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			process, wait := start(t, dir, nil, "test", "--faults", "none", "--seeds", "1", "--", "fake", "pids=pids", "asked=asked", tc.script)
			noted := func(file string) []string {
				text, _ := os.ReadFile(filepath.Join(dir, file))
				return strings.Fields(string(text))
			}
			waittest.Until(t, "each copy has started its child", func() bool { return len(noted("pids")) == 2*runtime.GOMAXPROCS(0) })
			if tc.signal == syscall.SIGKILL {
				// zksim could be killed between starting a program and noting its id, and then only the end of the input would end it.
				waittest.Until(t, "each copy has had a command", func() bool { return len(noted("asked")) == runtime.GOMAXPROCS(0) })
			}
			if tc.signal != nil {
				if err := process.Signal(tc.signal); err != nil {
					t.Fatal(err)
				}
			}
			if code, output := wait(); code != tc.code {
				t.Errorf("it exits with %d, and prints %s", code, output)
			}
			for _, pid := range noted("pids") {
				waittest.Until(t, "process "+pid+" has ended", func() bool { return !isRunning(pid) })
			}
		})
	}
}
