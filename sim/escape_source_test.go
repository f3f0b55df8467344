package sim_test

import (
	"context"
	crand "crypto/rand"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim"
)

// meddler is a correct lock that does something more before each acquire.
type meddler struct {
	recipes.Lock
	meddle func()
}

func (m *meddler) Acquire(limit recipes.Limit) error {
	m.meddle()
	return m.Lock.Acquire(limit)
}

// LockContext is for production: no engine calls it.
func (m *meddler) LockContext(ctx context.Context) {
	go m.meddle()
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(rand.IntN(5)) + time.Since(time.Now())):
	}
}

func meddling(c recipes.Client, path string, meddle func()) (recipes.Lock, error) {
	lock, err := locks.Fenced().New(c, path)
	return &meddler{lock, meddle}, err
}

type builder = func(c recipes.Client, path string) (recipes.Lock, error)

func ownRecipe(build builder) []recipes.Recipe {
	return []recipes.Recipe{{Name: "own", Profile: recipes.Go, New: build}}
}

func ownSimulation(t *testing.T, build builder, seeds int64, workers int) *sim.Simulation {
	t.Helper()
	s := scenario.Default("own")
	s.Seeds, s.Workers = seeds, workers
	simulation, err := sim.New(s, ownRecipe(build))
	if err != nil {
		t.Fatal(err)
	}
	return simulation
}

// wantEscape checks that the first cause gives advice, and points at a line that has code on it.
func wantEscape(t *testing.T, err error, code, advice string) {
	t.Helper()
	escape, ok := errors.AsType[*sim.EscapeError](err)
	if !ok {
		t.Fatalf("got %v, want an escape", err)
	}
	cause := escape.Causes[0]
	text, _ := os.ReadFile(cause.File)
	lines := strings.Split(string(text), "\n")
	if cause.Line < 1 || cause.Line > len(lines) || !strings.Contains(lines[cause.Line-1], code) {
		t.Errorf("%v\ndoes not point at %q", err, code)
	}
	if !strings.Contains(cause.Text, advice) || !strings.Contains(err.Error(), cause.String()) {
		t.Errorf("%v\ndoes not advise %q", err, advice)
	}
}

type pauser interface{ pause() }

type realPauser struct{}

func (realPauser) pause() { time.Sleep(time.Microsecond) }

var (
	realNow       = time.Now
	acquiresSoFar int
)

func newWithSelect(c recipes.Client, path string) (recipes.Lock, error) {
	select {
	case <-context.Background().Done():
	default:
	}
	return meddling(c, path, func() {})
}

func TestSourceShowsEscapes(t *testing.T) {
	holders := map[string]bool{}
	for name, test := range map[string]struct {
		code, advice string
		build        builder
	}{
		"go statement": {"go c.Sleep", "Client.Go", func(c recipes.Client, path string) (recipes.Lock, error) {
			return meddling(c, path, func() { go c.Sleep(1) })
		}},
		"channel": {"ready <- true", "recipes.Latch", func(c recipes.Client, path string) (recipes.Lock, error) {
			ready := make(chan bool, 100)
			return meddling(c, path, func() { ready <- true })
		}},
		"select in a named function": {"select {", "Client.Wait", newWithSelect},
		"clock": {"_ = time.Now()", "Client.Now", func(c recipes.Client, path string) (recipes.Lock, error) {
			return meddling(c, path, func() { _ = time.Now() })
		}},
		"clock in a variable": {"= time.Now", "Client.Now", func(c recipes.Client, path string) (recipes.Lock, error) {
			return meddling(c, path, func() { _ = realNow() })
		}},
		"sleep behind an interface": {"time.Sleep", "Client.Sleep", func(c recipes.Client, path string) (recipes.Lock, error) {
			return meddling(c, path, pauser(realPauser{}).pause)
		}},
		"math/rand": {"rand.IntN(9)", "Client.Rand", func(c recipes.Client, path string) (recipes.Lock, error) {
			return meddling(c, path, func() { _ = rand.IntN(9) })
		}},
		"crypto/rand": {"crand.Text", "Client.GUID", func(c recipes.Client, path string) (recipes.Lock, error) {
			return meddling(c, path, func() { _ = crand.Text() })
		}},
		"package variable": {"acquiresSoFar++", "keep state in the Lock", func(c recipes.Client, path string) (recipes.Lock, error) {
			acquiresSoFar++
			return meddling(c, path, func() { c.Sleep(time.Duration(acquiresSoFar)) })
		}},
		"captured map": {"holders[path] =", "keep state in the Lock", func(c recipes.Client, path string) (recipes.Lock, error) {
			return meddling(c, path, func() { holders[path] = !holders[path] })
		}},
	} {
		if testing.Short() && name != "go statement" && name != "package variable" {
			continue // each case loads this package again
		}
		t.Run(name, func(t *testing.T) {
			_, err := ownSimulation(t, test.build, 10, 0).Search(t.Context())
			wantEscape(t, err, test.code, test.advice)
		})
	}
}

// The recipe shares a file with every kind of escape, and its type has some too.
func TestCorrectRecipeIsNotAccused(t *testing.T) {
	var (
		once     sync.Once
		pause    time.Duration
		started  = time.Now()
		acquires = map[string]int{}
	)
	build := func(c recipes.Client, path string) (recipes.Lock, error) {
		once.Do(func() { pause = time.Millisecond })
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(uint64(c.Rand(100)), 0))
		return meddling(c, path, func() {
			mu.Lock()
			defer mu.Unlock()
			acquires[path]++
			for range map[int]bool{1: true, 2: started.IsZero()} {
				c.Sleep(pause * time.Duration(random.IntN(3)))
			}
		})
	}
	result, err := ownSimulation(t, build, 300, 8).Search(t.Context())
	if err != nil || result.Verdict != history.Pass || len(acquires) == 0 {
		t.Fatalf("got %+v, %v, want a pass", result, err)
	}
}
