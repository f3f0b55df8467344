package model_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/model"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/reports"
)

func bounded(name, kinds string, clients, maxFaults int, own ...recipes.Recipe) searchtest.Search {
	s := searchtest.Of(name, kinds, "", own...)
	s.Clients, s.Rounds, s.MaxFaults = clients, 1, maxFaults
	s.Timeout = time.Minute
	return s
}

func exploreWith(ctx context.Context, t *testing.T, s searchtest.Search, unreduced bool) *scenario.Result {
	t.Helper()
	exploration, err := model.New(s.Scenario, s.Catalog())
	if err != nil {
		t.Fatal(err)
	}
	exploration.Unreduced = unreduced
	result, err := exploration.Run(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func mustProve(t *testing.T, s searchtest.Search) *scenario.Explored {
	t.Helper()
	result := exploreWith(t.Context(), t, s, false)
	if result.Verdict != history.Pass {
		t.Fatal(reports.Text(result, ""))
	}
	return result.Explored
}

// mustRefute also has the full simulated ensemble play the counterexample.
func mustRefute(t *testing.T, s searchtest.Search, property history.Property, phrases ...string) *scenario.Result {
	t.Helper()
	result := exploreWith(t.Context(), t, s, false)
	text := reports.Text(result, "")
	if result.Verdict != history.Fail || result.Run.Property != property ||
		slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) }) {
		t.Fatalf("want a failure of %s with %q, got\n%s", property, phrases, text)
	}
	if again := s.Replay(t, result.Run, func(*scenario.Counterexample) {}); again.Verdict != history.Fail {
		t.Errorf("in the simulator: %s", again.Reason)
	}
	return result
}

// patient is a recipe whose acquires never give up.
func patient(recipe recipes.Recipe) recipes.Recipe {
	recipe.Timed, recipe.Cancellable = false, false
	return recipe
}

func TestTheZoo(t *testing.T) {
	short.Skip(t)
	for _, bug := range zoo.Bugs() {
		t.Run(bug.Flawed.Name, func(t *testing.T) {
			t.Parallel()
			s := bounded(bug.Flawed.Name, "", 3, 1)
			if s.Property = bug.Property; slices.Contains(bug.Flawed.Faults, faults.SequenceLimit) {
				if _, err := model.New(s.Scenario, s.Catalog()); err == nil {
					t.Error("a fault that is not modelled is accepted")
				}
				return
			}
			mustRefute(t, s, bug.Property)
			if twin := exploreWith(t.Context(), t, bounded(bug.Fixed.Name, "none", 2, 0), false); twin.Verdict != history.Pass && !roomForAll(twin) {
				t.Error(reports.Text(twin, ""))
			}
		})
	}
}

func TestCuratorsDoubleHold(t *testing.T) {
	short.Skip(t)
	s := bounded("curator-mutex", "", 3, 1)
	s.Property = history.Exclusion
	mustRefute(t, s, history.Exclusion, "opens a new session while its old one lives on")
}

func TestEachHolderIsJudgedByItsOwnPermits(t *testing.T) {
	s := bounded("curator-semaphore,textbook", "none", 2, 0)
	s.Property = history.Exclusion
	mustRefute(t, s, history.Exclusion, "both hold")

	// A history blames the later of two holders, by its own permits, so the mutex has to win last.
	slices.Reverse(s.Recipes)
	mustRefute(t, s, history.Exclusion, "both hold")
}

func TestTheTutorialNeedsThreeClientsOrTwoRounds(t *testing.T) {
	s := bounded("tutorial", "expire", 2, 1)
	s.Property = history.Exclusion
	mustProve(t, s)
	s.Clients = 3
	if size := mustRefute(t, s, history.Exclusion, "session expires").Run.Size(); size.Faults != 1 {
		t.Errorf("got %+v", size)
	}
	s.Clients, s.Rounds = 2, 2
	if size := mustRefute(t, s, history.Exclusion).Run.Size(); size.Faults != 0 {
		t.Errorf("got %+v", size)
	}
}

