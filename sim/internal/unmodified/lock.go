package unmodified

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim/internal/engine"
)

// Locker is an unmodified lock.
type Locker interface {
	Lock() error
	Unlock() error
}

// The methods that are used if a Locker has them.
type (
	contextLocker interface{ LockContext(context.Context) error }
	losable       interface{ Lost() <-chan struct{} }
	// timedLocker limits an acquire, in place of LockContext. False is a timeout.
	timedLocker interface {
		TryLock(time.Duration) (bool, error)
	}
	// polledLocker says whether its hold is still good, in place of Lost.
	polledLocker interface{ Held() bool }
)

// Proxy is a Locker that stands for one elsewhere, and so has methods that the real one may lack.
type Proxy interface {
	// Has reports whether the optional method with that Go name, such as "Held", may be called.
	Has(method string) bool
}

// offered returns a Locker's optional method, if it has it.
func offered[Method any](locker Locker, name string) (Method, bool) {
	method, has := locker.(Method)
	proxy, isProxy := locker.(Proxy)
	return method, has && (!isProxy || proxy.Has(name))
}

// Built is what a client is made of.
type Built struct {
	Locker Locker
	// Candidate takes the place of Locker in an election. It resigns by Close, and another is then built under the same name.
	Candidate Candidate
	// Reader is the read side, and Close frees the client. Either may be nil.
	Reader Locker
	Close  func()
	// Where, unless it is nil, says at which line of the user's code the call that is under way is.
	Where func() string
}

// newLock builds the thread's one Locker, unless it has done so before. Candidates are built as they are needed.
func (t *thread) newLock() (recipes.Lock, error) {
	if t.run.check.Election {
		return &candidacy{thread: t}, nil
	}
	if t.isSpent() {
		t.remark("gives up its object, whose session has ended, and makes another")
		if err := t.closeBuilt(); err != nil {
			return nil, err
		}
	}
	if first := t.threads[0]; t.run.check.SharedLock && t != first {
		t.scheduler.Await(signal(func() bool { return first.built.Locker != nil }))
		t.built = Built{Locker: first.built.Locker, Reader: first.built.Reader}
	}
	if t.built.Locker == nil {
		if err := t.build(); err != nil {
			return nil, err
		}
	}
	return &lock{thread: t, locker: t.built.Locker, reader: t.built.Reader}, nil
}

// isSpent reports whether a lock in another process keeps failing, with no session and no sign of getting one.
// A handle of Java's dies with its session, and a program then starts afresh.
func (t *thread) isSpent() bool {
	return t.run.check.Host != nil && t.built.Locker != nil && t.failures >= 2 &&
		t.Link().State != engine.Connected && !t.run.isOpen(t.Link().Session)
}

// closeBuilt closes what has been built, so that the client can be built again.
func (t *thread) closeBuilt() error {
	closeIt := t.built.Close
	t.built, t.failures = Built{}, 0
	return t.call(recipes.Limit{}, func(context.Context) error {
		closeIt()
		t.left.Store(true)
		return nil
	})
}

func (t *thread) build() error {
	t.left.Store(false)
	endpoint, err := t.run.pace.endpoint(t.goClient)
	if err != nil {
		return err
	}
	endpoint.Name, endpoint.thread, endpoint.Run = t.Node.Name, t, t.run.ctx
	pause := t.pauseBeforeBuild()
	err = t.callWithTimeouts(recipes.Limit{}, func(context.Context) error {
		time.Sleep(pause)
		built, err := t.run.check.Build(endpoint)
		switch election := t.run.check.Election; {
		case err != nil:
		case election && (built.Candidate == nil || built.Close == nil):
			panic("the function that builds the candidate returned none, or no way to close it")
		case !election && built.Locker == nil:
			panic("the function that builds the lock returned nil")
		}
		t.post(func() { t.built = built }) // even if the run ends first, it has to be closed
		return err
	})
	if err != nil {
		t.built = Built{}
		t.failedBuilds++
	} else {
		t.failedBuilds = 0
		t.run.pace.gather(t.goClient)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		t.run.err = err
	}
	return err
}

// pauseBeforeBuild grows while builds keep failing, as a supervisor's does. Each of them may leak a
// connection, which a program that exits would not, and an outage would otherwise leave thousands.
func (t *thread) pauseBeforeBuild() time.Duration {
	const atOnce, first, longest = 3, 100 * time.Millisecond, 5 * time.Second
	if t.failedBuilds < atOnce || t.run.engine.RealTime {
		return 0
	}
	return min(first<<min(t.failedBuilds-atOnce, 10), longest)
}

// lock makes a Locker a recipes.Lock.
type lock struct {
	thread         *thread
	locker, reader Locker
}

// Optional implements workload.Wrapper.
func (l *lock) Optional() (optional workload.Optional) {
	if _, ok := offered[losable](l.locker, "Lost"); ok {
		optional.Losable = l
	} else if polled, ok := offered[polledLocker](l.locker, "Held"); ok {
		held := polledLock{l, polled}
		optional.Losable, optional.Polled = held, held
	}
	if optional.Polled == nil && l.thread.run.engine.RealTime {
		optional.Polled = l
	}
	if _, ok := offered[recipes.Fencing](l.locker, "Token"); ok {
		optional.Fencing = l
	}
	if l.reader != nil {
		optional.ReadWrite = l
	}
	return optional
}

