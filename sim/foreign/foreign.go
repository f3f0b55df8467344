// Package foreign tests a lock or an election that is written in another language. The user's code
// runs in processes of its own, in real time, against many simulated ensembles at once.
package foreign

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/internal/driver"
	"github.com/zksim/zksim/sim/internal/search"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

// Code is what is tested: a Java or Python file, or else a command that speaks the line protocol.
type Code struct {
	File string
	// ClassPath is for Java, and Python is the interpreter.
	ClassPath, Python string
	Command           []string
}

// Name is what reports and files call the code.
func (c Code) Name() string {
	name := c.File
	if name == "" {
		name = driver.NameOf(c.Command)
	}
	name = filepath.Base(name)
	return strings.ReplaceAll(strings.TrimSuffix(name, filepath.Ext(name)), ",", "-")
}

// fingerprint tells the shards of two files apart, since most files have the same name and no two runs in real time are alike.
// It leaves out white space, so that checkouts with different line endings agree.
func (c Code) fingerprint() (uint64, error) {
	if c.File == "" {
		return 0, nil
	}
	source, err := os.ReadFile(c.File)
	hash := fnv.New64a()
	hash.Write(bytes.Join(bytes.Fields(source), nil))
	return hash.Sum64(), err
}

// CodeError is a fault of the user's code that keeps it from being tested, as when it does not compile.
type CodeError struct{ error }

// Default is the scenario that code is tested with.
func Default(code Code) scenario.Scenario {
	s := scenario.Default(code.Name())
	s.Timing, s.Seeds, s.Duration, s.Workers = unmodified.RealTimeTiming, scenario.MaxSeed, 30*time.Second, 500
	return s
}

// Test is code that is running, and ready to be tested.
type Test struct {
	sim.Options
	// Shard, unless it is zero, is the part of the seeds to run.
	Shard scenario.Shard

	code        Code
	program     *driver.Program
	pool        *driver.Pool
	fingerprint uint64
}

// Start compiles and starts the code. The caller must call Close.
func Start(ctx context.Context, code Code) (t *Test, err error) {
	t = &Test{code: code}
	switch strings.ToLower(filepath.Ext(code.File)) {
	case ".java":
		t.program, err = driver.Java(ctx, code.File, code.ClassPath)
	case ".py":
		t.program, err = driver.Python(code.File, code.Python)
	default:
		if code.File != "" {
			return nil, CodeError{fmt.Errorf("%s: expected a .java or .py file; for another language, put its command after --", code.File)}
		}
		t.program = driver.Command(code.Command)
	}
	if err != nil {
		return nil, t.blame(err)
	}
	if t.fingerprint, err = code.fingerprint(); err == nil {
		t.pool, err = driver.Start(ctx, t.program)
	}
	if err != nil {
		return nil, errors.Join(t.blame(err), t.program.Close())
	}
	return t, nil
}

// Close ends the code's processes.
func (t *Test) Close() error {
	t.pool.Stop()
	return t.program.Close()
}

func (t *Test) blame(err error) error {
	if _, ofProgram := errors.AsType[*driver.Error](err); ofProgram {
		return CodeError{err}
	}
	if _, unusable := errors.AsType[*unmodified.Unusable](err); unusable {
		return CodeError{fmt.Errorf("%s: %w", t.program.Name, err)}
	}
	return err
}

// Search runs the scenario's seeds, many at once, and reports each distinct failure.
func (t *Test) Search(ctx context.Context, s scenario.Scenario) (*scenario.Result, error) {
	seeds := search.Search{Record: t.Record, Trace: t.Trace, Progress: t.Progress}
	if !t.KeepWhole {
		seeds.ShrinkBudget = 1
	}
	if t.Found != nil {
		seeds.Found = func(f scenario.Finding) { t.Found(&scenario.Result{Scenario: s}, f) }
	}
	result, err := t.unlessExited(t.check(s).OnLoopback(ctx, seeds))
	if result != nil && result.Part != nil {
		result.Part.Fingerprint = t.fingerprint
	}
	return result, err
}

// unlessExited drops a result if the code's process has ended, since whatever a run has shown may be due to that.
func (t *Test) unlessExited(result *scenario.Result, err error) (*scenario.Result, error) {
	if dead := t.pool.Err(); dead != nil {
		return nil, t.blame(dead)
	}
	return result, t.blame(err)
}

func (t *Test) check(s scenario.Scenario) *unmodified.Check {
	return &unmodified.Check{Scenario: s, Shard: t.Shard, Recipe: recipes.Recipe{Name: t.code.Name()}, Election: t.pool.IsElection(), Host: t.pool, Build: t.build}
}

func (t *Test) build(e unmodified.Endpoint) (unmodified.Built, error) {
	c := t.pool.NewClient(func(r driver.Remark) { e.Remark(r.Sentence()) })
	stop := context.AfterFunc(e.Run, c.Close) // the constructor may still be waiting when the run ends
	err := c.Make(e.Servers, e.SessionTimeout, e.Name)
	if !stop() {
		return unmodified.Built{}, e.Run.Err()
	}
	if err != nil {
		c.Close()
		return unmodified.Built{}, err
	}
	built := unmodified.Built{Close: c.Close, Where: c.Where}
	if t.pool.IsElection() {
		built.Candidate = c
	} else {
		built.Locker = locker{c}
	}
	return built, nil
}

// locker gives a client the Token of a Go lock, which cannot fail.
type locker struct{ *driver.Client }

func (l locker) Token() int64 {
	token, err := l.Client.Token()
	if err != nil {
		panic(&client.Failure{Message: "has token() throw " + err.Error()})
	}
	return token
}
