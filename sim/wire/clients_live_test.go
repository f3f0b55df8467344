//go:build live

package wire_test

import (
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/testkit/zktest/libraries"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/wiretest"
	"github.com/zksim/zksim/sim/wire"
)

func TestMain(m *testing.M) {
	defer zktest.Stop()
	defer libraries.Stop()
	m.Run()
}

const session = 30 * time.Second

type locker interface {
	Lock() error
	Unlock() error
}

// contender takes a share of a lock's room.
type contender struct {
	open  func(*testing.T, *wire.Ensemble) locker
	share int32
}

func library(kind libraries.Kind, share int32) contender {
	kind.Retries, kind.TrackEnsemble = 29, true
	return contender{func(t *testing.T, e *wire.Ensemble) locker { return kind.Open(t, e.ConnectString(), session, "/lock") }, share}
}

// goLock asks again after an error in Unlock, which go-zookeeper does not retry.
type goLock struct{ lock *zk.Lock }

func (l goLock) Lock() error { return l.lock.Lock() }

func (l goLock) Unlock() (err error) {
	waittest.Within(patience, func() bool {
		err = l.lock.Unlock()
		return err == nil
	})
	return err
}

func openGo(t *testing.T, e *wire.Ensemble) locker {
	conn, _, err := zk.Connect(e.Addresses(), session, zk.WithLogger(log.New(io.Discard, "", 0)))
	must(t, err)
	t.Cleanup(conn.Close)
	return goLock{zk.NewLock(conn, "/lock", open)}
}

// crashLeader returns once another server leads, and so every connection has been broken.
func crashLeader(t *testing.T, e *wire.Ensemble) {
	must(t, e.Inject(faults.Fault{Kind: faults.CrashServer, Servers: faults.Servers{faults.Leader}, For: time.Hour}))
	waittest.Until(t, "another server leads", func() bool {
		return wiretest.Status(e.Addresses()[0], "Mode") == "leader" || wiretest.Status(e.Addresses()[1], "Mode") == "leader"
	})
}

// TestLocksExcludeAcrossALeaderCrash crashes the leader while the lock is full and the last
// contender waits for it. All of them then take it in turns.
func TestLocksExcludeAcrossALeaderCrash(t *testing.T) {
	const room = 2
	whole := func(kind libraries.Kind) []contender { return []contender{library(kind, room), library(kind, room)} }
	shared := func(kind, last libraries.Kind, share int32) []contender {
		return []contender{library(kind, 1), library(kind, 1), library(last, share)}
	}
	var tests sync.WaitGroup // they mostly wait, so there can be more than processors
	for name, contenders := range map[string][]contender{
		"Curator mutex":           whole(libraries.CuratorMutex),
		"Curator read-write":      shared(libraries.CuratorReader, libraries.CuratorWriter, room),
		"Curator semaphore":       shared(libraries.CuratorSemaphore(room), libraries.CuratorSemaphore(room), 1),
		"Curator semaphore mutex": whole(libraries.CuratorSemaphoreMutex),
		"Curator multilock":       whole(libraries.CuratorMultiLock("a", "b")),
		"kazoo lock":              whole(libraries.KazooLock()),
		"kazoo read-write":        shared(libraries.KazooReader, libraries.KazooWriter, room),
		"kazoo semaphore":         shared(libraries.KazooSemaphore(room), libraries.KazooSemaphore(room), 1),
		"go-zookeeper":            {{openGo, room}, {openGo, room}},
	} {
		tests.Go(func() {
			// A reader of kazoo 2.8.0 deadlocks, on any server, if a writer queues just behind it.
			t.Run(name, func(t *testing.T) { contend(t, contenders, room, name == "kazoo read-write") })
		})
	}
	tests.Wait()
}

