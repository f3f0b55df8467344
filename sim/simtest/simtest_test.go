package simtest_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/simtest"
)

// fakeTB keeps a failure to itself.
type fakeTB struct {
	testing.TB
	errors string
}

func (f *fakeTB) Logf(string, ...any)               {}
func (f *fakeTB) Errorf(format string, args ...any) { f.errors += fmt.Sprintf(format, args...) }
func (f *fakeTB) Fatalf(format string, args ...any) { f.Errorf(format, args...); f.FailNow() }
func (f *fakeTB) FailNow()                          { runtime.Goexit() }
func (f *fakeTB) Failed() bool                      { return f.errors != "" }

// check returns what Check reports, which is empty for a pass.
func check(t *testing.T, recipe recipes.Recipe, opts ...simtest.Option) string {
	return reportOf(t, func(fake testing.TB) { simtest.Check(fake, recipe, opts...) })
}

func reportOf(t *testing.T, body func(testing.TB)) string {
	fake := &fakeTB{TB: t}
	var test sync.WaitGroup
	test.Go(func() { body(fake) })
	test.Wait()
	return fake.errors
}

func setFlag(t *testing.T, name, value string) {
	old := flag.Lookup(name).Value.String()
	if err := flag.Set(name, value); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = flag.Set(name, old) })
}

// isolate keeps failure files out of the tree, and fixes rapid's cases, under -short too.
func isolate(t *testing.T, checks int) {
	t.Chdir(t.TempDir())
	setFlag(t, "test.short", "false")
	setFlag(t, "rapid.seed", "1")
	setFlag(t, "rapid.checks", fmt.Sprint(checks))
}

func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in:\n%s", pattern, text)
	}
	return match[len(match)-1]
}

func TestCorrectLockPasses(t *testing.T) {
	isolate(t, 10)
	simtest.Check(t, locks.Fenced())
}

func TestARaceThatClaimsToBeFairDoesNotPass(t *testing.T) {
	isolate(t, 5)
	recipe := locks.SingleNode()
	recipe.Fair = true
	find(t, `\AFAIL  fairness: `, check(t, recipe, simtest.Faults(faults.None), simtest.First()))
}

