package simtest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/sim/simtest"
)

// guarded holds a mutex across its calls, while another goroutine keeps asking for it.
type guarded struct {
	*careful
	mu *sync.RWMutex
}

func withMutex(of func() *sync.RWMutex) connBuilder {
	return altered(func(l *careful) simtest.Locker { return guarded{l, of()} })
}

func ownMutex() *sync.RWMutex { return new(sync.RWMutex) }

func (l guarded) Lock() error   { return l.under(l.careful.Lock) }
func (l guarded) Unlock() error { return l.under(l.careful.Unlock) }

func (l guarded) under(call func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	go func() {
		l.mu.RLock()
		defer l.mu.RUnlock()
	}()
	return call()
}

// local lets one of its goroutines at a time go to the servers.
type local struct {
	*careful
	mu sync.Mutex
}

func (l *local) Lock() error {
	l.mu.Lock()
	err := l.careful.Lock()
	if err != nil {
		l.mu.Unlock()
	}
	return err
}

func (l *local) Unlock() error {
	defer l.mu.Unlock()
	return l.careful.Unlock()
}

// background makes its calls on a goroutine that its first acquire has started.
type background struct {
	local
	once sync.Once
	jobs chan func()
}

func (l *background) Lock() error {
	l.once.Do(func() {
		l.jobs = make(chan func())
		go func() {
			for job := range l.jobs {
				job()
			}
		}()
	})
	l.mu.Lock()
	done := make(chan error)
	l.jobs <- func() { done <- l.careful.Lock() }
	err := <-done
	if err != nil {
		l.mu.Unlock()
	}
	return err
}

// dispatcher has one goroutine take and release the lock for its callers in turn, and no mutex.
type dispatcher struct {
	asked, releasing   chan struct{}
	acquired, released chan error
}

func newDispatcher(l *careful) simtest.Locker {
	d := dispatcher{make(chan struct{}), make(chan struct{}), make(chan error), make(chan error)}
	go func() {
		for range d.asked {
			err := l.Lock()
			if d.acquired <- err; err == nil {
				<-d.releasing
				d.released <- l.Unlock()
			}
		}
	}()
	return d
}

func (d dispatcher) Lock() error {
	d.asked <- struct{}{}
	return <-d.acquired
}

func (d dispatcher) Unlock() error {
	d.releasing <- struct{}{}
	return <-d.released
}

// failingInOutages builds a lock only if its first call is answered, and otherwise leaves its connection open.
func failingInOutages(t *testing.T) func(simtest.Network) (simtest.Locker, error) {
	failed := map[string]int{}
	return func(n simtest.Network) (simtest.Locker, error) {
		conn, events := n.Connect()
		if _, err := conn.Sync("/"); err != nil {
			if failed[n.Name]++; failed[n.Name] > 30 {
				t.Errorf("%s has been built %d times in a row", n.Name, failed[n.Name])
			}
			return nil, err
		}
		failed[n.Name] = 0
		return owning{newCareful(conn, events), conn}, nil
	}
}

// besidePolling gives each client a second connection, on which it lists a node for reasons of its own.
func besidePolling(path string, build connBuilder) func(simtest.Network) (simtest.Locker, error) {
	return func(n simtest.Network) (simtest.Locker, error) {
		conn, events := n.Connect()
		side, _ := n.Connect()
		go func() {
			for range events {
				continue
			}
			side.Close()
		}()
		go func() {
			for {
				time.Sleep(100 * time.Millisecond)
				if _, _, err := side.Children(path); errors.Is(err, zk.ErrClosing) {
					return
				}
			}
		}()
		return owning{build(conn, events), conn}, nil
	}
}