func contend(t *testing.T, contenders []contender, room int32, writerOnce bool) {
	e := wiretest.Serve(t, scenario.Default(), nil)
	var taken atomic.Int32
	locks, done := make([]locker, len(contenders)), make(chan error, len(contenders))
	acquire := func(i int) error {
		err := locks[i].Lock()
		if err == nil && taken.Add(contenders[i].share) > room {
			t.Errorf("contender %d gets a lock that is full", i+1)
		}
		return err
	}
	release := func(i int) error {
		time.Sleep(2 * time.Millisecond)
		taken.Add(-contenders[i].share)
		return locks[i].Unlock()
	}
	await := func() {
		select {
		case err := <-done:
			must(t, err)
		case <-time.After(patience):
			t.Fatal("a contender never gets the lock")
		}
	}
	last := len(contenders) - 1
	for i, c := range contenders {
		if locks[i] = c.open(t, e); i < last {
			must(t, acquire(i))
		}
	}

	go func() { done <- acquire(last) }()
	var seen, before string
	waittest.Until(t, "the last contender settles down to wait", func() bool {
		time.Sleep(time.Second)
		before, seen = seen, ""
		for _, address := range e.Addresses() {
			seen += wiretest.Status(address, "Received") + " "
		}
		return seen == before
	})
	crashLeader(t, e)
	time.Sleep(3 * time.Second) // for it to reconnect, and to be tempted
	for i := range last {
		must(t, release(i))
	}
	await()
	must(t, release(last))

	if writerOnce {
		locks = locks[:last]
	}
	for i := range locks {
		go func() {
			var err error
			for round := 0; round < 10 && err == nil; round++ {
				if err = acquire(i); err == nil {
					err = release(i)
				}
			}
			done <- err
		}()
	}
	for range locks {
		await()
	}
}

// transcript is a program's output, which can be read while it runs.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *transcript) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func TestCuratorsCachesWork(t *testing.T) {
	t.Parallel()
	const jar = "/usr/share/java/curator-recipes.jar"
	if _, err := os.Stat(jar); err != nil {
		zktest.Absent(t, err)
	}
	e := wiretest.Serve(t, scenario.Default(), nil)
	if output, err := exec.CommandContext(t.Context(), "java", "-cp", jar, "testdata/Caches.java", e.ConnectString()).CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}

func TestZkCliRidesOutALeaderCrash(t *testing.T) {
	t.Parallel()
	const program = "/usr/share/zookeeper/bin/zkCli.sh"
	if _, err := os.Stat(program); err != nil {
		zktest.Absent(t, err)
	}
	e := wiretest.Serve(t, scenario.Default(), nil)
	cli, output := exec.Command(program, "-server", e.ConnectString()), &transcript{}
	cli.Stdout, cli.Stderr = output, output
	input, err := cli.StdinPipe()
	must(t, err)
	must(t, cli.Start())
	defer func() {
		_ = input.Close() // at which it quits
		_ = cli.Wait()
	}()
	read := 0
	expect := func(commands, pattern string) {
		t.Helper()
		_, err := io.WriteString(input, commands)
		must(t, err)
		var match []int
		if !waittest.Within(patience, func() bool {
			match = regexp.MustCompile(pattern).FindStringIndex(output.String()[read:])
			return match != nil
		}) {
			t.Fatalf("%q does not give %s:\n%s", commands, pattern, output)
		}
		read += match[1]
	}
	expect("", "SyncConnected")
	expect("create -e -s /n- hello\n", "Created /n-0000000000")
	crashLeader(t, e)
	expect("", "SyncConnected")
	expect("ls /\n", `\[n-0000000000, zookeeper\]`)
	expect("get -s /n-0000000000\n", `(?s)hello\ncZxid = 0x100000002\nctime = .* 2\d\d\d\n.*ephemeralOwner = 0x[1-3]\w{14}\ndataLength = 5`)
	expect("delete /n-0000000000\nls /\n", `\[zookeeper\]`)
}

func TestASilentConnectionIsClosed(t *testing.T) {
	t.Parallel()
	if !hangsUp(dial(t, serve(t), hello[:6])) {
		t.Error("it is left open")
	}
}
