package simtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	seedsearch "github.com/zksim/zksim/sim/internal/search"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

// Locker is a lock that was not written for zksim. A *zk.Lock is one. These
// methods are used too, if it has them:
//
//	LockContext(context.Context) error   // in place of Lock, when an acquire may be given up
//	TryLock(time.Duration) (bool, error) // likewise, if it has no LockContext
//	Lost() <-chan struct{}               // asked for after each acquire
//	Token() int64                        // likewise
//	Held() bool                          // polled during a hold, if it has no Lost
//	RLock() error; RUnlock() error       // the read side
//	Close() error, or Close()            // when a run is over
type Locker interface {
	Lock() error
	Unlock() error
}

// connRuns is how many runs a check in virtual time makes by default.
const connRuns = 2000

// CheckConn ends the test as failed if a lock on go-zookeeper breaks a property, or
// if the search is inconclusive. In each run every client gets a connection of its
// own, in a [testing/synctest] bubble, and build makes its one Locker. Each distinct failure is shrunk,
// repeated, and told as a story.
//
// The connection may have no session yet, and build may block until it has.
func CheckConn(t *testing.T, build func(conn *zk.Conn, events <-chan zk.Event) Locker, opts ...Option) {
	t.Helper()
	checkInBubbles(t, opts, lock(func(e unmodified.Endpoint) (Locker, func(), error) {
		conn, events := e.Connect()
		return build(conn, events), conn.Close, nil
	}))
}

// Network is how one client of [CheckDialer] reaches the simulated servers.
type Network struct {
	// Name is the client's, as a host name would be. It stays the same when the client restarts.
	Name string
	// Servers are addresses that only Dial can reach.
	Servers []string
	// SessionTimeout is the one to ask for, since each seed has its own. Another will do.
	SessionTimeout time.Duration
	Dial           func(network, address string, timeout time.Duration) (net.Conn, error)
}

// CheckDialer is [CheckConn] for any client library that takes a dialer, such as a
// fork of go-zookeeper. The Locker's Close should close its connection.
func CheckDialer(t *testing.T, build func(Network) (Locker, error), opts ...Option) {
	t.Helper()
	checkInBubbles(t, opts, lock(func(e unmodified.Endpoint) (Locker, func(), error) {
		locker, err := build(networkOf(e))
		return locker, nil, err
	}))
}

func networkOf(e unmodified.Endpoint) Network {
	return Network{e.Name, e.Servers, e.SessionTimeout, e.Dial}
}

// subject is the lock or the election that is checked.
type subject struct {
	election bool
	build    func(*setup, unmodified.Endpoint) (unmodified.Built, error)
}

// lock takes a function that makes a client's Locker, and may add a function that closes its connection.
func lock(build func(unmodified.Endpoint) (Locker, func(), error)) subject {
	return subject{build: func(s *setup, e unmodified.Endpoint) (unmodified.Built, error) { return s.assemble(build(e)) }}
}

func (sub subject) newSetup() setup {
	if sub.election {
		return newSetup(recipes.Recipe{Name: "election"})
	}
	return newSetup(recipes.Recipe{})
}

func checkInBubbles(t *testing.T, opts []Option, sub subject) {
	t.Helper()
	s := sub.newSetup()
	s.Seeds = connRuns
	checkSubject(t, s, opts, sub, func(c *unmodified.Check, ctx context.Context) (*scenario.Result, error) {
		return c.InBubbles(ctx, t)
	})
}

func checkSubject(t testing.TB, s setup, opts []Option, sub subject, search func(*unmodified.Check, context.Context) (*scenario.Result, error)) {
	t.Helper()
	if err := s.apply(opts); err != nil {
		t.Fatalf("simtest: %v", err)
	}
	result, err := search(&unmodified.Check{
		Scenario: s.Scenario, Recipe: s.catalog[0], Others: s.catalog[1:], EveryPair: !s.fixesSeeds, Election: sub.election,
		Build: func(e unmodified.Endpoint) (unmodified.Built, error) { return sub.build(&s, e) },
	}, t.Context())
	if err != nil {
		t.Fatalf("simtest: %v", err)
	}
	text := tell(result, func(i int, f scenario.Finding) string {
		return "  again:  " + againHint(f) + "\n" + savePage(t, result, i)
	})
	if result.Verdict != history.Pass {
		t.Fatalf("%s", text)
	}
	t.Log(text)
}

