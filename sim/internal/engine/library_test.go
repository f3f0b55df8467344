package engine_test

import (
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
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

// mustFailAndReplay finds a failure with those phrases, and checks that its steps alone bring it back.
func mustFailAndReplay(t *testing.T, s searchtest.Search, phrases ...string) {
	t.Helper()
	if again := s.Replay(t, s.MustFail(t, phrases...).Run, searchtest.StepsAlone); again.Verdict != history.Fail {
		t.Errorf("the replay is %s: %s", again.Verdict, again.Reason)
	}
}

// tidy has a node for the length of its acquire, and tries its delete again after the errors that it knows.
func tidy(known func(error) bool) func(recipes.Client) error {
	return func(c recipes.Client) error {
		path, err := c.Create("/n-", nil, zk.FlagEphemeralSequential)
		for again := err == nil; again; again = known(err) {
			err = recipes.Ignore(c.Delete(path, -1), zk.ErrNoNode)
			if err != nil && !known(err) {
				panic(err)
			}
		}
		return nil
	}
}

func TestGoZookeeperReturnsTheSocketsError(t *testing.T) {
	named := func(err error) bool {
		return errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) || errors.Is(err, zk.ErrSessionExpired)
	}
	mustFailAndReplay(t, probing(recipes.Go, "", tidy(named)), "gets SocketError from delete", "write tcp")
	probing(recipes.Go, "", tidy(recipes.IsTransient)).MustPass(t, 500)
	probing(recipes.Kazoo, "", tidy(named)).MustPass(t, 500)
}

func TestACallWhoseWriteFailsHasNoEffect(t *testing.T) {
	var failures atomic.Int32
	s := probing(recipes.Go, "drop", func(c recipes.Client) error {
		path := "/" + c.GUID()
		_, err := c.Create(path, nil, zk.FlagPersistent)
		if _, raw := errors.AsType[*net.OpError](err); raw {
			if failures.Add(1); c.Delete(path, -1) == nil {
				panic("it has")
			}
		}
		return nil
	})
	s.Threads = 3
	if s.MustPass(t, 1000); failures.Load() < 10 {
		t.Errorf("only %d writes failed", failures.Load())
	}
}

// watching sets a watch, fires it with a write of its own, and then runs check.
func watching(profile recipes.Profile, check func(c recipes.Client, path string, watch recipes.Watch)) searchtest.Search {
	return probing(profile, "none", func(c recipes.Client) error {
		path := "/" + c.GUID()
		_, _, watch, _ := c.ExistsW(path)
		_, err := c.Create(path, nil, zk.FlagPersistent)
		check(c, path, watch)
		return err
	})
}

func TestNewDataCanBeReadBeforeItsWatcherHasRun(t *testing.T) {
	trustsItsWatch := func(c recipes.Client, path string, watch recipes.Watch) {
		if exists, _, _ := c.Exists(path); exists && !watch.Fired() {
			panic("unheard")
		}
	}
	for _, profile := range []recipes.Profile{recipes.Java, recipes.Curator, recipes.Kazoo} {
		mustFailAndReplay(t, watching(profile, trustsItsWatch), "its watcher has yet to run", "unheard")
	}
	watching(recipes.Go, trustsItsWatch).MustPass(t, 200)
}

func TestLateWatchersHearTheirOwnEventsInOrder(t *testing.T) {
	watching(recipes.Java, func(c recipes.Client, path string, created recipes.Watch) {
		_, _, deleted, _ := c.ExistsW(path)
		_ = c.Delete(path, -1) // there are no faults
		recipes.Await(c, deleted)
		if created.Event().Type != zk.EventNodeCreated || deleted.Event().Type != zk.EventNodeDeleted {
			panic("mixed up")
		}
	}).MustPass(t, 200)
}

const session = 6 * time.Second

func TestABusyKazooClientDoesNotNoticeSilence(t *testing.T) {
	cutOff := func(profile recipes.Profile, period time.Duration) searchtest.Search {
		s := probing(profile, "none", func(c recipes.Client) error {
			change, answered := c.SessionW(), c.Now()
			for end := c.After(4 * session); !end.Fired() && !change.Fired(); {
				if c.Now().Sub(answered) > 2*session {
					panic("still connected")
				}
				c.Go(func() {
					if c.Sync("/") == nil {
						answered = c.Now()
					}
				})
				recipes.Await(c, c.After(period), change)
			}
			return nil
		})
		s.Rounds, s.Timing.Session = 1, session
		s.Plan = faults.Plan{{Kind: faults.Outage, Client: 1, Step: &faults.Step{Call: faults.Sync}, For: 4 * session, Silent: true}}
		return s
	}
	mustFailAndReplay(t, cutOff(recipes.Kazoo, time.Second), "still connected")
	for _, s := range []searchtest.Search{cutOff(recipes.Kazoo, session), cutOff(recipes.Java, time.Second), cutOff(recipes.Go, time.Second)} {
		s.Timing.Think = time.Millisecond
		s.MustPass(t, 20)
	}
}

// trustingExpiry takes it that its node has gone once it has heard that its session has expired.
func trustingExpiry(kinds string) searchtest.Search {
	return probing(recipes.Java, kinds, func(c recipes.Client) error {
		_, err := c.Create("/mine", nil, zk.FlagEphemeral)
		if _, stat, _ := c.Exists("/mine"); errors.Is(err, zk.ErrNodeExists) && stat != nil {
			if owner := stat.Read().EphemeralOwner; owner != 0 && owner != c.SessionID() {
				panic("the old session lives")
			}
		}
		c.Sleep(time.Second)
		return nil
	})
}

func TestNewerJavaClientsExpireTheirOwnSessions(t *testing.T) {
	mustFailAndReplay(t, trustingExpiry(""), engine.GivesUpSession, "the old session lives")

	// givenUp counts the runs in which a client does so while those servers are down.
	const runs = 20
	givenUp := func(servers faults.Server, down time.Duration) (n int) {
		s := trustingExpiry("none")
		s.Seeds, s.Timing.Session = 1, session
		s.Plan = faults.Plan{{Kind: faults.CrashServer, Servers: faults.Servers{servers}, Step: &faults.Step{Client: 1, Call: faults.Create}, For: down}}
		for s.Seed = 1; s.Seed <= runs; s.Seed++ {
			if slices.ContainsFunc(s.Whole(t).Run.Steps, func(step scenario.Step) bool { return step.Text == engine.GivesUpSession }) {
				n++
			}
		}
		return n
	}
	if n := givenUp(faults.AllServers, 3*session); n == 0 || n == runs {
		t.Errorf("%d of %d clients give up, but there should be both older and newer ones", n, runs)
	}
	if n := givenUp(faults.AllServers, session/2); n > 0 {
		t.Errorf("%d clients give up too soon", n)
	}
	if n := givenUp(faults.Majority, 3*session); n > 0 {
		t.Errorf("%d clients give up, although one server takes their dials", n)
	}
}