func TestFencedIsProved(t *testing.T) {
	mustProve(t, bounded("fenced", "", 2, 1))
	if !short.Thorough {
		return
	}
	for _, workload := range []string{"hold", "counter", "tickets"} {
		s := bounded("fenced", "", 3, 1)
		s.Workload = workload
		if explored := mustProve(t, s); explored.StaleOverlaps == 0 || !slices.Contains(explored.Reductions, "checkpoints") {
			t.Errorf("%s: got %+v", workload, explored)
		}
	}
	mustProve(t, bounded("fenced", "", 2, 2))
}

func TestTheRegistryConvergesOnceRepaired(t *testing.T) {
	short.SkipUnlessThorough(t)
	s := bounded("tutorial", "expire", 2, 1)
	s.Workload, s.Property = "registry", history.Progress
	mustRefute(t, s, history.Progress, "never converges")
	s.Workload = "registry-repaired"
	mustProve(t, s)
}

// sketch is a queue lock whose node names and waiting are given by the test.
type sketch struct {
	c    recipes.Client
	node string
	*plan
}

type plan struct {
	prefix func(recipes.Client) string
	key    func(name string) string
	wait   func(l *sketch, ahead string) error
	// checkpoint says that the loop has one. hidden adds a local that it does not name.
	checkpoint, hidden bool
}

func number(name string) string { return name[len(name)-10:] }

func watchAhead(l *sketch, ahead string) error {
	_, _, watch, err := l.c.GetW(ahead)
	if err == nil {
		recipes.Await(l.c, watch)
	}
	return nil
}

func (p plan) recipe() recipes.Recipe {
	if p.prefix == nil {
		p.prefix, p.key = func(recipes.Client) string { return "n-" }, number
	}
	return recipes.Recipe{Name: "sketch", Profile: recipes.Java, New: func(c recipes.Client, path string) (recipes.Lock, error) {
		if _, err := c.Create(path, nil, zk.FlagPersistent); err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return nil, err
		}
		return &sketch{c: c, plan: &p}, nil
	}}
}

func (l *sketch) Acquire(recipes.Limit) (err error) {
	if l.node, err = l.c.Create("/locks/"+l.prefix(l.c)+"-", nil, zk.FlagEphemeralSequential); err != nil {
		return err
	}
	for laps := 0; ; laps++ {
		if l.checkpoint {
			l.c.Checkpoint()
		}
		if l.hidden && laps == 1 {
			_ = l.c.Sync("/")
		}
		names, _, err := l.c.Children("/locks")
		if err != nil {
			return err
		}
		slices.SortFunc(names, func(a, b string) int { return strings.Compare(l.key(a), l.key(b)) })
		at := slices.Index(names, strings.TrimPrefix(l.node, "/locks/"))
		if at <= 0 || l.hidden && laps == 2 {
			return nil
		}
		if err := l.wait(l, "/locks/"+names[at-1]); err != nil {
			return err
		}
	}
}

func (l *sketch) Release() error { return l.c.Delete(l.node, -1) }

func TestSymmetryTurnsItselfOff(t *testing.T) {
	short.Skip(t)
	if explored := mustProve(t, bounded("sketch", "none", 3, 0, plan{wait: watchAhead}.recipe())); !slices.Contains(explored.Reductions, "symmetry") {
		t.Errorf("got %v", explored.Reductions)
	}
	for name, prefix := range map[string]func(recipes.Client) string{
		"GUID":       func(c recipes.Client) string { return c.GUID() },
		"session id": func(c recipes.Client) string { return fmt.Sprint(c.SessionID()) },
	} {
		t.Run(name, func(t *testing.T) {
			byName := plan{prefix: prefix, key: func(name string) string { return name }, wait: watchAhead}
			mustRefute(t, bounded("sketch", "none", 2, 0, byName.recipe()), history.Exclusion)
			byName.key = number
			if explored := mustProve(t, bounded("sketch", "none", 2, 0, byName.recipe())); slices.Contains(explored.Reductions, "symmetry") {
				t.Error("clients that can tell themselves apart are taken to be alike")
			}
		})
	}
}

