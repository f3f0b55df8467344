package locks_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

// crowd is a client whose every node is the last in sequence. It meets a rival in
// each directory that has one, and the rival stays throughout every wait.
type crowd struct {
	recipes.Client
	rivals map[string]string
	// waited is the end of each wait, and rivalLeaves has the rival go unannounced at that moment.
	waited      func() error
	rivalLeaves bool

	interrupt recipes.Signal
	// interruptedDeletes counts the deletes that an interrupt would have cut short.
	interruptedDeletes int
}

func (*crowd) GUID() string               { return strings.Repeat("0", 32) }
func (*crowd) SessionID() int64           { return 1 }
func (*crowd) Retry(f func() error) error { return f() }

func (c *crowd) Interruptibly(cancel recipes.Signal, f func() error) error {
	defer func(outer recipes.Signal) { c.interrupt = outer }(c.interrupt)
	c.interrupt = cancel
	return f()
}

func (*crowd) Create(path string, _ []byte, _ int32) (string, error) { return path + "2147483647", nil }

func (c *crowd) Delete(string, int32) error {
	if c.interrupt != nil && c.interrupt.Fired() {
		c.interruptedDeletes++
	}
	return nil
}

func (c *crowd) Survey(path string, rule recipes.Rule) (recipes.Answer, error) {
	dir, own := znode.Split(path)
	if rival, found := c.rivals[dir]; found {
		return rule([]string{rival, own}, own), nil
	}
	return rule([]string{own}, own), nil
}

func (c *crowd) SurveyW(path string, rule recipes.Rule) (recipes.Answer, recipes.Watch, error) {
	answer, err := c.Survey(path, rule)
	return answer, nil, err
}

func (*crowd) GetW(path string) ([]byte, recipes.Stat, recipes.Watch, error) {
	switch {
	case !znode.ValidPath(path, false):
		return nil, nil, nil, zk.ErrInvalidPath
	case strings.Contains(path, "--"):
		return nil, nil, nil, errors.New("a node with a negative number is watched")
	default:
		return nil, nil, nil, nil
	}
}

func (c *crowd) Wait(recipes.Limit, ...recipes.Signal) error {
	if c.rivalLeaves {
		c.rivals = nil
	}
	return c.waited()
}

func (c *crowd) acquire(t *testing.T, recipe recipes.Recipe, limit recipes.Limit) error {
	t.Helper()
	lock, err := recipe.New(c, "/locks")
	if err != nil {
		t.Fatal(err)
	}
	return lock.Acquire(limit)
}

func TestCuratorLooksOnceMoreWhenItsTimeIsUp(t *testing.T) {
	for dir, recipe := range map[string]recipes.Recipe{"/locks": locks.CuratorMutex(), "/locks/leases": locks.CuratorSemaphoreMutex()} {
		for rivalLeaves, want := range map[bool]error{true: nil, false: recipes.ErrTimeout} {
			var deadline recipes.Latch
			c := &crowd{rivals: map[string]string{dir: "lock-0000000000"}, rivalLeaves: rivalLeaves, waited: func() error {
				deadline.Fire()
				return recipes.ErrTimeout
			}}
			if err := c.acquire(t, recipe, recipes.Limit{Deadline: &deadline}); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", recipe.Name, err, want)
			}
		}
	}
}

func TestAnInterruptedMultiLockRollsBackWhileStillInterrupted(t *testing.T) {
	var cancel recipes.Latch
	c := &crowd{rivals: map[string]string{"/locks/b": "lock-0000000000"}, waited: func() error {
		cancel.Fire()
		return recipes.ErrCancelled
	}}
	if err := c.acquire(t, locks.CuratorMultiLock(), recipes.Limit{Cancel: &cancel}); !errors.Is(err, recipes.ErrCancelled) || c.interruptedDeletes != 2 {
		t.Errorf("got %v, and %d interrupted deletes", err, c.interruptedDeletes)
	}
}

func TestGoZookeeperCannotWaitForANegativeNumber(t *testing.T) {
	c := &crowd{rivals: map[string]string{"/locks": "lock--2147483648"}}
	if err := c.acquire(t, locks.GoZookeeper(), recipes.Limit{}); !errors.Is(err, zk.ErrInvalidPath) {
		t.Errorf("got %v", err)
	}
}

func TestCuratorForgetsANodeWhoseSecondCreateLosesItsReply(t *testing.T) {
	for _, name := range []string{"curator-mutex", "curator-semaphore-mutex"} {
		searchtest.Of(name, "", history.Orphan).MustFail(t, "FAIL  orphan", "the create returned no path")
	}
}

// bereft is a client whose nodes in one directory vanish, and which is interrupted as it backs off.
type bereft struct {
	crowd
	dir    string
	cancel recipes.Latch
	tries  int
}

func (*bereft) Jitter(time.Duration) time.Duration { return 0 }
func (b *bereft) Sleep(time.Duration)              { b.cancel.Fire() }

func (b *bereft) Survey(path string, rule recipes.Rule) (recipes.Answer, error) {
	if !strings.HasPrefix(path, b.dir) {
		return b.crowd.Survey(path, rule)
	}
	b.tries++
	return recipes.Answer{Missing: true}, nil
}

func (b *bereft) SurveyW(path string, rule recipes.Rule) (recipes.Answer, recipes.Watch, error) {
	answer, err := b.Survey(path, rule)
	return answer, nil, err
}

func TestCuratorDoesNotStartOverAfterAnInterruptedBackOff(t *testing.T) {
	for dir, recipe := range map[string]recipes.Recipe{"/locks": locks.CuratorMutex(), "/locks/leases": locks.CuratorSemaphoreMutex()} {
		c := &bereft{dir: dir}
		lock, err := recipe.New(c, "/locks")
		if err != nil {
			t.Fatal(err)
		}
		if err := lock.Acquire(recipes.Limit{Cancel: &c.cancel}); !errors.Is(err, zk.ErrNoNode) || c.tries != 1 {
			t.Errorf("%s: got %v after %d tries", recipe.Name, err, c.tries)
		}
	}
}
