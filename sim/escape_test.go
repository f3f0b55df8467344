package sim_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/sim"
)

// unseen hides meddle from the reading of the source, as another package would.
func unseen(meddle func(recipes.Client)) builder {
	return func(c recipes.Client, path string) (recipes.Lock, error) {
		return meddling(c, path, func() { meddle(c) })
	}
}

// openDoor lets everyone in, after a call to meddle.
type openDoor struct{ meddle func() }

func (d openDoor) Acquire(recipes.Limit) error { d.meddle(); return nil }
func (d openDoor) Release() error              { return nil }

func newOpenDoor(meddle func()) builder {
	return func(recipes.Client, string) (recipes.Lock, error) { return openDoor{meddle}, nil }
}

func searchUnseen(t *testing.T, meddle func(recipes.Client)) error {
	_, err := ownSimulation(t, unseen(meddle), 1000, 2).Search(t.Context())
	return err
}

// These mostly wait for the watchdog, so they all run at once.
func TestWatchdog(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the watchdog, which takes seconds")
	}
	t.Parallel()
	var tests sync.WaitGroup
	defer tests.Wait()
	run := func(name string, test func(*testing.T)) { tests.Go(func() { t.Run(name, test) }) }
	never := make(chan bool)
	stall := func() { <-never }

	run("channel", func(t *testing.T) {
		wantEscape(t, searchUnseen(t, func(recipes.Client) { stall() }), "<-never", "Client.Wait")
	})
	run("channel in a signal", func(t *testing.T) {
		err := searchUnseen(t, func(c recipes.Client) {
			asked := 0
			c.After(time.Millisecond) // the engine then asks again, from outside the thread
			recipes.Await(c, recipes.When(func() bool { asked++; return asked > 1 && <-never }))
		})
		wantEscape(t, err, "<-never", "Client.Wait")
	})
	run("channel while unwinding", func(t *testing.T) {
		err := searchUnseen(t, func(c recipes.Client) {
			defer stall()
			recipes.Await(c)
		})
		wantEscape(t, err, "<-never", "Client.Wait")
	})
	run("mutex", func(t *testing.T) {
		var mu sync.Mutex
		err := searchUnseen(t, func(c recipes.Client) {
			mu.Lock()
			defer mu.Unlock()
			c.Sleep(time.Hour)
		})
		wantEscape(t, err, "mu.Lock()", "recipes.Mutex")
	})
	run("loop", func(t *testing.T) {
		over := t.Context()
		err := searchUnseen(t, func(recipes.Client) {
			for ; over.Err() == nil; runtime.Gosched() {
				continue
			}
		})
		if _, ok := errors.AsType[*sim.EscapeError](err); !ok || !strings.Contains(err.Error(), "loops") ||
			!strings.Contains(err.Error(), "escape_test.go:") {
			t.Errorf("got %v, want a loop in this file", err)
		}
	})
	run("short sleeps", func(t *testing.T) {
		wantEscape(t, searchUnseen(t, func(recipes.Client) { time.Sleep(20 * time.Millisecond) }), "time.Sleep", "Client.Sleep")
	})
	run("in a late seed", func(t *testing.T) {
		var acquires atomic.Int64
		err := searchUnseen(t, func(recipes.Client) {
			if acquires.Add(1) == 2000 {
				stall()
			}
		})
		wantEscape(t, err, "<-never", "Client.Wait")
	})
	for name, keepWhole := range map[string]bool{"while shrinking": false, "while recording": true} {
		run(name, func(t *testing.T) {
			var found atomic.Bool
			simulation := ownSimulation(t, newOpenDoor(func() { _ = found.Load() && <-never }), 100, 1)
			simulation.KeepWhole, simulation.Progress = keepWhole, func(int64) { found.Store(true) }
			_, err := simulation.Search(t.Context())
			wantEscape(t, err, "<-never", "Client.Wait")
		})
	}
	run("in a replay", func(t *testing.T) {
		simulation := ownSimulation(t, newOpenDoor(func() {}), 100, 1)
		simulation.KeepWhole = true
		result, err := simulation.Search(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		replay, err := sim.NewReplay(&result.Run.Counterexample, ownRecipe(newOpenDoor(stall)))
		if err != nil {
			t.Fatal(err)
		}
		_, err = replay.Run()
		wantEscape(t, err, "<-never", "Client.Wait")
	})
	run("a long wait outside the recipe is no escape", func(t *testing.T) {
		simulation := ownSimulation(t, unseen(func(recipes.Client) {}), 20, 1)
		simulation.Progress = func(int64) { time.Sleep(3 * time.Second) }
		if result, err := simulation.Search(t.Context()); err != nil || result.Verdict != history.Pass {
			t.Errorf("got %+v, %v, want a pass", result, err)
		}
	})
}

