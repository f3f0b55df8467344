package simtest_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/sim/simtest"
)

// latch is an election on the careful lock. Its zero value is sound, and so is a nervous one.
type latch struct {
	// nervous resigns at every disconnection, and stands again.
	nervous bool
	// retires does not stand again, and clings does not step down.
	retires, clings bool
	// forgets queues a second time, behind its own node.
	forgets bool
	// lateCallback is how long a win takes to reach the flag, by when it may have been lost.
	lateCallback time.Duration
}

// run stands until resigned is closed.
func (l latch) run(conn *zk.Conn, events <-chan zk.Event, resigned chan struct{}, elected, deposed func()) {
	lock := &careful{conn: conn, closed: resigned, permits: 1, kind: "w"}
	disconnected := make(chan struct{}, 1)
	go func() {
		for e := range events {
			if l.nervous && e.State == zk.StateDisconnected && len(disconnected) == 0 {
				disconnected <- struct{}{}
			}
		}
	}()
	for lock.Lock() == nil {
		if l.forgets {
			continue
		}
		if exists, _, gone, err := conn.ExistsW(lock.node); exists && err == nil {
			if l.lateCallback > 0 {
				time.AfterFunc(l.lateCallback, elected)
			} else {
				elected()
			}
			select {
			case <-gone:
			case <-disconnected:
			}
			if !l.clings {
				deposed()
			}
			if l.retires {
				return
			}
		}
		_ = lock.Unlock()
	}
}

func (l latch) polled(conn *zk.Conn, events <-chan zk.Event) simtest.Candidate {
	var leads atomic.Bool
	resigned := make(chan struct{})
	go l.run(conn, events, resigned, func() { leads.Store(true) }, func() { leads.Store(false) })
	return simtest.Candidate{IsLeader: leads.Load, Close: func() { close(resigned) }}
}

func (l latch) calling(conn *zk.Conn, events <-chan zk.Event) simtest.Candidate {
	resigned := make(chan struct{})
	return simtest.Callbacks(func(elected, deposed func()) error {
		go l.run(conn, events, resigned, elected, deposed)
		return nil
	}, func() {
		close(resigned)
		conn.Close()
	})
}

// slowly makes a candidate's answers out of date by the time that they arrive.
func slowly(delay time.Duration, c simtest.Candidate) simtest.Candidate {
	read := c.IsLeader
	c.IsLeader = func() bool {
		defer time.Sleep(delay)
		return read()
	}
	return c
}

// withSideSession has its last answer before it leads on a session that it then closes.
func withSideSession(n simtest.Network) (simtest.Candidate, error) {
	connect := func() (*zk.Conn, <-chan zk.Event, error) {
		return zk.Connect(n.Servers, n.SessionTimeout, zk.WithDialer(n.Dial), zk.WithLogger(quiet))
	}
	conn, events, err := connect()
	resigned := make(chan struct{})
	return simtest.Callbacks(func(elected, deposed func()) error {
		go latch{}.run(conn, events, resigned, func() {
			if side, _, err := connect(); err == nil {
				_, _, _ = side.Exists(dir)
				side.Close()
			}
			elected()
		}, deposed)
		return nil
	}, func() {
		close(resigned)
		conn.Close()
	}), err
}

// flagged is a lock whose Held is a flag, which falls when its node goes.
type flagged struct {
	*careful
	gone *<-chan zk.Event
	// delay is how long an answer takes to arrive.
	delay time.Duration
}

func (l flagged) Lock() error {
	err := l.careful.Lock()
	*l.gone = nil
	if exists, _, gone, err := l.conn.ExistsW(l.node); exists && err == nil {
		*l.gone = gone
	}
	return err
}

func (l flagged) Held() bool {
	defer time.Sleep(l.delay)
	return *l.gone != nil && len(*l.gone) == 0
}

func withFlag(delay time.Duration) connBuilder {
	return altered(func(l *careful) simtest.Locker { return flagged{l, new(<-chan zk.Event), delay} })
}

