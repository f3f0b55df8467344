package sim_test

import (
	"errors"
	"testing"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

// tampered is the fenced lock with some of its methods replaced.
type tampered struct {
	recipes.Lock
	acquire func(recipes.Limit) error
	token   func() int64
	lost    func() recipes.Signal
}

func (l *tampered) Acquire(limit recipes.Limit) error { return l.acquire(limit) }
func (l *tampered) Token() int64                      { return l.token() }
func (l *tampered) Lost() recipes.Signal              { return l.lost() }

func tamper(change func(c recipes.Client, l *tampered)) recipes.Recipe {
	recipe := locks.Fenced()
	build := recipe.New
	recipe.Name, recipe.New = "tampered", func(c recipes.Client, path string) (recipes.Lock, error) {
		inner, err := build(c, path)
		l := &tampered{inner, inner.Acquire, inner.(recipes.Fencing).Token, inner.(recipes.Losable).Lost}
		change(c, l)
		return l, err
	}
	return recipe
}

func promising(recipe recipes.Recipe, promise func(*recipes.Recipe)) recipes.Recipe {
	recipe.Name = "tampered"
	promise(&recipe)
	return recipe
}

func TestEveryPropertyCanFail(t *testing.T) {
	short.Skip(t)
	tests := []struct {
		property history.Property
		faults   string
		recipe   recipes.Recipe
		phrase   string
	}{
		{history.Exclusion, "none", tamper(func(_ recipes.Client, l *tampered) {
			l.acquire = func(recipes.Limit) error { return nil }
			l.token, l.lost = func() int64 { return 0 }, func() recipes.Signal { return nil }
		}), "both hold /locks"},
		{history.Exclusion, "none", promising(locks.CuratorSemaphore(3), func(r *recipes.Recipe) { r.Permits = 2 }), "permits"},
		{history.Resource, "pause", promising(locks.CuratorMutex(), func(r *recipes.Recipe) { r.Workload = "counter" }), "stale holder"},
		{history.Resource, "pause", promising(locks.CuratorMutex(), func(r *recipes.Recipe) { r.Workload = "orders" }), "does not add up"},
		{history.Resource, "expire", promising(locks.CuratorMutex(), func(r *recipes.Recipe) { r.Workload = "tickets" }), "oversells"},
		{history.Fencing, "none", tamper(func(_ recipes.Client, l *tampered) {
			token := l.token
			l.token = func() int64 { return token() % 4 }
		}), "token"},
		{history.Progress, "none", tamper(func(c recipes.Client, l *tampered) {
			l.acquire = func(recipes.Limit) error { return c.Wait(recipes.Limit{}, &recipes.Latch{}) }
		}), "c1 has no node and waits"},
		{history.Progress, "none", tamper(func(c recipes.Client, l *tampered) {
			l.acquire = func(recipes.Limit) error {
				for {
					_ = c.Sync("/")
				}
			}
		}), "keeps trying"},
		{history.Progress, "none", tamper(func(c recipes.Client, l *tampered) {
			l.acquire = func(recipes.Limit) error {
				for {
					c.Rand(2)
				}
			}
		}), "loops without ever blocking"},
		{history.Orphan, "none", tamper(func(c recipes.Client, l *tampered) {
			acquire := l.acquire
			l.acquire = func(limit recipes.Limit) error {
				_, _ = c.Create("/litter-"+c.GUID(), nil, 1)
				return acquire(limit)
			}
		}), "leaves /litter-"},
		{history.LossNotice, "expire", tamper(func(_ recipes.Client, l *tampered) {
			l.lost = func() recipes.Signal { return nil }
		}), "stays silent"},
		{history.Fairness, "none", promising(locks.SingleNode(), func(r *recipes.Recipe) { r.Fair = true }), "overtakes"},
		{history.Progress, "none", promising(locks.Fenced(), func(r *recipes.Recipe) { r.Permits = 2 }), "has room for it"},
		{history.Deadline, "none", tamper(func(_ recipes.Client, l *tampered) {
			acquire := l.acquire
			l.acquire = func(recipes.Limit) error { return acquire(recipes.Limit{}) }
		}), "ignores its limit"},
		{history.Deadline, "none", tamper(func(_ recipes.Client, l *tampered) {
			acquire := l.acquire
			l.acquire = func(limit recipes.Limit) error {
				if limit.Deadline != nil {
					limit.Deadline = recipes.When(func() bool { return true })
				}
				return acquire(limit)
			}
		}), "gives up before its limit"},
		{history.Leak, "none", tamper(func(c recipes.Client, l *tampered) {
			acquire := l.acquire
			l.acquire = func(limit recipes.Limit) error {
				_, _, _, _ = c.ExistsW("/gone-" + c.GUID())
				return acquire(limit)
			}
		}), "it still watches /gone-"},
		{history.LateNotice, "outage", promising(locks.Fenced(), func(r *recipes.Recipe) {
			build := r.New
			r.New = func(c recipes.Client, path string) (recipes.Lock, error) {
				inner, err := build(c, path)
				return &waitsForExpiry{Lock: inner, c: c}, err
			}
		}), "still silent"},
		{history.Herd, "none", promising(locks.SingleNode(), func(r *recipes.Recipe) { r.NoHerd = true }), "wakes 2 waiters"},
		{history.Panic, "none", tamper(func(_ recipes.Client, l *tampered) {
			l.acquire = func(recipes.Limit) error { panic("boom") }
		}), "properties_test.go"},
		{history.Panic, "none", tamper(func(_ recipes.Client, l *tampered) {
			l.acquire = func(recipes.Limit) error { return errors.New("out of sorts") }
		}), "no fault explains it: out of sorts"},
		{history.Panic, "none", tamper(func(_ recipes.Client, l *tampered) {
			l.lost = func() recipes.Signal { return recipes.When(func() bool { return true }) }
		}), "is told that the lock is lost, and no fault explains it"},
	}
	covered := map[history.Property]bool{}
	for _, test := range tests {
		covered[test.property] = true
		t.Run(string(test.property)+"/"+test.phrase, func(t *testing.T) {
			t.Parallel()
			s := searchtest.Of("tampered", test.faults, test.property, test.recipe)
			failure := s.MustFail(t, "FAIL  "+string(test.property), test.phrase)
			if again := s.Replay(t, failure.Run, searchtest.StepsAlone); again.Verdict != history.Fail {
				t.Errorf("from its steps: %s", again.Reason)
			}
		})
	}
	if len(covered) != len(history.Properties()) {
		t.Errorf("only %v are covered", covered)
	}
}

// waitsForExpiry has no token, and gives its lost signal only once it has been told that its session is over.
type waitsForExpiry struct {
	recipes.Lock
	c recipes.Client
}

func (l *waitsForExpiry) Lost() recipes.Signal {
	session := l.c.SessionID()
	return recipes.When(func() bool { return l.c.SessionID() != session })
}

// A lock that polls makes many calls while it rightly waits.
func TestPollingIsNotALivelock(t *testing.T) {
	short.Skip(t)
	recipe := tamper(func(c recipes.Client, l *tampered) {
		acquire := l.acquire
		l.acquire = func(limit recipes.Limit) error {
			for limit.Err() == nil {
				if err := acquire(recipes.Limit{Deadline: recipes.When(func() bool { return true })}); !errors.Is(err, recipes.ErrTimeout) {
					return err
				}
				c.Sleep(c.Jitter(20 * time.Millisecond))
			}
			return limit.Err()
		}
	})
	recipe.Fair, recipe.NoHerd = false, false
	searchtest.Of("tampered", "", "", recipe).MustPass(t, 150)
}

// hasty waits only a moment for its release, which then carries on in the background.
type hasty struct {
	recipes.Lock
	c recipes.Client
}

func (l hasty) Release() error {
	timer := l.c.After(time.Microsecond)
	defer timer.Stop()
	if l.c.Wait(recipes.Limit{Deadline: timer}, l.c.Go(func() { _ = l.Lock.Release() })) != nil {
		return errors.New("too slow")
	}
	return nil
}

func TestATimeoutExplainsAnyCallsError(t *testing.T) {
	recipe := recipes.Recipe{Name: "hasty", Profile: recipes.Java}
	recipe.New = func(c recipes.Client, path string) (recipes.Lock, error) {
		if c.Rand(2) == 0 {
			return nil, recipes.ErrTimeout
		}
		lock, err := locks.SingleNode().New(c, path)
		return hasty{lock, c}, err
	}
	searchtest.Of(recipe.Name, "none", "", recipe).MustPass(t, 20)
}