func TestStrayCalls(t *testing.T) {
	t.Run("from a goroutine", func(t *testing.T) {
		err := searchUnseen(t, func(c recipes.Client) {
			var helper sync.WaitGroup
			helper.Go(func() { _ = c.Sync("/") })
			helper.Wait()
		})
		wantEscape(t, err, "c.Sync", "Client.Go")
	})
	t.Run("from a goroutine with no code of its own", func(t *testing.T) {
		err := searchUnseen(t, func(c recipes.Client) {
			go c.Rand(2)
			<-make(chan bool)
		})
		wantEscape(t, err, "go c.Rand", "Client.Go")
	})
	t.Run("on another's Client", func(t *testing.T) {
		var first recipes.Client
		err := searchUnseen(t, func(c recipes.Client) {
			if first == nil {
				first = c
			}
			first.Sleep(time.Millisecond)
		})
		wantEscape(t, err, "first.Sleep", "the Client that New was given")
	})
	t.Run("Goexit", func(t *testing.T) {
		err := searchUnseen(t, func(recipes.Client) { runtime.Goexit() })
		if _, ok := errors.AsType[*sim.EscapeError](err); !ok || !strings.Contains(err.Error(), "t.Fatal") {
			t.Errorf("got %v, want an escape that names t.Fatal", err)
		}
	})
}

func TestUnrepeatableRuns(t *testing.T) {
	short.Skip(t)
	var nextID atomic.Int64
	for name, test := range map[string]struct {
		code, advice string
		build        builder
	}{
		"map order": {"range map", "sort the keys", func(c recipes.Client, path string) (recipes.Lock, error) {
			for name := range map[string]bool{"/a": true, "/b": true, "/c": true} {
				_ = c.Sync(name)
			}
			return meddling(c, path, func() {})
		}},
		"a shared counter, in data": {"nextID.Add", "keep state in the Lock", func(c recipes.Client, path string) (recipes.Lock, error) {
			_, _ = c.Create("/id", strconv.AppendInt(nil, nextID.Add(1), 10), zk.FlagEphemeral)
			return meddling(c, path, func() {})
		}},
		"unseen randomness": {"return func(c", "Client.Rand", unseen(func(c recipes.Client) { c.Sleep(rand.N(time.Second)) })},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ownSimulation(t, test.build, 1000, 0).Search(t.Context())
			wantEscape(t, err, test.code, test.advice)
		})
	}
	t.Run("a failure that does not come again", func(t *testing.T) {
		var acquires atomic.Int64
		err := searchUnseen(t, func(recipes.Client) {
			if acquires.Add(1) == 2000 {
				panic("once")
			}
		})
		wantEscape(t, err, "return func(c", "shared state")
	})
}

// The guard takes the built-in recipes on trust, so here they pass for a user's.
func TestBuiltInRecipesRepeat(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs every built-in recipe")
	}
	for _, recipe := range slices.Concat(locks.All(), zoo.All()) {
		inner := recipe.New
		recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) { return inner(c, path) }
		s := scenario.Default(recipe.Name)
		s.Seeds = short.Seeds(200)
		simulation, err := sim.New(s, []recipes.Recipe{recipe})
		if err == nil {
			simulation.KeepWhole = true
			_, err = simulation.Search(t.Context())
		}
		if err != nil {
			t.Errorf("%s: %v", recipe.Name, err)
		}
	}
}
