package unmodified

import (
	"context"
	"errors"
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

// newLock builds the client's one Locker, unless it has done so before. Candidates are built as they are needed.
func (c *goClient) newLock() (recipes.Lock, error) {
	if c.run.check.Election {
		return &candidacy{client: c}, nil
	}
	if c.isSpent() {
		c.remark("gives up its object, whose session has ended, and makes another")
		if err := c.closeBuilt(); err != nil {
			return nil, err
		}
	}
	if c.built.Locker == nil {
		if err := c.build(); err != nil {
			return nil, err
		}
	}
	return &lock{client: c, locker: c.built.Locker, reader: c.built.Reader}, nil
}

// isSpent reports whether a lock in another process keeps failing, with no session and no sign of getting one.
// A handle of Java's dies with its session, and a program then starts afresh.
func (c *goClient) isSpent() bool {
	return c.run.check.Host != nil && c.built.Locker != nil && c.failures >= 2 &&
		c.Link().State != engine.Connected && !c.run.isOpen(c.Link().Session)
}

// closeBuilt closes what has been built, so that the client can be built again.
func (c *goClient) closeBuilt() error {
	closeIt := c.built.Close
	c.built, c.failures = Built{}, 0
	return c.call(recipes.Limit{}, func(context.Context) error {
		closeIt()
		c.left.Store(true)
		return nil
	})
}

func (c *goClient) build() error {
	c.left.Store(false)
	endpoint, err := c.run.pace.endpoint(c)
	if err != nil {
		return err
	}
	endpoint.Name, endpoint.client, endpoint.Run = c.Node.Name, c, c.run.ctx
	err = c.callWithTimeouts(recipes.Limit{}, func(context.Context) error {
		built, err := c.run.check.Build(endpoint)
		switch election := c.run.check.Election; {
		case err != nil:
		case election && (built.Candidate == nil || built.Close == nil):
			panic("the function that builds the candidate returned none, or no way to close it")
		case !election && built.Locker == nil:
			panic("the function that builds the lock returned nil")
		}
		c.post(func() { c.built = built }) // even if the run ends first, it has to be closed
		return err
	})
	if err != nil {
		c.built = Built{}
	} else {
		c.run.pace.gather(c)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		c.run.err = err
	}
	return err
}

// lock makes a Locker a recipes.Lock.
type lock struct {
	client         *goClient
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
	if optional.Polled == nil && l.client.run.engine.RealTime {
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
// cannot have won if rivals have rightly had the lock since before it last heard from the servers.
func (l *lock) Confirm(session znode.SessionID) (znode.SessionID, error) {
	c, rivals := l.client, 0
	for _, other := range c.run.clients {
		if other != c && !other.Muted && other.holdNumber > 0 && other.holdNumber <= c.holdsWhenAnswered && c.run.isOpen(other.holdSession) {
			rivals++
		}
	}
	// On real servers a rival that seems to hold rightly may be stale, since its expiry is found out later.
	if c.run.trial == nil && c.KnowsEnded(session) && l.reader == nil && rivals >= judge.Permits(&c.run.check.Recipe) {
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
	l.client.watchLoss(lost)
	return l.client.loss
}

func (l *lock) ask(f func()) {
	_ = l.client.call(recipes.Limit{}, func(context.Context) error {
		f()
		return nil
	})
}

func (l *lock) Reader() recipes.Lock { return &lock{client: l.client, locker: l.reader} }

// Acquire takes an error for a timeout if there was a rival to wait for, since the lock may have a limit of its own.
func (l *lock) Acquire(limit recipes.Limit) error {
	c := l.client
	hadRival, holdsBefore, began := c.run.hasRival(c.ID), c.run.holds, c.World.Now()
	patience := c.machine.Patience
	err := c.callWithTimeouts(limit, func(ctx context.Context) error {
		// Lock is what is called when nothing limits the wait, so that both get tried.
		if limited, ok := offered[contextLocker](l.locker, "LockContext"); ok && ctx != c.run.ctx {
			return limited.LockContext(ctx)
		}
		if timed, ok := offered[timedLocker](l.locker, "TryLock"); ok && limit.Deadline != nil {
			return tryLock(timed, patience)
		}
		return l.locker.Lock()
	})
	if c.lastAcquire, c.failures = 0, c.failures+1; err == nil {
		c.failures = 0
		c.run.reportAsking()
		return nil
	}
	c.lastAcquire = c.scheduler.CurrentAcquire().ID
	// A lock may take its deadline from the context, and keep back some of the time for cleaning up.
	if limit.Deadline != nil && errors.Is(err, context.DeadlineExceeded) && c.World.Now()-began < c.machine.Patience/2 {
		return earlyTimeout{err}
	}
	if limit.Deadline != nil && errors.Is(err, context.DeadlineExceeded) || hadRival || c.run.hasRival(c.ID) || c.run.holds > holdsBefore {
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
	if c := l.client; c.flag != nil && !c.hasReentered() {
		c.flag.stop()
	}
	return l.client.callWithTimeouts(recipes.Limit{}, func(context.Context) error { return l.locker.Unlock() })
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
func (c *goClient) callWithTimeouts(limit recipes.Limit, f func(context.Context) error) error {
	waitedBefore := c.waitedForServers()
	err := c.call(limit, f)
	var typed interface{ Timeout() bool }
	if err != nil && (errors.As(err, &typed) && typed.Timeout() || c.waitedForServers()-waitedBefore >= shortestTimeout) {
		return possibleTimeout{err}
	}
	return err
}
