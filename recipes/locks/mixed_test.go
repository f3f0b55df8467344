package locks_test

import (
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

// side is a recipe cut down to plain acquires of one side of its lock.
func side(name string, recipe recipes.Recipe, reader bool, delay time.Duration) recipes.Recipe {
	return recipes.Recipe{Name: name, Profile: recipe.Profile, New: func(c recipes.Client, path string) (recipes.Lock, error) {
		c.Sleep(delay)
		lock, err := recipe.New(c, path)
		if reader {
			lock = lock.(recipes.ReadWrite).Reader()
		}
		return struct{ recipes.Lock }{lock}, err
	}}
}

// mixedOutcomes says what happens when the row's lock holds a path, and then the column's asks for it.
// The ports and the real libraries both have to match it.
var mixedOutcomes = []string{
	"waits both  both  both  waits both  waits",
	"both  waits waits both  waits both  both",
	"both  waits both  both  waits both  both",
	"both  both  both  waits error both  both",
	"waits both  both  both  waits both  waits",
	"both  both  both  both  waits waits waits",
	"both  both  both  both  waits waits waits",
}

func TestMixedLibraries(t *testing.T) {
	libraries := []recipes.Recipe{
		locks.CuratorMutex(), locks.CuratorReadWrite(), locks.CuratorReadWrite(), locks.CuratorSemaphoreMutex(),
		locks.GoZookeeper(), locks.Kazoo(), locks.Kazoo("-lock-"),
	}
	const reader = 2
	for row, line := range mixedOutcomes {
		for column, want := range strings.Fields(line) {
			s := searchtest.Of("holder,asker", "none", "",
				side("holder", libraries[row], row == reader, 0), side("asker", libraries[column], column == reader, 20*time.Second))
			s.Clients, s.Rounds, s.Seeds, s.Timing.Hold, s.Timing.Think = 2, 1, 1, time.Minute, time.Millisecond
			if got := whatTheAskerGets(s.Whole(t).Run.History); got != want {
				t.Errorf("row %d holds and column %d asks: %s, want %s", row, column, got, want)
			}
		}
	}
}

func whatTheAskerGets(events []history.Event) string {
	for _, e := range events {
		switch {
		case e.Process == "c1" && e.F == history.Release:
			return "waits"
		case e.Process == "c2" && e.Type == history.OK:
			return "both"
		case e.Process == "c2" && e.Type == history.Failed:
			return "error"
		}
	}
	return "nothing"
}

func TestOnlySomePairsExcludeEachOther(t *testing.T) {
	for _, pair := range []string{"curator-mutex,go-zookeeper", "go-zookeeper,kazoo-go", "fenced,curator-mutex", "fenced,go-zookeeper"} {
		searchtest.Of(pair, "none", "").MustPass(t, short.Seeds(300))
	}
	for _, pair := range []string{"curator-mutex,kazoo", "curator-mutex,kazoo-go", "curator-mutex,curator-rwlock", "go-zookeeper,kazoo"} {
		searchtest.Of(pair, "none", history.Exclusion).MustFail(t)
	}
}
