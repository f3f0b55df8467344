package simtest_test

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/zkconn"
	"github.com/zksim/zksim/sim/internal/testprocess"
	"github.com/zksim/zksim/sim/simtest"
)

type connBuilder = func(*zk.Conn, <-chan zk.Event) simtest.Locker

func stock(conn *zk.Conn, _ <-chan zk.Event) simtest.Locker { return zk.NewLock(conn, dir, open) }

func adapted(conn *zk.Conn, events <-chan zk.Event) simtest.Locker {
	lock, err := zkconn.New(conn, events).NewLock(locks.Fenced(), dir)
	if err != nil {
		panic(err)
	}
	return lock
}

// altered builds careful locks, and lets a test change or wrap each.
func altered(alter func(*careful) simtest.Locker) connBuilder {
	return func(conn *zk.Conn, events <-chan zk.Event) simtest.Locker {
		return alter(newCareful(conn, events).(*careful))
	}
}

func withPermits(n int) connBuilder {
	return altered(func(l *careful) simtest.Locker {
		l.permits = n
		return l
	})
}

func readSide(kind string) simtest.Option {
	return simtest.ReadSide(func(writer simtest.Locker) simtest.Locker {
		reader := *writer.(*careful)
		reader.kind = kind
		return &reader
	})
}

// before does something ahead of each acquire.
type before struct {
	*careful
	do func(*careful) error
}

func (l before) Lock() error {
	if err := l.do(l.careful); err != nil {
		return err
	}
	return l.careful.Lock()
}

func doing(do func(*careful) error) connBuilder {
	return altered(func(l *careful) simtest.Locker { return before{l, do} })
}

// literal tries its release again only after the errors that go-zookeeper has names for.
type literal struct{ *careful }

func (l literal) Unlock() error {
	for {
		err := l.conn.Delete(l.node, -1)
		if !errors.Is(err, zk.ErrConnectionClosed) && !errors.Is(err, zk.ErrNoServer) && !errors.Is(err, zk.ErrSessionExpired) {
			return recipes.Ignore(err, zk.ErrNoNode)
		}
	}
}

type deaf struct{ *careful }

func (deaf) Lost() <-chan struct{} { return make(chan struct{}) }

type flatToken struct{ *careful }

func (flatToken) Token() int64 { return 1 }

type unsignedToken struct{ *careful }

func (unsignedToken) Token() uint64 { return 1 }

type closesLate struct{ owning }

func (l closesLate) Lock() error {
	err := l.owning.Lock()
	if err == nil {
		time.AfterFunc(time.Microsecond, l.conn.Close)
	}
	return err
}

// impatient gives up at once if the lock is taken, and closes the connection that is not its own.
type impatient struct{ *careful }

func (l impatient) Lock() error {
	if names, _, _ := l.conn.Children(dir); len(names) > 0 {
		return errors.New("busy")
	}
	return l.careful.Lock()
}

func (l impatient) Close() { go l.conn.Close() }

type freeReader struct{ *careful }

func (freeReader) RLock() error   { return nil }
func (freeReader) RUnlock() error { return nil }

// nesting lets its holder lock it again.
type nesting struct {
	*careful
	depth int
	// step is what a re-entry adds to the depth, which should be 1.
	step int
}

func nested(step int) connBuilder {
	return altered(func(l *careful) simtest.Locker { return &nesting{careful: l, step: step} })
}

func (l *nesting) Lock() error {
	if l.depth > 0 {
		l.depth += l.step
		return nil
	}
	err := l.careful.Lock()
	if err == nil {
		l.depth = 1
	}
	return err
}

func (l *nesting) Unlock() error {
	if l.depth = max(l.depth-1, 0); l.depth > 0 {
		return nil
	}
	return l.careful.Unlock()
}

// leaver gives up by leaving its acquire to itself.
type leaver struct{ *careful }

