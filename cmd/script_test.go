package cmd_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/zksim/zksim/cmd"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

func TestMain(m *testing.M) {
	mine := locks.Tutorial()
	mine.Name = "mine"
	lax := recipes.Recipe{Name: "lax", Profile: recipes.Go, Permits: 3}
	lax.New = func(recipes.Client, string) (recipes.Lock, error) { return admitsAll{}, nil }
	testscript.Main(m, map[string]func(){
		"zksim":       func() { cmd.Main() },
		"with-mine":   func() { cmd.Main(mine) },
		"with-ctrl-c": func() { cmd.Main(interrupting()) },
		"with-lax":    func() { cmd.Main(lax) },
		"fake":        fakeProgram,
		"with-twin":   func() { cmd.Main(locks.Fenced()) },
	})
}

type admitsAll struct{}

func (admitsAll) Acquire(recipes.Limit) error { return nil }
func (admitsAll) Release() error              { return nil }

// interrupting is a sound lock that presses Ctrl-C when it is first built, so that no test has to wait.
func interrupting() recipes.Recipe {
	press := sync.OnceValue(func() error {
		self, err := os.FindProcess(os.Getpid())
		if err != nil {
			return err
		}
		return self.Signal(os.Interrupt)
	})
	recipe := locks.Fenced()
	recipe.Name = "interrupting"
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) {
		if err := press(); err != nil {
			return nil, err
		}
		return locks.Fenced().New(c, path)
	}
	return recipe
}

// TestScripts runs testdata/*.txtar. They pin no seed, digest, count or story,
// since those change with any tuning of the simulator.
func TestScripts(t *testing.T) { runScripts(t, "testdata") }

func runScripts(t *testing.T, dir string, variables ...string) {
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
			return nil
		},
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   command("exits CODE PROGRAM ARG...", exits),
			"refused": command("refused REGEXP ARG...", refused),
			"has":     command("has KEY[=VALUE]...", has),
			"keep":    command("keep KEY VARIABLE", keep),
			"edit":    command("edit FROM TO REGEXP REPLACEMENT", edit),
			"without": command("without KEY FROM TO", without),
		},
	})
}

// command adapts run, which takes the arguments that usage shows and cannot be negated.
func command(usage string, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if wanted := strings.Count(usage, " "); negated || len(args) != wanted && !strings.HasSuffix(usage, "...") {
			ts.Fatalf("usage: %s", usage)
		}
		run(ts, args)
	}
}

// exits runs a program, and checks its exact exit code.
func exits(ts *testscript.TestScript, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// refused runs zksim, and checks for exit code 2, no output, and one message that starts as given.
func refused(ts *testscript.TestScript, args []string) {
	exits(ts, append([]string{"2", "zksim"}, args[1:]...))
	message := regexp.MustCompile(`^zksim: ` + args[0] + `.*\n$`)
	if ts.ReadFile("stdout") != "" || !message.MatchString(ts.ReadFile("stderr")) {
		ts.Fatalf("want only one line, on standard error, that matches %v", message)
	}
}

// printed finds a key, such as "shrunk.steps", in the one JSON object on standard output.
func printed(ts *testscript.TestScript, path string) string {
	value := json.RawMessage(ts.ReadFile("stdout"))
	for key := range strings.SplitSeq(path, ".") {
		if value = object(ts, value)[key]; value == nil {
			ts.Fatalf("the output has no %q", path)
		}
	}
	if text, err := strconv.Unquote(string(value)); err == nil {
		return text
	}
	return string(value)
}

func object(ts *testscript.TestScript, text []byte) (keys map[string]json.RawMessage) {
	ts.Check(json.Unmarshal(text, &keys))
	return keys
}

// has checks that the printed object has each key, with the value if one is given.
func has(ts *testscript.TestScript, args []string) {
	for _, arg := range args {
		key, want, valued := strings.Cut(arg, "=")
		if got := printed(ts, key); valued && got != want {
			ts.Fatalf("%s is %q, want %q", key, got, want)
		}
	}
}

// keep puts a value of the printed object in a variable.
func keep(ts *testscript.TestScript, args []string) { ts.Setenv(args[1], printed(ts, args[0])) }

// edit copies a file, replacing every match of a pattern that it must contain.
func edit(ts *testscript.TestScript, args []string) {
	text, pattern := ts.ReadFile(args[0]), regexp.MustCompile(args[2])
	if !pattern.MatchString(text) {
		ts.Fatalf("%s has no match for %v", args[0], pattern)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(pattern.ReplaceAllString(text, args[3])), 0o666))
}

// without copies a JSON object, less a key that it must have.
func without(ts *testscript.TestScript, args []string) {
	keys := object(ts, []byte(ts.ReadFile(args[1])))
	if keys[args[0]] == nil {
		ts.Fatalf("%s has no %q", args[1], args[0])
	}
	delete(keys, args[0])
	text, err := json.MarshalIndent(keys, "", "  ")
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), text, 0o666))
}