func againHint(f scenario.Finding) string {
	hint := fmt.Sprintf("add the option simtest.Seeds(%d, 1)", f.Seed)
	if f.Reproduced < f.Attempts {
		hint += ", and give go test -count 20"
	}
	return hint
}

// CheckServers is [CheckConn] for code that takes only addresses. The simulated
// servers listen on loopback in real time, and grant sessions of at most 2 s.
// Each client has addresses of its own, and build makes its one Locker, whose Close
// should close its connection.
//
// It makes 96 runs at once, so build must be safe for concurrent use. A failure is
// shrunk in one round, and repeated 4 times.
func CheckServers(t testing.TB, build func(servers []string) (Locker, error), opts ...Option) {
	t.Helper()
	checkOnLoopback(t, opts, lock(func(e unmodified.Endpoint) (Locker, func(), error) {
		locker, err := build(e.Servers)
		return locker, nil, err
	}))
}

func checkOnLoopback(t testing.TB, opts []Option, sub subject) {
	t.Helper()
	s := sub.newSetup()
	s.Seeds, s.Workers, s.Timing = 96, 96, unmodified.RealTimeTiming
	checkSubject(t, s, opts, sub, func(c *unmodified.Check, ctx context.Context) (*scenario.Result, error) {
		return c.OnLoopback(ctx, seedsearch.Search{ShrinkBudget: 1})
	})
}

// assemble finds a Locker's other parts.
func (s *setup) assemble(locker Locker, closeConn func(), err error) (unmodified.Built, error) {
	if err != nil || locker == nil {
		return unmodified.Built{Close: closeConn}, err
	}
	if err := workload.CheckMethods[optional](locker); err != nil {
		return unmodified.Built{Close: closeConn}, fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	built := unmodified.Built{Locker: locker, Close: closeConn}
	if s.readSide != nil {
		if built.Reader = s.readSide(locker); built.Reader == nil {
			return unmodified.Built{Close: closeConn}, errors.New("the function given to ReadSide returned nil")
		}
	} else if both, ok := locker.(readLocker); ok {
		built.Reader = reader{both}
		if signal, ok := locker.(losable); ok {
			built.Reader = losableReader{reader{both}, signal}
		} else if flag, ok := locker.(polled); ok {
			built.Reader = polledReader{reader{both}, flag}
		}
	}
	var closeLock func()
	switch closer := locker.(type) {
	case io.Closer:
		closeLock = func() { _ = closer.Close() } // the run is over
	case interface{ Close() }:
		closeLock = closer.Close
	}
	if closeLock != nil {
		built.Close = func() {
			if closeConn != nil {
				time.AfterFunc(2*time.Second, closeConn) // the lock may be closing it too, and two at once would stop virtual time
			}
			closeLock()
		}
	}
	return built, nil
}

type readLocker interface {
	RLock() error
	RUnlock() error
}

type reader struct{ both readLocker }

func (r reader) Lock() error   { return r.both.RLock() }
func (r reader) Unlock() error { return r.both.RUnlock() }

type losable interface{ Lost() <-chan struct{} }

// losableReader is the read side of a lock whose lost signal serves both sides.
type losableReader struct {
	reader
	losable
}

type polled interface{ Held() bool }

// polledReader is the same for a polled flag.
type polledReader struct {
	reader
	polled
}

// optional has the methods that bring on checks of their own.
type optional interface {
	readLocker
	LockContext(context.Context) error
	losable
	polled
	Token() int64
}
