package sim_test

import (
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
)

// These locks are broken in ways that could leave a property with nothing to object to.

func TestALockThatIsAlwaysLostFails(t *testing.T) {
	tests := map[string]func(recipes.Client, *tampered){
		"none": func(c recipes.Client, l *tampered) { // its lease runs out while it acquires
			var lease recipes.Signal
			acquire := l.acquire
			l.acquire = func(limit recipes.Limit) error {
				lease = c.After(time.Nanosecond)
				return acquire(limit)
			}
			l.lost = func() recipes.Signal { return lease }
		},
		"drop": func(c recipes.Client, l *tampered) { // its signal is never made anew
			once := c.SessionW()
			l.lost = func() recipes.Signal { return once }
		},
	}
	for kinds, change := range tests {
		searchtest.Of("tampered", kinds, "", tamper(change)).MustFail(t, "progress: ", "lost as soon as it is acquired")
	}
}

func TestAShortLeaseIsNotFutile(t *testing.T) {
	leased := tamper(func(c recipes.Client, l *tampered) {
		lost := l.lost
		l.lost = func() recipes.Signal {
			lease, claim := c.After(time.Millisecond), lost()
			return recipes.When(func() bool { return lease.Fired() || claim.Fired() })
		}
	})
	searchtest.Of("tampered", "", "", leased).MustPass(t, 300)
}

type (
	unsignedToken  struct{ recipes.Lock }
	tokenByPointer struct{ recipes.Lock }
	lostLatch      struct{ recipes.Lock }
	oddReader      struct{ recipes.Lock }
)

func (unsignedToken) Token() uint64      { return 7 }
func (*tokenByPointer) Token() int64     { return 7 }
func (lostLatch) Lost() *recipes.Latch   { return &recipes.Latch{} }
func (l oddReader) Reader() recipes.Lock { return lostLatch(l) }

func wrapped(inner recipes.Recipe, wrap func(recipes.Lock) recipes.Lock) recipes.Recipe {
	return promising(inner, func(r *recipes.Recipe) {
		r.New = func(c recipes.Client, path string) (recipes.Lock, error) {
			lock, err := inner.New(c, path)
			return wrap(lock), err
		}
	})
}

func TestAMethodThatIsNearlyAFacetFails(t *testing.T) {
	for phrase, wrap := range map[string]func(recipes.Lock) recipes.Lock{
		"Token is a func() uint64":        func(l recipes.Lock) recipes.Lock { return unsignedToken{l} },
		"Token only as a pointer":         func(l recipes.Lock) recipes.Lock { return tokenByPointer{l} },
		"Lost is a func() *recipes.Latch": func(l recipes.Lock) recipes.Lock { return lostLatch{l} },
		"not a func() recipes.Signal":     func(l recipes.Lock) recipes.Lock { return oddReader{l} },
	} {
		searchtest.Of("tampered", "none", "", wrapped(locks.Fenced(), wrap)).MustFail(t, phrase)
	}
}

// flagged remembers that it has been re-entered, and not how often.
type flagged struct {
	recipes.Lock
	held, nested bool
}

func (l *flagged) Acquire(limit recipes.Limit) (err error) {
	if l.nested = l.held; !l.held {
		err = l.Lock.Acquire(limit)
		l.held = err == nil
	}
	return err
}

func (l *flagged) Release() error {
	if l.nested || !l.held {
		l.nested = false
		return nil
	}
	l.held = false
	return l.Lock.Release()
}

func TestReentryIsCounted(t *testing.T) {
	recipe := wrapped(locks.Fenced(), func(l recipes.Lock) recipes.Lock { return &flagged{Lock: l} })
	searchtest.Of("tampered", "none", history.Exclusion, recipe).MustFail(t, "both hold")
}

func TestALargeSemaphoreIsFilled(t *testing.T) {
	const permits = 30
	semaphore := func(admits int) searchtest.Search {
		recipe := promising(locks.CuratorSemaphore(admits), func(r *recipes.Recipe) {
			r.Permits, r.Timed, r.Cancellable = permits, false, false
		})
		search := searchtest.Of("tampered", "none", history.Exclusion, recipe)
		search.Clients, search.Rounds, search.Seeds = permits+1, 1, 30
		return search
	}
	if result := semaphore(permits + 1).Whole(t); result.Verdict != history.Fail {
		t.Errorf("one holder too many: %v", result.Verdict)
	}
	semaphore(permits).MustPass(t, 30)

	few := semaphore(permits)
	few.Clients = permits
	if result := few.Whole(t); result.Verdict != history.Inconclusive || !strings.Contains(result.Reason, "never has to keep anyone out") {
		t.Errorf("too few clients: %v, %s", result.Verdict, result.Reason)
	}
}

func TestAStoryTellsOfALongTimer(t *testing.T) {
	impatient := tamper(func(c recipes.Client, l *tampered) {
		l.acquire = func(recipes.Limit) error { return c.Wait(recipes.Limit{}, c.After(30*time.Second)) }
		l.token, l.lost = func() int64 { return 0 }, func() recipes.Signal { return nil }
	})
	searchtest.Of("tampered", "none", history.Exclusion, impatient).MustFail(t, "has a timer of 30s fire")
}
