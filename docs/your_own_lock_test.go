package docs_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	// A cached result must not outlive a change to what the page uses.
	_ "github.com/zksim/zksim/cmd"
	_ "github.com/zksim/zksim/sim/simtest"
)

// newcomer works in a module outside the checkout, with no network.
type newcomer struct {
	*testing.T
	dir string
}

func (n newcomer) write(name, text string) {
	n.Helper()
	path := filepath.Join(n.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
		n.Fatal(err)
	}
}

// run checks a command's exit code, and its output against a pattern.
func (n newcomer) run(code int, pattern string, command ...string) {
	n.Helper()
	c := exec.CommandContext(n.Context(), command[0], command[1:]...)
	c.Dir = n.dir
	c.Env = append(c.Environ(), "GOPROXY=off", "GOWORK=", "GOFLAGS=-buildvcs=false", "RAPID_CHECKS=20", "RAPID_SEED=1")
	output, err := c.CombinedOutput()
	if c.ProcessState.ExitCode() != code || !regexp.MustCompile(pattern).Match(output) {
		n.Fatalf("%s: %v, want exit code %d and %q\n%s", command, err, code, pattern, output)
	}
}

// follow writes each Go block to the file that it names and runs each sh block, and returns the files.
func (n newcomer) follow(page string) map[string]string {
	text, err1 := os.ReadFile(page)
	clone, err2 := filepath.Abs("..")
	if err := errors.Join(err1, err2); err != nil {
		n.Fatal(err)
	}
	files := map[string]string{}
	for _, block := range regexp.MustCompile("(?ms)^```(go|sh)\n(.*?)^```").FindAllStringSubmatch(string(text), -1) {
		if block[1] == "go" {
			name := strings.Fields(block[2])[1]
			files[name] = block[2]
			n.write(name, block[2])
			continue
		}
		for line := range strings.Lines(block[2]) {
			command := strings.Fields(line)
			for i := range command {
				command[i] = strings.Replace(command[i], "../zksim", clone, 1)
			}
			n.run(0, "", command...)
		}
	}
	return files
}

// wrapper has its New in another package than the lock.
const wrapper = `package main

import (
	"example.com/mylock"
	"github.com/zksim/zksim/cmd"
	"github.com/zksim/zksim/recipes"
)

func main() {
	recipe := mylock.Recipe()
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) { return mylock.New(c, path) }
	cmd.Main(recipe)
}
`

func TestYourOwnLock(t *testing.T) {
	n := newcomer{t, t.TempDir()}
	lock := n.follow("your-own-lock.md")["lock.go"]

	n.write("lock.go", strings.Replace(lock, "l.retry(func() error { return l.c.Delete(l.node, -1) })", "l.c.Delete(l.node, -1)", 1))
	n.run(1, `\A--- FAIL: TestLock.*\n +lock_test.go:\d+: FAIL  orphan: `, "go", "test", ".")

	n.write("lock.go", strings.Replace(lock, "l.c.Sleep(", "time.Sleep(", 1))
	n.write("check/main.go", wrapper)
	n.run(0, "", "go", "build", "-o", "check.exe", "./check")
	n.run(2, `mylock escapes the engine: \S+lock.go:\d+: time.Sleep runs on the real clock; use Client.Sleep`,
		filepath.Join(n.dir, "check.exe"), "run", "mylock")
}