func TestFindsCuratorsDoubleHold(t *testing.T) {
	isolate(t, 100)
	report := check(t, locks.CuratorMutex(), simtest.Property(history.Exclusion), simtest.First())
	find(t, `\AFAIL  exclusion: \S+ and \S+ both hold /locks .* shrunk to`, report)
	find(t, `holds the lock, while \S+ still does`, report)

	text, err := os.ReadFile(find(t, `saved:  (\S+)`, report))
	if err != nil {
		t.Fatal(err)
	}
	saved, err := scenariofile.ReadCounterexample("saved", strings.NewReader(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	replay, err := sim.NewReplay(saved, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	if result, err := replay.Run(); err != nil || result.Verdict != history.Fail {
		t.Errorf("the saved counterexample gives %+v, %v", result, err)
	}
}

func TestFailureFileAndSeedReproduce(t *testing.T) {
	short.Skip(t)
	isolate(t, 100)
	first := check(t, locks.Tutorial(), simtest.First())
	story, _, _ := strings.Cut(first, "[rapid]")
	file, seed := find(t, `-rapid.failfile="(.+?)"`, first), find(t, `-rapid.seed=(\d+)`, first)
	find(t, `\AFAIL  `, story)

	setFlag(t, "rapid.checks", "0")
	if again := check(t, locks.Tutorial(), simtest.First()); !strings.HasPrefix(again, story) || !strings.Contains(again, filepath.Base(file)) {
		t.Errorf("the failure file gives\n%s\nnot\n%s", again, first)
	}
	// The one case that is left cannot make every named fault strike, and the lock is not to blame for that.
	oneRun := simtest.Edit(func(s *scenario.Scenario) { s.Seeds = 1 })
	if fixed := check(t, locks.Fenced(), oneRun, simtest.Clients(2), simtest.Rounds(1), simtest.Faults(faults.Expire, faults.Kinds()[1:10]...)); fixed != "" {
		t.Errorf("the failure file fails a correct lock:\n%s", fixed)
	}

	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	setFlag(t, "rapid.checks", "1")
	setFlag(t, "rapid.seed", seed)
	if again := check(t, locks.Tutorial(), simtest.First()); !strings.HasPrefix(again, story) {
		t.Errorf("the seed gives\n%s\nnot\n%s", again, first)
	}
}

func TestNoCasesIsNoExcuse(t *testing.T) {
	isolate(t, 0)
	find(t, `\AFAIL  `, check(t, locks.Tutorial(), simtest.First()))
}

func TestInconclusiveFails(t *testing.T) {
	short.Skip(t)
	isolate(t, 2)
	never := faults.Fault{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Hold, Nth: 99}}
	report := check(t, locks.Fenced(), simtest.Servers(1), simtest.Clients(2), simtest.Rounds(1), simtest.Plan(never))
	find(t, `\AINCONCLUSIVE  fenced: .*never struck`, report)
}

func TestASemaphoreThatIsNeverFullIsNoPass(t *testing.T) {
	short.Skip(t)
	isolate(t, 2)
	mutex := locks.SingleNode()
	mutex.Permits = 2
	find(t, `\AFAIL  progress: .* has room for it`, check(t, mutex, noFaults, simtest.First()))

	// A waiter that polls is never seen to sleep.
	mutex.New = func(c recipes.Client, path string) (recipes.Lock, error) { return poller{c, path}, nil }
	report := check(t, mutex, simtest.Servers(1), simtest.Rounds(1), noFaults)
	find(t, `\AINCONCLUSIVE  single-node: 2 clients never held together`, report)
}

// poller is a mutex that is right as long as there are no faults.
type poller struct {
	c    recipes.Client
	path string
}

func (p poller) Release() error { return p.c.Delete(p.path, -1) }

func (p poller) Acquire(limit recipes.Limit) error {
	for ; limit.Err() == nil; p.c.Sleep(time.Second) {
		if _, err := p.c.Create(p.path, nil, zk.FlagEphemeral); !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
	}
	return limit.Err()
}

func TestRecipesShareAPath(t *testing.T) {
	short.Skip(t)
	isolate(t, 100)
	report := check(t, locks.Fenced(), simtest.Beside(locks.SingleNode()), simtest.Property(history.Exclusion), simtest.First())
	find(t, `\AFAIL  exclusion: .* fenced,single-node,`, report)
}

func TestEscapeFails(t *testing.T) {
	short.Skip(t)
	isolate(t, 100)
	wrap := func(before func(recipes.Client)) recipes.Recipe {
		return recipes.Recipe{Profile: recipes.Go, New: func(c recipes.Client, path string) (recipes.Lock, error) {
			before(c)
			return locks.Fenced().New(c, path)
		}}
	}
	unrepeatable := wrap(func(c recipes.Client) { _ = c.Sync("/" + fmt.Sprint(time.Now().UnixNano())) })
	find(t, `\Asimtest: lock escapes the engine: seed \d+ ran differently`, check(t, unrepeatable))

	sleeper := wrap(nil)
	sleeper.New = func(c recipes.Client, path string) (recipes.Lock, error) {
		time.Sleep(time.Microsecond)
		return locks.Fenced().New(c, path)
	}
	find(t, `escapes the engine: \S+simtest_test.go:\d+: time.Sleep .* use Client.Sleep\z`, check(t, sleeper))
}

func TestBadOptionsFail(t *testing.T) {
	isolate(t, 100)
	for want, opt := range map[string]simtest.Option{
		"servers":                simtest.Servers(0),
		"threads":                simtest.Threads(-1),
		"workload":               simtest.Workload("nap"),
		"property":               simtest.Property("exclusoin"),
		"fault":                  simtest.Faults("flood"),
		"client":                 simtest.Plan(faults.Fault{Kind: faults.Expire, Client: 9}),
		"two recipes are called": simtest.Beside(locks.Fenced()),
	} {
		find(t, `\Asimtest: .*`+want, check(t, locks.Fenced(), opt))
	}
	find(t, "has no New", check(t, recipes.Recipe{}))
}

// rapid panics at a test that has failed already, which would end every other test too.
func TestCheckGoesOnAfterAnEarlierError(t *testing.T) {
	short.Skip(t)
	isolate(t, 2)
	for want, recipe := range map[string]recipes.Recipe{`\Aearlier returned\z`: locks.Fenced(), `(?s)\AearlierFAIL  orphan.*output:\z`: locks.Textbook()} {
		find(t, want, reportOf(t, func(fake testing.TB) {
			fake.Errorf("earlier")
			simtest.Check(fake, recipe, simtest.First())
			fake.Errorf(" returned")
		}))
	}
}