func (l leaver) LockContext(ctx context.Context) error {
	attempt, done := *l.careful, make(chan error, 1)
	go func() { done <- attempt.Lock() }()
	select {
	case err := <-done:
		*l.careful = attempt
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// asking goes to the servers for its token and its lost signal.
type asking struct{ *careful }

func (l asking) Token() (czxid int64) {
	_ = l.retry(func() error {
		_, stat, err := l.conn.Exists(l.node)
		if err == nil {
			czxid = stat.Czxid
		}
		return err
	})
	return czxid
}

func (l asking) Lost() <-chan struct{} {
	lost := make(chan struct{})
	exists, _, gone, err := l.conn.ExistsW(l.node)
	go func() {
		if exists && err == nil {
			<-gone
		}
		close(lost)
	}()
	return lost
}

// hurried waits only so long for its release, which then carries on in the background.
type hurried struct {
	*careful
	wait time.Duration
	err  error
}

func hurrying(wait time.Duration, err error) connBuilder {
	return altered(func(l *careful) simtest.Locker { return hurried{l, wait, err} })
}

func (l hurried) Unlock() error {
	held, done := *l.careful, make(chan error, 1)
	go func() { done <- held.Unlock() }()
	select {
	case err := <-done:
		return err
	case <-time.After(l.wait):
		return l.err
	}
}

// deafReader tells only its writers of a loss.
type deafReader struct {
	asking
	reading bool
}

func (l *deafReader) RLock() error {
	l.reading = true
	return l.Lock()
}

func (l *deafReader) RUnlock() error {
	l.reading = false
	return l.Unlock()
}

func (l *deafReader) Lost() <-chan struct{} {
	if l.reading {
		return nil
	}
	return l.asking.Lost()
}

// forgetful leaves its node after a failed release, until its next acquire.
type forgetful struct{ *careful }

func (l forgetful) Lock() error {
	if l.node != "" {
		_ = l.careful.Unlock()
	}
	return l.careful.Lock()
}

func (l forgetful) Unlock() error { return l.conn.Delete(l.node, -1) }

// owning closes its own connection.
type owning struct {
	simtest.Locker
	conn *zk.Conn
}

func (l owning) Close() { l.conn.Close() }

var quiet = log.New(io.Discard, "", 0)

func dialling(build connBuilder) func(simtest.Network) (simtest.Locker, error) {
	return func(n simtest.Network) (simtest.Locker, error) {
		conn, events, err := zk.Connect(n.Servers, 10*time.Second, zk.WithDialer(n.Dial), zk.WithLogger(quiet))
		if err != nil {
			return nil, err
		}
		return owning{build(conn, events), conn}, nil
	}
}

func connecting(build connBuilder) func([]string) (simtest.Locker, error) {
	return func(servers []string) (simtest.Locker, error) {
		conn, events, err := zk.Connect(servers, 10*time.Second, zk.WithLogger(quiet))
		if err != nil {
			return nil, err
		}
		return owning{build(conn, events), conn}, nil
	}
}

// sessionEach opens a session for each hold, and releases by closing it.
type sessionEach struct {
	open func() (simtest.Locker, error)
	held owning
	// hasty closes it as soon as the lock is won.
	hasty bool
}

func (l *sessionEach) Lock() error {
	locker, err := l.open()
	if err != nil {
		return err
	}
	l.held = locker.(owning)
	if err = l.held.Lock(); err != nil || l.hasty {
		l.held.Close()
	}
	return err
}

func (l *sessionEach) Unlock() error {
	l.held.Close()
	return nil
}

func withSessionEach(hasty bool) func(simtest.Network) (simtest.Locker, error) {
	return func(n simtest.Network) (simtest.Locker, error) {
		return &sessionEach{open: func() (simtest.Locker, error) { return dialling(stock)(n) }, hasty: hasty}, nil
	}
}

func TestSoundLockersPass(t *testing.T) {
	short.Skip(t)
	few := seeds(100)
	for name, check := range map[string]func(*testing.T){
		"careful": func(t *testing.T) {
			simtest.CheckConn(t, newCareful, seeds(400), simtest.Fair(), simtest.NoHerd())
		},
		"fenced":                             func(t *testing.T) { simtest.CheckConn(t, adapted, seeds(300), simtest.Workload("counter")) },
		"semaphore":                          func(t *testing.T) { simtest.CheckConn(t, withPermits(2), few, simtest.Permits(2)) },
		"read-write":                         func(t *testing.T) { simtest.CheckConn(t, newCareful, few, readSide("r")) },
		"re-entrant":                         func(t *testing.T) { simtest.CheckConn(t, nested(1), few, simtest.Reentrant()) },
		"miscounts, but is never re-entered": func(t *testing.T) { simtest.CheckConn(t, nested(2), simtest.Seeds(1, 20), noFaults) },
		"beside":                             func(t *testing.T) { simtest.CheckConn(t, adapted, few, simtest.Beside(locks.Fenced())) },
		"parallel": func(t *testing.T) {
			t.Parallel()
			simtest.CheckConn(t, newCareful, few)
		},
		"own dialer": func(t *testing.T) { simtest.CheckDialer(t, dialling(newCareful), few) },
		"a session each": func(t *testing.T) {
			simtest.CheckDialer(t, withSessionEach(false), simtest.Seeds(1, 20), simtest.Faults(faults.None))
		},
		"gives up by itself": func(t *testing.T) {
			simtest.CheckConn(t, altered(func(l *careful) simtest.Locker { return impatient{l} }), few)
		},
		"asks for its token and its signal": func(t *testing.T) {
			simtest.CheckConn(t, altered(func(l *careful) simtest.Locker { return asking{l} }), few, simtest.Faults(faults.Expire))
		},
		"a release that times out": func(t *testing.T) {
			simtest.CheckConn(t, hurrying(time.Microsecond, context.DeadlineExceeded), simtest.Seeds(1, 10), noFaults)
		},
		"a release that gives up in a stall": func(t *testing.T) {
			simtest.CheckConn(t, hurrying(time.Second, errors.New("no answer")), simtest.Seeds(1, 60), noFaults)
		},
		"large data, only after a fault": func(t *testing.T) {
			simtest.CheckConn(t, doing(func(l *careful) error {
				if l.session == 0 || l.session == l.conn.SessionID() {
					return nil
				}
				return l.retry(func() error {
					_, err := l.conn.Set(dir, make([]byte, 4096), -1)
					return err
				})
			}), simtest.Seeds(1, 30))
		},
		"a long sleep": func(t *testing.T) {
			simtest.CheckConn(t, doing(func(*careful) error {
				time.Sleep(time.Minute)
				return nil
			}), simtest.Seeds(1, 10))
		},
		"large data": func(t *testing.T) {
			simtest.CheckConn(t, doing(func(l *careful) error {
				if _, err := l.conn.Create("/large", make([]byte, 100_000), 0, open); err != nil && !errors.Is(err, zk.ErrNodeExists) {
					return err
				}
				_, _, err := l.conn.Get("/large")
				return err
			}), simtest.Seeds(1, 5))
		},
		"in process": func(t *testing.T) { simtest.CheckConn(t, newCareful, few, simtest.InProcess()) },
		"servers in real time": func(t *testing.T) {
			short.SkipUnlessThorough(t)
			t.Parallel()
			simtest.CheckServers(t, connecting(adapted), simtest.Seeds(1, 16), simtest.Faults(faults.Expire, faults.Drop), simtest.InProcess())
		},
	} {
		t.Run(name, check)
	}
}

// seeds are the first n, or half as many without the tag live.
func seeds(n int64) simtest.Option {
	if !short.Thorough {
		n /= 2
	}
	return simtest.Seeds(1, n)
}

var noFaults = simtest.Faults(faults.None)

func checkFirst(t *testing.T, build func(*zk.Conn, <-chan zk.Event) simtest.Locker, opts ...simtest.Option) {
	t.Helper()
	simtest.CheckConn(t, build, append(opts, simtest.First())...)
}

// failure is a check that must fail, with how its message begins.
type failure struct {
	check func(*testing.T)
	want  string
}

var failures = map[string]failure{
	"stock": {func(t *testing.T) { simtest.CheckConn(t, stock, simtest.Seeds(1, 20)) }, `(?s)FAIL  \w+: .* fails in 20 of 20 repeats.*FAIL  orphan: .* distinct failures`},
	"stock-exclusion": {
		func(t *testing.T) { checkFirst(t, stock, simtest.Property(history.Exclusion)) },
		`(?s)FAIL  exclusion: .*opens a new session.*while c\d still does.*simtest.Seeds\(\d+, 1\)`,
	},
	"stock-beside-a-second-connection": {func(t *testing.T) {
		simtest.CheckDialer(t, besidePolling(dir, stock), simtest.Property(history.Exclusion), simtest.Faults(faults.Expire),
			simtest.Clients(2), simtest.Rounds(1), simtest.First())
	}, `(?s)FAIL  exclusion: .*exclusion/node-of-earlier-session`},
	"creates-at-any-version": {func(t *testing.T) {
		checkFirst(t, altered(func(l *careful) simtest.Locker {
			l.version = -1
			return l
		}))
	}, `(?s)FAIL  orphan: .*only by the leader's race`},
	"a-permit-too-many": {func(t *testing.T) { checkFirst(t, withPermits(3), simtest.Permits(2), noFaults) }, `(?s)FAIL  exclusion: .*page:   \S+\.html`},
	"free-reader": {
		func(t *testing.T) {
			checkFirst(t, altered(func(l *careful) simtest.Locker { return freeReader{l} }), noFaults)
		}, `FAIL  exclusion: .* for reading`,
	},
	"waits-for-itself": {func(t *testing.T) { checkFirst(t, newCareful, simtest.Reentrant(), noFaults) }, `FAIL  progress: `},
	"counts-re-entry-twice": {
		func(t *testing.T) { checkFirst(t, nested(2), simtest.Reentrant(), noFaults) }, `(?s)FAIL  orphan: .*re-enters`,
	},
	"does-not-count-re-entry": {
		func(t *testing.T) { checkFirst(t, nested(0), simtest.Reentrant(), noFaults) }, `(?s)FAIL  exclusion: .*releases its inner hold`,
	},
	"unfenced": {func(t *testing.T) { checkFirst(t, newCareful, simtest.Workload("counter")) }, `FAIL  resource: `},
	"deaf": {
		func(t *testing.T) { checkFirst(t, altered(func(l *careful) simtest.Locker { return deaf{l} })) }, `FAIL  loss-notice: `,
	},
	"deaf-reader": {func(t *testing.T) {
		checkFirst(t, altered(func(l *careful) simtest.Locker { return &deafReader{asking: asking{l}} }),
			simtest.Clients(1), simtest.Rounds(1), simtest.Plan(faults.Fault{Kind: faults.Expire, Client: 1, Step: &faults.Step{Call: faults.Hold}}))
	}, `FAIL  loss-notice: `},
	"blocks-all-until-its-next-acquire": {func(t *testing.T) {
		checkFirst(t, altered(func(l *careful) simtest.Locker { return forgetful{l} }), simtest.Clients(2), simtest.Rounds(1),
			simtest.Plan(faults.Fault{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Delete, When: faults.Before}}))
	}, `FAIL  orphan: .* after its release`},
	"knows-only-named-errors": {
		func(t *testing.T) {
			checkFirst(t, altered(func(l *careful) simtest.Locker { return literal{l} }))
		}, `(?s)FAIL  orphan: .*gets SocketError from delete.*write tcp`,
	},
	"flat-token": {
		func(t *testing.T) {
			checkFirst(t, altered(func(l *careful) simtest.Locker { return flatToken{l} }), noFaults)
		}, `FAIL  fencing: `,
	},
	"leaver": {
		func(t *testing.T) {
			checkFirst(t, altered(func(l *careful) simtest.Locker { return leaver{l} }), noFaults)
		}, `FAIL  orphan: .*context (canceled|deadline exceeded)`,
	},
	"closes-its-session": {func(t *testing.T) {
		simtest.CheckDialer(t, withSessionEach(true), noFaults, simtest.Clients(1), simtest.Rounds(1), simtest.First())
	}, `(?s)FAIL  exclusion: .*closes its session`},
	"panic": {
		func(t *testing.T) { checkFirst(t, doing(func(*careful) error { panic("oops") })) }, `(?s)FAIL  panic: c1 panics: oops.*conn_test.go`,
	},
	"never-connects": {func(t *testing.T) {
		simtest.CheckDialer(t, func(simtest.Network) (simtest.Locker, error) { return nothing{}, nil }, simtest.First())
	}, `simtest: the lock .* never writes`},
	"closes-it-a-moment-later": {func(t *testing.T) {
		checkFirst(t, func(conn *zk.Conn, _ <-chan zk.Event) simtest.Locker {
			return closesLate{owning{stock(conn, nil), conn}}
		}, noFaults, simtest.Clients(2), simtest.Rounds(1), simtest.Property(history.Exclusion))
	}, `(?s)FAIL  exclusion: .*page:   \S+\.html`},
	"nearly-a-token": {func(t *testing.T) {
		checkFirst(t, altered(func(l *careful) simtest.Locker { return unsignedToken{l} }))
	}, `simtest: .*Token is a func\(\) uint64, not a func\(\) int64`},
	"uses-kerberos": {func(t *testing.T) {
		checkFirst(t, doing(func(l *careful) error { return l.conn.AddAuth("sasl", []byte("a:b")) }))
	}, `simtest: the lock needs what the simulated servers do not have`},
	"threads-in-process": {
		func(t *testing.T) { checkFirst(t, stock, simtest.Threads(2), simtest.InProcess()) }, `simtest: threads: a client of unmodified code has one thread`,
	},
	"no-fault-struck": {
		func(t *testing.T) {
			checkFirst(t, newCareful, simtest.Seeds(1, 5), simtest.Plan(faults.Fault{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Multi, Nth: 99}}))
		}, `INCONCLUSIVE  lock: fault 1 of the plan`,
	},
	"on-servers": {
		func(t *testing.T) { simtest.CheckServers(t, connecting(withPermits(2)), noFaults, simtest.Seeds(1, 4)) }, `FAIL  exclusion: .* 20 of 20 repeats`,
	},
	"on-servers-in-real-time": {
		func(t *testing.T) {
			simtest.CheckServers(t, connecting(withPermits(2)), noFaults, simtest.Seeds(1, 4), simtest.InProcess())
		}, `FAIL  exclusion: .* of 4 repeats`,
	},
}

// nothing is no lock at all.
type nothing struct{}

func (nothing) Lock() error   { return nil }
func (nothing) Unlock() error { return nil }

// TestBrokenLockersFail runs each check in a process of its own, since it takes a real *testing.T and fails it.
func TestBrokenLockersFail(t *testing.T) {
	short.Skip(t)
	const variable = "SIMTEST_FAILURE"
	if name := os.Getenv(variable); name != "" {
		failures[name].check(t)
		return
	}
	if _, err := testprocess.Binary(); err != nil { // once, for all of them
		t.Fatal(err)
	}
	for name, failure := range failures {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-rapid.nofailfile")
		child.Env = append(os.Environ(), variable+"="+name)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output, err := child.CombinedOutput()
			if err == nil || !regexp.MustCompile(`_test.go:\d+: `+failure.want).Match(output) {
				t.Errorf("got %v and:\n%s", err, output)
			}
		})
	}
}