// heldBy is a lock with a Held of a test's choosing.
type heldBy struct {
	simtest.Locker
	held func() bool
}

func (l heldBy) Held() bool { return l.held() }

func withHeld(held func(*careful) bool) connBuilder {
	return altered(func(l *careful) simtest.Locker { return heldBy{l, func() bool { return held(l) }} })
}

// asksServers blocks for as long as they are out of reach.
func asksServers(l *careful) (exists bool) {
	node := l.node
	_ = l.retry(func() (err error) {
		exists, _, err = l.conn.Exists(node)
		return err
	})
	return exists
}

// timed waits for so long, and then takes its node away. With hasty it does not wait at all.
type timed struct {
	*careful
	hasty bool
}

func (l timed) TryLock(limit time.Duration) (bool, error) {
	if names, _, _ := l.conn.Children(dir); len(names) > 0 {
		if !l.hasty {
			time.Sleep(limit)
		}
		return false, nil
	}
	return true, l.Lock()
}

func TestSoundElectionsAndFlagsPass(t *testing.T) {
	short.Skip(t)
	few := seeds(60)
	for name, check := range map[string]func(*testing.T){
		"polled":    func(t *testing.T) { simtest.CheckElection(t, latch{}.polled, seeds(200)) },
		"callbacks": func(t *testing.T) { simtest.CheckElection(t, latch{}.calling, few) },
		"nervous":   func(t *testing.T) { simtest.CheckElection(t, latch{nervous: true}.polled, seeds(200)) },
		"answers that are out of date": func(t *testing.T) {
			simtest.CheckElection(t, func(conn *zk.Conn, events <-chan zk.Event) simtest.Candidate {
				return slowly(700*time.Millisecond, latch{nervous: true}.polled(conn, events))
			}, few)
		},
		"a second session that comes and goes": func(t *testing.T) {
			simtest.CheckElectionDialer(t, withSideSession, simtest.Seeds(1, 20), noFaults)
		},
		"own dialer": func(t *testing.T) {
			simtest.CheckElectionDialer(t, func(n simtest.Network) (simtest.Candidate, error) {
				conn, events, err := zk.Connect(n.Servers, n.SessionTimeout, zk.WithDialer(n.Dial), zk.WithLogger(quiet))
				return latch{}.calling(conn, events), err
			}, few)
		},
		"servers": func(t *testing.T) {
			simtest.CheckElectionServers(t, func(servers []string) (simtest.Candidate, error) {
				conn, events, err := zk.Connect(servers, 10*time.Second, zk.WithLogger(quiet))
				return latch{}.calling(conn, events), err
			}, few)
		},
		"servers in real time": func(t *testing.T) {
			short.SkipUnlessThorough(t)
			t.Parallel()
			simtest.CheckElectionServers(t, func(servers []string) (simtest.Candidate, error) {
				conn, events, err := zk.Connect(servers, 10*time.Second, zk.WithLogger(quiet))
				return slowly(20*time.Millisecond, latch{nervous: true}.calling(conn, events)), err
			}, simtest.Seeds(1, 6), simtest.Rounds(1), simtest.Faults(faults.Drop), simtest.InProcess())
		},
		"a held flag": func(t *testing.T) { simtest.CheckConn(t, withFlag(0), few, simtest.Faults(faults.Expire, faults.Drop)) },
		"a slow held flag": func(t *testing.T) {
			simtest.CheckConn(t, withFlag(700*time.Millisecond), few, simtest.Property(history.LossNotice))
		},
		"held asks the servers": func(t *testing.T) { simtest.CheckConn(t, withHeld(asksServers), few) },
		"held never returns after an expiry": func(t *testing.T) {
			simtest.CheckConn(t, withHeld(func(l *careful) bool {
				if l.conn.SessionID() != l.session {
					<-l.closed
				}
				return true
			}), few, simtest.Faults(faults.Expire))
		},
		"timed": func(t *testing.T) {
			simtest.CheckConn(t, altered(func(l *careful) simtest.Locker { return timed{careful: l} }), simtest.Seeds(1, 20), noFaults, simtest.Property(history.Exclusion))
		},
	} {
		t.Run(name, check)
	}
}