func poll(l *sketch, _ string) error {
	l.c.Sleep(time.Second)
	return nil
}

func TestPolling(t *testing.T) {
	mustProve(t, bounded("sketch", "none", 3, 0, plan{wait: poll}.recipe()))
	mustProve(t, bounded("sketch", "none", 3, 0, plan{wait: poll, checkpoint: true}.recipe()))
}

// A checkpoint that leaves out a live local would hide the lock's third lap.
func TestAFalseCheckpointIsNotBelieved(t *testing.T) {
	s := bounded("sketch", "none", 2, 0, plan{wait: poll, checkpoint: true, hidden: true}.recipe())
	mustRefute(t, s, history.Exclusion)
}

func TestLivelock(t *testing.T) {
	last := func(name string) string { return fmt.Sprint(9 - int(name[len(name)-1]-'0')) }
	prefix := func(recipes.Client) string { return "n" }
	spin := func(l *sketch, _ string) error {
		for {
			l.c.Sleep(time.Second)
		}
	}
	for name, p := range map[string]plan{
		"a cycle":        {prefix: prefix, key: number, checkpoint: true, wait: poll},
		"a folded loop":  {prefix: prefix, key: number, wait: poll},
		"sleep for ever": {prefix: prefix, key: last, wait: spin},
	} {
		t.Run(name, func(t *testing.T) {
			// A dropped connection leaves a node that the others poll for ever.
			s := bounded("sketch", "drop", 2, 1, p.recipe())
			s.Property = history.Progress
			mustRefute(t, s, history.Progress, "keeps trying")
		})
	}
}

func TestALockThatPollsItsDeadlineIsSeenToGiveUp(t *testing.T) {
	recipe := wrapped(plan{wait: watchAhead}.recipe(), func(l recipes.Lock) recipes.Lock { return lateLooker{l} })
	recipe.Timed = true
	mustRefute(t, bounded("sketch", "none", 2, 0, recipe), history.Orphan, "timed out")
}

// lateLooker never waits on its limit, and keeps the node if that has run out.
type lateLooker struct{ recipes.Lock }

func (l lateLooker) Acquire(limit recipes.Limit) error {
	if err := l.Lock.Acquire(recipes.Limit{}); err != nil {
		return err
	}
	return limit.Err()
}

func TestFairnessAndFencing(t *testing.T) {
	backwards := plan{prefix: func(recipes.Client) string { return "n" }, wait: watchAhead,
		key: func(name string) string { return fmt.Sprint(9 - int(name[len(name)-1]-'0')) }}.recipe()
	backwards.Fair = true
	s := bounded("sketch", "none", 2, 0, backwards)
	s.Property = history.Fairness
	mustRefute(t, s, history.Fairness)

	recipe := wrapped(plan{wait: watchAhead}.recipe(), func(l recipes.Lock) recipes.Lock { return sameToken{l} })
	mustRefute(t, bounded("sketch", "none", 2, 0, recipe), history.Fencing)
}

func TestARaceThatClaimsToBeFairIsNotProved(t *testing.T) {
	recipe := locks.SingleNode()
	recipe.Fair = true
	result := exploreWith(t.Context(), t, bounded(recipe.Name, "none", 3, 0, recipe), false)
	if result.Verdict != history.Inconclusive || !strings.Contains(result.Reason, "cannot tell who came first") {
		t.Error(reports.Text(result, ""))
	}
}

type sameToken struct{ recipes.Lock }

func (sameToken) Token() int64 { return 7 }

