package engine_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

// probe is a lock for one client, whose acquire is all that it does.
type probe func() error

func (p probe) Acquire(recipes.Limit) error { return p() }
func (probe) Release() error                { return nil }

func probing(profile recipes.Profile, kind string, acquire func(recipes.Client) error) searchtest.Search {
	s := searchtest.Of("probe", kind, history.Panic, recipes.Recipe{
		Name: "probe", Profile: profile,
		New: func(c recipes.Client, _ string) (recipes.Lock, error) {
			return probe(func() error { return acquire(c) }), nil
		},
	})
	s.Clients = 1
	return s
}

func TestACallCanFailBeforeTheStateChanges(t *testing.T) {
	failingIn := func(profile recipes.Profile, state zk.State) searchtest.Search {
		return probing(profile, "drop", func(c recipes.Client) error {
			return c.Retry(func() error {
				before := c.State()
				err := c.Sync("/")
				if errors.Is(err, zk.ErrConnectionClosed) && before == zk.StateHasSession && c.State() == state {
					panic("seen")
				}
				return err
			})
		})
	}
	for _, profile := range []recipes.Profile{recipes.Java, recipes.Curator, recipes.Kazoo} {
		for _, state := range []zk.State{zk.StateHasSession, zk.StateDisconnected} {
			s := failingIn(profile, state)
			if again := s.Replay(t, s.MustFail(t, "seen").Run, searchtest.StepsAlone); again.Verdict != history.Fail {
				t.Errorf("%s, %v: %s", profile, state, again.Reason)
			}
		}
	}
	failingIn(recipes.Go, zk.StateHasSession).MustPass(t, 500)
}

func TestKazooRefusesCallsBetweenSessions(t *testing.T) {
	afterExpiry := func(profile recipes.Profile) searchtest.Search {
		return probing(profile, "expire", func(c recipes.Client) error {
			for change := c.SessionW(); c.Wait(recipes.Limit{Deadline: c.After(5 * time.Second)}, change) == nil; change = change.Next() {
				if c.State() == zk.StateExpired && errors.Is(c.Sync("/"), zk.ErrSessionExpired) && !change.Next().Fired() {
					panic("refused")
				}
			}
			return nil
		})
	}
	afterExpiry(recipes.Kazoo).MustFail(t, "refused")
	afterExpiry(recipes.Go).MustPass(t, 200)
}

// The pause grows with the outage, and must not be taken for a hang.
func TestKazooDoublesItsPauseBetweenLaps(t *testing.T) {
	const outage = 30 * time.Minute
	sound := locks.Fenced()
	sound.Profile = recipes.Kazoo
	s := searchtest.Of(sound.Name, "none", "", sound)
	s.Clients, s.Seeds = 1, 1
	s.Plan = faults.Plan{{Kind: faults.Outage, Client: 1, For: outage}}
	var latest time.Duration
	for s.Seed = 1; s.Seed <= 10; s.Seed++ {
		result := s.Whole(t)
		back := slices.IndexFunc(result.Run.Steps, func(step scenario.Step) bool {
			return step.Kind == scenario.Connected && step.Client == 1 && step.Time > outage
		})
		if result.Verdict != history.Pass || back < 0 {
			t.Fatalf("seed %d: %s: %s%s", s.Seed, result.Verdict, result.Reason, result.Run.Summary)
		}
		latest = max(latest, result.Run.Steps[back].Time-outage)
	}
	if latest < outage/3 {
		t.Errorf("the client is always back within %v", latest)
	}
}