// Confirm gives the session on which a hold rests in real time, where an acquire that has won may be slow to
// return. If its client has learnt meanwhile that the session is over, the hold is only stale. But an acquire
// cannot have won if rivals have rightly had the lock since before that session ended.
func (l *lock) Confirm(session znode.SessionID) (znode.SessionID, error) {
	t, rivals := l.thread, 0
	for _, other := range t.run.threads {
		if other != t && !other.Muted && slices.Contains(other.openAtHold, session) && t.run.isOpen(other.holdSession) {
			rivals++
		}
	}
	// On real servers a rival that seems to hold rightly may be stale, since its expiry is found out later.
	if t.run.trial == nil && t.KnowsEnded(session) && l.reader == nil && rivals >= judge.Permits(&t.run.check.Recipe) {
		return 0, nil
	}
	return session, nil
}

// Token and Lost are calls of their own, made once the hold's session is settled. They
// may ask the servers, and be answered on a later session.
func (l *lock) Token() (token int64) {
	l.ask(func() { token = l.locker.(recipes.Fencing).Token() })
	return token
}

func (l *lock) Lost() recipes.Signal {
	var lost <-chan struct{}
	l.ask(func() { lost = l.locker.(losable).Lost() })
	l.thread.watchLoss(lost)
	return l.thread.loss
}

func (l *lock) ask(f func()) {
	_ = l.thread.call(recipes.Limit{}, func(context.Context) error {
		f()
		return nil
	})
}

func (l *lock) Reader() recipes.Lock { return &lock{thread: l.thread, locker: l.reader} }

// Acquire takes an error for a timeout if there was a rival to wait for, since the lock may have a limit of its own.
func (l *lock) Acquire(limit recipes.Limit) error {
	t := l.thread
	hadRival, holdsBefore, began := t.run.hasRival(t.ID), t.run.holds, t.World.Now()
	patience := t.machine.Patience
	err := t.callWithTimeouts(limit, func(ctx context.Context) error {
		// Lock is what is called when nothing limits the wait, so that both get tried.
		if limited, ok := offered[contextLocker](l.locker, "LockContext"); ok && ctx != t.run.ctx {
			return limited.LockContext(ctx)
		}
		if timed, ok := offered[timedLocker](l.locker, "TryLock"); ok && limit.Deadline != nil {
			return tryLock(timed, patience)
		}
		return l.locker.Lock()
	})
	if t.lastAcquire, t.failures = 0, t.failures+1; err == nil {
		t.failures = 0
		t.run.reportAsking()
		return nil
	}
	t.lastAcquire = t.owner.Open().ID
	// A lock may take its deadline from the context, and keep back some of the time for cleaning up.
	if limit.Deadline != nil && errors.Is(err, context.DeadlineExceeded) && t.World.Now()-began < t.machine.Patience/2 {
		return earlyTimeout{err}
	}
	if limit.Deadline != nil && errors.Is(err, context.DeadlineExceeded) || hadRival || t.run.hasRival(t.ID) || t.run.holds > holdsBefore {
		return possibleTimeout{err}
	}
	return err
}

// tryLock rounds the limit up to whole milliseconds, which are all that some locks can be told.
func tryLock(locker timedLocker, limit time.Duration) error {
	taken, err := locker.TryLock(limit.Truncate(time.Millisecond) + time.Millisecond)
	if err == nil && !taken {
		return context.DeadlineExceeded
	}
	return err
}

func (l *lock) Release() error {
	if t := l.thread; t.flag != nil && t.holds() <= 1 {
		t.flag.stop()
	}
	return l.thread.callWithTimeouts(recipes.Limit{}, func(context.Context) error { return l.locker.Unlock() })
}

// possibleTimeout is the error of a call that may have had a timeout of its own, which is out of sight.
type possibleTimeout struct{ error }

func (p possibleTimeout) Unwrap() error      { return p.error }
func (possibleTimeout) Is(target error) bool { return target == workload.ErrMayHaveTimedOut }

// earlyTimeout is the error of an acquire that says that its deadline has passed, long before it has.
type earlyTimeout struct{ error }

func (earlyTimeout) Is(target error) bool { return target == recipes.ErrTimeout }

// shortestTimeout is shorter than any that a lock would allow the servers.
const shortestTimeout = 50 * time.Millisecond

// callWithTimeouts is call, but takes an error for a timeout if its type says so, or if the servers have kept the lock waiting.
// A lock that fails for any other reason does so in the many runs whose servers are fast, too.
func (t *thread) callWithTimeouts(limit recipes.Limit, f func(context.Context) error) error {
	waitedBefore := t.waitedForServers()
	err := t.call(limit, f)
	var typed interface{ Timeout() bool }
	if err != nil && (errors.As(err, &typed) && typed.Timeout() || t.waitedForServers()-waitedBefore >= shortestTimeout) {
		return possibleTimeout{err}
	}
	return err
}