func TestLimitsAreNeverAPass(t *testing.T) {
	for reason, change := range map[string]func(*scenario.Scenario){
		"time limit":   func(s *scenario.Scenario) { s.Timeout = time.Millisecond },
		"memory limit": func(s *scenario.Scenario) { s.MaxMemory = 1 },
	} {
		s := bounded("fenced", "", 6, 4)
		change(&s.Scenario)
		if result := exploreWith(t.Context(), t, s, false); result.Verdict != history.Inconclusive ||
			!strings.Contains(result.Reason, reason) || !strings.Contains(result.Reason, "at depth") {
			t.Errorf("%s: %s", reason, reports.Text(result, ""))
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if result := exploreWith(ctx, t, bounded("fenced", "", 6, 4), false); !strings.Contains(result.Reason, "interrupted") {
		t.Errorf("got %s", reports.Text(result, ""))
	}
}

func TestWorkersDoNotChangeTheResult(t *testing.T) {
	short.Skip(t)
	s := bounded("kazoo", "", 3, 1)
	s.Workers = 1
	one := reports.Text(exploreWith(t.Context(), t, s, false), "")
	s.Workers = 4
	if four := reports.Text(exploreWith(t.Context(), t, s, false), ""); four != one {
		t.Errorf("one worker:\n%s\nfour:\n%s", one, four)
	}
}

// peeker waits for nobody if anyone is behind it, by a rule that is a closure over a variable that it clears.
type peeker struct{ *sketch }

func (l peeker) Acquire(recipes.Limit) (err error) {
	if l.node, err = l.c.Create("/locks/n-", nil, zk.FlagEphemeralSequential); err != nil {
		return err
	}
	own := number(l.node)
	defer func() { own = "" }()
	for {
		answer, err := l.c.Survey(l.node, func(names []string, _ string) (a recipes.Answer) {
			if own != "" && number(slices.Min(names)) != own && number(slices.Max(names)) == own {
				a.Name = slices.Min(names)
			}
			return a
		})
		if err != nil || answer.Name == "" {
			return err
		}
		_ = watchAhead(l.sketch, "/locks/"+answer.Name)
	}
}

func wrapped(recipe recipes.Recipe, wrap func(recipes.Lock) recipes.Lock) recipes.Recipe {
	build := recipe.New
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) {
		lock, err := build(c, path)
		return wrap(lock), err
	}
	return recipe
}

func TestARuleThatIsAClosureSeesTheRealListing(t *testing.T) {
	recipe := wrapped(plan{}.recipe(), func(l recipes.Lock) recipes.Lock { return peeker{l.(*sketch)} })
	mustRefute(t, bounded("sketch", "none", 3, 0, recipe), history.Exclusion)
}

func TestALockThatReadsTheClockIsNotProved(t *testing.T) {
	recipe := plan{wait: func(l *sketch, ahead string) error {
		before := l.c.Now()
		if l.c.Sleep(time.Second); l.c.Now().Sub(before) < time.Second {
			panic("the clock stood still")
		}
		return watchAhead(l, ahead)
	}}.recipe()
	if result := exploreWith(t.Context(), t, bounded("sketch", "none", 2, 0, recipe), false); !strings.Contains(result.Reason, "reads the clock") {
		t.Error(reports.Text(result, ""))
	}
}

func TestTheTimeLimitHoldsInsideOneStep(t *testing.T) {
	s := bounded("textbook", "none", 1, 0)
	s.Threads, s.Timeout = 14, time.Millisecond
	if result := exploreWith(t.Context(), t, s, false); !strings.Contains(result.Reason, "time limit") {
		t.Error(reports.Text(result, ""))
	}
}

// prober is a lock for one client, whose acquire is all that it does.
type prober func() error

func (p prober) Acquire(recipes.Limit) error { return p() }
func (prober) Release() error                { return nil }

// probing is a search of one client, with one fault at most, for a panic.
func probing(profile recipes.Profile, kinds string, acquire func(recipes.Client) error) searchtest.Search {
	s := bounded("prober", kinds, 1, 1, recipes.Recipe{
		Name: "prober", Profile: profile, New: func(c recipes.Client, _ string) (recipes.Lock, error) {
			return prober(func() error { return acquire(c) }), nil
		},
	})
	s.Property = history.Panic
	return s
}

func TestOnlyGoZookeeperReturnsTheSocketsError(t *testing.T) {
	failingIn := func(profile recipes.Profile, state zk.State) searchtest.Search {
		return probing(profile, "drop", func(c recipes.Client) error {
			if _, raw := errors.AsType[*net.OpError](c.Sync("/")); raw && c.State() == state {
				panic("seen")
			}
			return nil
		})
	}
	for _, state := range []zk.State{zk.StateHasSession, zk.StateDisconnected} {
		mustRefute(t, failingIn(recipes.Go, state), history.Panic, "SocketError")
		mustProve(t, failingIn(recipes.Java, state))
	}
	mustProve(t, probing(recipes.Go, "drop", func(c recipes.Client) error {
		path := "/" + c.GUID()
		_, err := c.Create(path, nil, zk.FlagPersistent)
		if _, raw := errors.AsType[*net.OpError](err); raw && c.Delete(path, -1) == nil {
			panic("a write that failed has taken effect")
		}
		return nil
	}))
}

func TestAReplyCanOvertakeAWatcher(t *testing.T) {
	createWatched := func(c recipes.Client) error {
		path := "/" + c.GUID()
		_, _, watch, _ := c.ExistsW(path)
		if _, err := c.Create(path, nil, zk.FlagPersistent); err == nil && !watch.Fired() {
			panic("overtaken")
		}
		return nil
	}
	for _, profile := range []recipes.Profile{recipes.Java, recipes.Curator, recipes.Kazoo} {
		mustRefute(t, probing(profile, "none", createWatched), history.Panic, "its watcher has yet to run")
	}
	mustProve(t, probing(recipes.Go, "none", createWatched))
}

func TestACallCanFailInEitherState(t *testing.T) {
	for _, profile := range []recipes.Profile{recipes.Java, recipes.Curator, recipes.Kazoo, recipes.Go} {
		for _, state := range []zk.State{zk.StateHasSession, zk.StateDisconnected} {
			s := probing(profile, "drop", func(c recipes.Client) error {
				return c.Retry(func() error {
					err := c.Sync("/")
					if errors.Is(err, zk.ErrConnectionClosed) && c.State() == state {
						panic("seen")
					}
					return err
				})
			})
			if profile == recipes.Go && state == zk.StateHasSession {
				mustProve(t, s)
			} else {
				mustRefute(t, s, history.Panic, "seen")
			}
		}
	}
}

// The last level of an endless search is played out straight after it is reported.
func TestAnInterruptWhileASuspicionIsPlayedOut(t *testing.T) {
	s := trial(1, "", recipes.Recipe{}, func(b base) recipes.Lock {
		return prober(func() error {
			for b.join() == nil {
			}
			return nil
		})
	})
	exploration, err := model.New(s.Scenario, s.Catalog())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	exploration.Progress = func(_ int64, depth int) {
		if depth > 16 {
			cancel()
			time.Sleep(50 * time.Millisecond) // for the search to hear of it
		}
	}
	if result, err := exploration.Run(ctx); err != nil || result.Verdict != history.Inconclusive {
		t.Errorf("got %v, %v", result, err)
	}
}

// A waiter may take over a node whose create it never heard back from, lose it, and then watch the same node as its successor.
func TestAWaiterThatHasLostANodeOfALostReplyIsNoHerd(t *testing.T) {
	short.SkipUnlessThorough(t)
	s := bounded("go-zookeeper", "outage", 3, 1)
	s.Property = history.Herd
	mustProve(t, s)
}
