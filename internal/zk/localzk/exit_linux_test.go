//go:build live

package localzk_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/localzk"
)

const childVariable = "LOCALZK_TEST_CHILD"

// child is a program that survives one Ctrl-C, and says how its servers are afterwards.
func child(t *testing.T) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	e := zktest.Ensemble(t, localzk.Config{Servers: 2})
	fmt.Println("serving")
	<-interrupts
	signal.Reset(os.Interrupt)
	time.Sleep(200 * time.Millisecond) // a server that got the signal too would be gone by then
	fmt.Println(e.Status(1).Mode, e.Status(2).Mode)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// processesWith counts the processes that have inherited a variable.
func processesWith(variable string) (n int) {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if environment, _ := os.ReadFile(file); bytes.Contains(environment, []byte(variable+"\x00")) {
			n++
		}
	}
	return n
}

func TestNothingOutlivesTheProgram(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		child(t)
		return
	}
	zktest.Need(t)
	for name, signals := range map[string][]syscall.Signal{
		"SIGKILL":       {syscall.SIGKILL},
		"Ctrl-C":        {syscall.SIGINT},
		"Ctrl-C, twice": {syscall.SIGINT, syscall.SIGINT},
	} {
		t.Run(name, func(t *testing.T) {
			tmp := filepath.Join(t.TempDir(), `it's a "$dir" \é`)
			check(t, os.Mkdir(tmp, 0o700))
			mark := childVariable + "=" + tmp
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNothingOutlivesTheProgram$")
			cmd.Env = append(os.Environ(), mark, "TMPDIR="+tmp)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // a terminal signals the whole group
			input, err := cmd.StdinPipe()
			check(t, err)
			output, err := cmd.StdoutPipe()
			check(t, err)
			check(t, cmd.Start())
			lines := bufio.NewScanner(output)
			expect := func(want string) {
				if lines.Scan(); lines.Text() != want {
					t.Fatalf("the child said %q, want %q", lines.Text(), want)
				}
			}
			files := func() int {
				entries, err := os.ReadDir(tmp)
				check(t, err)
				return len(entries)
			}

			expect("serving")
			if n := processesWith(mark); n < 3 || files() != 1 {
				t.Fatalf("found %d processes and %d files while it runs", n, files())
			}
			for i, s := range signals {
				check(t, syscall.Kill(-cmd.Process.Pid, s))
				if i == 0 && s == syscall.SIGINT {
					expect("following leading")
				}
			}
			if name == "Ctrl-C" {
				check(t, input.Close())
			}
			if err := cmd.Wait(); (err == nil) != (name == "Ctrl-C") {
				t.Errorf("the child ended with %v", err)
			}
			waittest.Until(t, "nothing is left", func() bool { return processesWith(mark) == 0 && files() == 0 })
		})
	}
}