func init() {
	add := func(name, want string, check func(*testing.T)) { failures[name] = failure{check, want} }
	elect := func(build func(*zk.Conn, <-chan zk.Event) simtest.Candidate, opts ...simtest.Option) func(*testing.T) {
		return func(t *testing.T) { simtest.CheckElection(t, build, append(opts, simtest.First())...) }
	}
	add("late-callback", `(?s)FAIL  exclusion: c\d and c\d both lead .*leads, while c\d still does`,
		elect(latch{nervous: true, lateCallback: 50 * time.Millisecond}.calling, simtest.Property(history.Exclusion)))
	add("late-flag", `FAIL  exclusion: c\d and c\d both lead`, elect(latch{nervous: true, lateCallback: 50 * time.Millisecond}.polled, simtest.Property(history.Exclusion)))
	add("retires", `(?s)FAIL  progress: c\d never gets to lead.*steps down.*progress/does-not-stand-again`, elect(latch{retires: true}.polled))
	add("clings", `FAIL  loss-notice: c\d has learnt that its session ended, and still says that it leads`,
		elect(latch{clings: true}.polled, simtest.Faults(faults.Expire), simtest.Property(history.LossNotice)))
	add("clings-and-retires", `FAIL  loss-notice: `, elect(latch{clings: true, retires: true}.polled, simtest.Faults(faults.Expire)))
	add("queues-twice", `(?s)FAIL  orphan: c\d leaves \S+ behind as it queues again.*orphan/kept-after-error`, elect(latch{forgets: true}.polled, noFaults))
	add("hangs-behind-itself", `(?s)FAIL  progress: .*progress/kept-after-error`, elect(latch{forgets: true}.polled, noFaults, simtest.Property(history.Progress)))
	add("flag-panics", `FAIL  panic: c\d panics: no flag`, elect(func(*zk.Conn, <-chan zk.Event) simtest.Candidate {
		return simtest.Candidate{IsLeader: func() bool { panic("no flag") }}
	}))
	add("start-fails", `FAIL  panic: c\d fails to start, and no fault explains it: no way`, elect(func(*zk.Conn, <-chan zk.Event) simtest.Candidate {
		return simtest.Candidate{Start: func() error { return errors.New("no way") }, IsLeader: func() bool { return false }}
	}))
	add("no-flag", `simtest: .*a Candidate needs IsLeader`, elect(func(*zk.Conn, <-chan zk.Event) simtest.Candidate { return simtest.Candidate{} }))
	add("fair-election", `simtest: .*none of a lock's other promises`, elect(latch{}.polled, simtest.Fair()))
	add("always-held", `FAIL  loss-notice: `, func(t *testing.T) {
		checkFirst(t, withHeld(func(*careful) bool { return true }), simtest.Faults(faults.Expire), simtest.Property(history.LossNotice))
	})
	add("never-held", `FAIL  panic: c\d is told that the lock is lost, and no fault`, func(t *testing.T) {
		checkFirst(t, withHeld(func(*careful) bool { return false }))
	})
	add("held-by-two", `FAIL  exclusion: c\d and c\d both hold`, func(t *testing.T) {
		checkFirst(t, altered(func(l *careful) simtest.Locker {
			l.permits = 2
			return heldBy{l, func() bool { return asksServers(l) }}
		}), noFaults)
	})
	add("hasty-try", `FAIL  deadline: c\d gives up before`, func(t *testing.T) {
		checkFirst(t, altered(func(l *careful) simtest.Locker { return timed{l, true} }), noFaults, simtest.Property(history.Deadline))
	})
}