func TestOrdinaryGoPasses(t *testing.T) {
	short.Skip(t)
	few := seeds(100)
	for name, check := range map[string]func(*testing.T){
		"a mutex across calls": func(t *testing.T) { simtest.CheckConn(t, withMutex(ownMutex), few) },
		"only addresses":       func(t *testing.T) { simtest.CheckServers(t, connecting(withMutex(ownMutex)), few) },
		"a second connection": func(t *testing.T) {
			simtest.CheckDialer(t, besidePolling("/settings", newCareful), simtest.Seeds(1, 30), simtest.Faults(faults.Expire))
		},
		"a second connection that reads the queue": func(t *testing.T) {
			simtest.CheckDialer(t, besidePolling(dir, newCareful), simtest.Seeds(1, 30), simtest.Faults(faults.Expire))
		},
		"a context from outside": func(t *testing.T) {
			simtest.CheckConn(t, doing(func(*careful) error {
				go func() { <-t.Context().Done() }()
				select {
				case <-t.Context().Done():
				case <-time.After(time.Second):
				}
				return nil
			}), simtest.Seeds(1, 20))
		},
		"a mutex that is held from outside": func(t *testing.T) {
			var mu sync.Mutex
			mu.Lock()
			time.AfterFunc(150*time.Millisecond, mu.Unlock)
			simtest.CheckConn(t, doing(func(*careful) error {
				mu.Lock()
				defer mu.Unlock()
				return nil
			}), simtest.Seeds(1, 20))
		},
		"goroutines that share a connection": func(t *testing.T) {
			simtest.CheckConn(t, newCareful, seeds(200), simtest.Threads(2), simtest.Fair(), simtest.NoHerd())
		},
		"goroutines with signals and limits":  func(t *testing.T) { simtest.CheckConn(t, adapted, few, simtest.Threads(2)) },
		"goroutines that dial for themselves": func(t *testing.T) { simtest.CheckDialer(t, dialling(newCareful), few, simtest.Threads(2)) },
		"goroutines that share a lock": func(t *testing.T) {
			simtest.CheckConn(t, altered(func(l *careful) simtest.Locker { return &local{careful: l} }), few, simtest.SharedLock(3))
		},
		"a shared lock that calls in the background": func(t *testing.T) {
			simtest.CheckConn(t, altered(func(l *careful) simtest.Locker { return &background{local: local{careful: l}} }), few, simtest.SharedLock(2))
		},
		"a shared lock with a dispatcher": func(t *testing.T) { simtest.CheckConn(t, altered(newDispatcher), few, simtest.SharedLock(3)) },
		"a pool of timers": func(t *testing.T) {
			timers := sync.Pool{New: func() any { return time.NewTimer(time.Hour) }}
			simtest.CheckConn(t, doing(func(*careful) error {
				timer := timers.Get().(*time.Timer)
				timer.Reset(time.Millisecond)
				<-timer.C
				timers.Put(timer)
				return nil
			}), simtest.Seeds(1, 20))
		},
		"retries for ever once it is closed": func(t *testing.T) {
			simtest.CheckConn(t, func(conn *zk.Conn, events <-chan zk.Event) simtest.Locker {
				go func() {
					for {
						if _, _, changed, err := conn.ExistsW("/settings"); err == nil {
							<-changed
						}
					}
				}()
				return newCareful(conn, events)
			}, simtest.Seeds(1, 20))
		},
		"listens for signals": func(t *testing.T) {
			simtest.CheckConn(t, doing(func(*careful) error {
				ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
				defer stop()
				time.Sleep(time.Second)
				return ctx.Err()
			}), simtest.Seeds(1, 10), noFaults)
		},
		"leaks a connection at each failed build": func(t *testing.T) {
			simtest.CheckDialer(t, failingInOutages(t), simtest.Seeds(1, 3), simtest.Faults(faults.None),
				simtest.Plan(faults.Fault{Kind: faults.Outage, Client: 1, Step: &faults.Step{Call: faults.Sync, When: faults.Before}, For: time.Minute}))
		},
		"a name and a session timeout": func(t *testing.T) {
			simtest.CheckDialer(t, func(n simtest.Network) (simtest.Locker, error) {
				if host, _ := os.Hostname(); !strings.HasPrefix(n.Name, "c") || host != n.Name || n.SessionTimeout <= 0 {
					t.Errorf("got the name %q, the host %q and the timeout %v", n.Name, host, n.SessionTimeout)
				}
				conn, events := n.Connect()
				return owning{newCareful(conn, events), conn}, nil
			}, simtest.Seeds(1, 20))
		},
		"a process ID for each start": func(t *testing.T) {
			simtest.CheckConn(t, func(conn *zk.Conn, events <-chan zk.Event) simtest.Locker {
				if _, err := conn.Create(fmt.Sprint("/", os.Getpid()), nil, 0, open); errors.Is(err, zk.ErrNodeExists) {
					t.Errorf("two processes have had the ID %d", os.Getpid())
				}
				return newCareful(conn, events)
			}, simtest.Seeds(1, 20), simtest.Faults(faults.RestartClient))
		},
		"no real socket": func(t *testing.T) {
			server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = server.Close() }()
			simtest.CheckConn(t, doing(func(*careful) error {
				_, byName := net.Dial("tcp", server.Addr().String())
				if _, byAddress := net.DialTCP("tcp", nil, server.Addr().(*net.TCPAddr)); byName == nil || byAddress == nil {
					t.Error("a dial has reached a real socket")
				}
				return nil
			}), simtest.Seeds(1, 20))
		},
	} {
		t.Run(name, check)
	}
}

