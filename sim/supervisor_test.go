package sim_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

// preceded is a lock that does something else before each acquire.
type preceded struct {
	recipes.Lock
	first func()
}

func (l preceded) Acquire(limit recipes.Limit) error {
	l.first()
	return l.Lock.Acquire(limit)
}

// after searches, with no faults, a sound lock that calls first before each acquire.
func after(first func(recipes.Client)) searchtest.Search {
	sound := locks.CuratorMutex()
	recipe := recipes.Recipe{Name: "preceded", Profile: sound.Profile}
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) {
		lock, err := sound.New(c, path)
		return preceded{lock, func() { first(c) }}, err
	}
	return searchtest.Of(recipe.Name, "none", "", recipe)
}

func TestLongSleepIsNoHang(t *testing.T) {
	for _, length := range []time.Duration{5 * time.Minute, time.Hour} {
		search := after(func(c recipes.Client) { c.Sleep(length) })
		search.Clients, search.Rounds = 1, 1
		search.MustPass(t, 5)
	}
}

func TestEndlessSleepIsAHang(t *testing.T) {
	for length, maxMessages := range map[time.Duration]int64{time.Second: 5000, time.Minute: 200_000, 1000 * time.Hour: 200_000} {
		result := after(func(c recipes.Client) {
			for {
				c.Sleep(length)
			}
		}).MustFail(t, "progress")
		if result.Messages > maxMessages {
			t.Errorf("sleeps of %v take %d messages to be called a hang", length, result.Messages)
		}
	}
}

func TestClientsThatCannotConnectAreInconclusive(t *testing.T) {
	search := searchtest.Of("curator-mutex", "none", "")
	search.Servers, search.Seeds = 15, 2
	search.Network.Delay, search.Timing.Session = 100*time.Millisecond, 4*time.Second
	if result := search.Shrunk(t); result.Verdict != history.Inconclusive || !strings.Contains(result.Reason, "cannot connect") {
		t.Errorf("got %s: %s", result.Verdict, result.Reason)
	}
}

// adopter polls for one node. A failed release leaves the node there until its owner's next acquire takes it over.
type adopter struct{ c recipes.Client }

func (l adopter) Acquire(recipes.Limit) error {
	for ; ; l.c.Sleep(time.Second) {
		_, _ = l.c.Create("/lock", nil, zk.FlagEphemeral)
		if _, stat, err := l.c.Get("/lock"); err == nil && stat.Read().EphemeralOwner == l.c.SessionID() {
			return nil
		}
	}
}

func (l adopter) Release() error { return l.c.Delete("/lock", -1) }

func TestTheQuietPhaseDoesNotEndAHang(t *testing.T) {
	recipe := recipes.Recipe{Name: "adopter", Profile: recipes.Java}
	recipe.New = func(c recipes.Client, _ string) (recipes.Lock, error) { return adopter{c}, nil }
	search := searchtest.Of(recipe.Name, "drop", history.Progress, recipe)
	search.Seeds = 300
	failure := search.MustFail(t, "is still there", "keeps trying")
	if again := search.Replay(t, failure.Run, searchtest.StepsAlone); again.Verdict != history.Fail {
		t.Errorf("from its steps: %s", again.Reason)
	}
}

func TestRoundsThatTimeOutAreNoHang(t *testing.T) {
	slow := tamper(func(c recipes.Client, l *tampered) {
		acquire := l.acquire
		l.acquire = func(limit recipes.Limit) error {
			c.Sleep(5 * time.Second)
			if err := limit.Err(); err != nil {
				return err
			}
			return acquire(limit)
		}
	})
	search := searchtest.Of("tampered", "none", "", slow)
	search.Workload, search.Clients, search.Rounds, search.Timing.Session = "tickets", 1, 200, 4*time.Second
	search.MustPass(t, 2)
}