// racing panics if its racers come in reverse order.
func racing(race func() []int) connBuilder {
	return doing(func(*careful) error {
		if order := race(); fmt.Sprint(order) == "[2 1 0]" {
			panic("in reverse")
		}
		return nil
	})
}

var races = map[string]func() (order []int){
	"goroutines": func() (order []int) {
		var racers sync.WaitGroup
		var mu sync.Mutex
		for i := range 3 {
			racers.Go(func() {
				runtime.Gosched()
				mu.Lock()
				defer mu.Unlock()
				order = append(order, i)
			})
		}
		racers.Wait()
		return order
	},
	"select": func() (order []int) {
		ready := [3]chan int{make(chan int, 1), make(chan int, 1), make(chan int, 1)}
		for i, c := range ready {
			c <- i
		}
		for range ready {
			select {
			case i := <-ready[0]:
				order = append(order, i)
			case i := <-ready[1]:
				order = append(order, i)
			case i := <-ready[2]:
				order = append(order, i)
			}
		}
		return order
	},
	"a-large-map": func() (order []int) {
		all := map[string]int{}
		for i := range 100 {
			all[fmt.Sprint(i)] = i
		}
		for _, i := range all {
			if i < 3 {
				order = append(order, i)
			}
		}
		return order
	},
	"timers": func() (order []int) {
		fired := make(chan int, 3)
		for i := range 3 {
			time.AfterFunc(time.Millisecond, func() { fired <- i })
		}
		return []int{<-fired, <-fired, <-fired}
	},
	"critical-sections": func() (order []int) { // one racer must come between the two steps of the other
		var racers sync.WaitGroup
		var mu sync.Mutex
		for i := range 2 {
			racers.Go(func() {
				for _, step := range [][]int{{2, 0}, {1}}[i] {
					mu.Lock()
					order = append(order, step)
					mu.Unlock()
				}
			})
		}
		racers.Wait()
		return order
	},
	"math-rand": func() []int { return rand.Perm(3) },
}

// lateCallback panics when a watch that it no longer needs fires.
func lateCallback(l *careful) error {
	if l.node == "" {
		return nil
	}
	_, _, changed, err := l.conn.ChildrenW(dir)
	if err == nil {
		go func() {
			if e := <-changed; e.Type == zk.EventNodeChildrenChanged {
				panic("nobody is waiting")
			}
		}()
	}
	return nil
}

type resetAfterHandshake struct {
	net.Conn
	writes int
}

func (c *resetAfterHandshake) Write(data []byte) (int, error) {
	if c.writes++; c.writes > 1 {
		return 0, syscall.ECONNRESET
	}
	return c.Conn.Write(data)
}

var processWide sync.RWMutex

// deadlocks keeps a mutex if it has had to wait for a rival.
func deadlocks(mu *sync.Mutex) func(*careful) error {
	return func(l *careful) error {
		mu.Lock()
		if rivals, _, _ := l.conn.Children(dir); len(rivals) == 0 {
			mu.Unlock()
		}
		return nil
	}
}

func init() {
	add := func(name, want string, build connBuilder, opts ...simtest.Option) {
		failures[name] = failure{func(t *testing.T) { checkFirst(t, build, opts...) }, want}
	}
	const here = `goroutines_test.go:\d+`
	for name, race := range races {
		add("order-of-"+name, `FAIL  panic: c\d panics: in reverse .* 20 of 20 repeats`, racing(race), noFaults)
	}
	add("panic-on-its-own-goroutine", `(?s)FAIL  panic: c\d panics: nobody is waiting .*shrunk.* 20 of 20 repeats.* at `+here+`.*in simtest_test.lateCallback.func1, \S+`+here, doing(lateCallback))
	add("panic-in-a-timer", `(?s)FAIL  panic: c1 panics: too late.*`+here, doing(func(*careful) error {
		time.AfterFunc(time.Millisecond, func() { panic("too late") })
		return nil
	}))
	add("unlocks-twice", `(?s)FAIL  panic: c1 panics: sync: unlock of unlocked mutex.*`+here, doing(func(*careful) error {
		new(sync.Mutex).Unlock()
		return nil
	}))
	add("exits", `(?s)FAIL  panic: c\d ends the program with exit code 1.*`+here+`.*output: \S+\.log`, doing(func(l *careful) error {
		if _, err := l.conn.Sync("/"); err != nil {
			log.Fatal(err)
		}
		return nil
	}))
	add("deadlocks", `(?s)FAIL  progress: .* 20 of 20 repeats.*is blocked at `+here+` \(on a mutex\)`, func(conn *zk.Conn, events <-chan zk.Event) simtest.Locker {
		return doing(deadlocks(new(sync.Mutex)))(conn, events)
	})
	add("clients-share-a-mutex", `simtest: at seed \d+ the clients hang while they share a mutex`, withMutex(func() *sync.RWMutex { return &processWide }))
	var once sync.Once
	add("sets-up-once", `simtest: a run that has passed fails when it is played again.*sync.Once`, doing(func(l *careful) error {
		once.Do(func() { _, _ = l.conn.Create("/app", nil, 0, open) })
		_, _, err := l.conn.Get("/app")
		return err
	}))
	var outlives sync.WaitGroup
	add("keeps-a-wait-group", `(?s)simtest: the lock keeps something from one run to the next.*`+here, doing(func(*careful) error {
		outlives.Add(1)
		return nil
	}))
	hourly := time.NewTicker(time.Hour)
	add("waits-for-real-time", `simtest: at seed \d+ the lock waits at `+here+` for a timer or ticker that was made outside the run`, doing(func(*careful) error {
		<-hourly.C
		return nil
	}))
	failures["cannot-write-its-login-again"] = failure{func(t *testing.T) {
		simtest.CheckDialer(t, func(n simtest.Network) (simtest.Locker, error) {
			dial, dials := n.Dial, 0
			n.Dial = func(network, address string, timeout time.Duration) (net.Conn, error) {
				conn, err := dial(network, address, timeout)
				if dials++; dials == 2 {
					conn = &resetAfterHandshake{Conn: conn}
				}
				return conn, err
			}
			return dialling(loggingIn(password))(n)
		}, simtest.First(), simtest.Clients(1), simtest.Rounds(1), simtest.Plan(faults.Fault{Kind: faults.Drop, Client: 1, Step: &faults.Step{Call: faults.Hold}}))
	}, `(?s)FAIL  progress: .*conn.go:\d+ \(a deadlock in go-zookeeper itself\)`}
	add("polls-in-vain", `(?s)FAIL  progress: .*id: +progress/keeps-trying`, doing(func(l *careful) error {
		for _, err := l.conn.Create("/tried", nil, 0, open); err != nil; _, err = l.conn.Create("/tried", nil, 0, open) {
			time.Sleep(10 * time.Second)
		}
		return nil
	}), noFaults)
	add("spins", `(?s)simtest: virtual time has stopped.*`+here+`: .*loops without waiting`, doing(func(*careful) error {
		for {
			runtime.Gosched()
		}
	}))
	add("overflows-its-stack", `(?s)simtest: the test's child process has ended.*stack overflow`, doing(func(*careful) error {
		var deeper func(context.Context) error
		deeper = func(ctx context.Context) error { return errors.Join(deeper(ctx)) }
		debug.SetMaxStack(1 << 20)
		return deeper(context.Background())
	}))
	add("dials-elsewhere", `simtest: the lock dials 127.0.0.1:9, and`, doing(func(*careful) error {
		_, err := net.Dial("tcp", "127.0.0.1:9")
		return err
	}))
	add("one-node-for-two-goroutines", `(?s)FAIL  \w+: .*c\d\.2`, newCareful, simtest.SharedLock(2), noFaults)
	add("goroutines-on-a-stock-lock", `(?s)FAIL  exclusion: .* 20 of 20 repeats.*creates \S+ at lock.go:\d+`, stock, simtest.Threads(2), simtest.Property(history.Exclusion))
	failures["shuffles-its-servers"] = failure{func(t *testing.T) {
		simtest.CheckServers(t, connecting(stock), simtest.First(), simtest.Property(history.Exclusion), simtest.Faults(faults.Expire))
	}, `FAIL  exclusion: .*shrunk to 2 clients .*; fails in 20 of 20 repeats`}
}
