//go:build live

// The live tests confirm what the manual says of real libraries, with those libraries and real servers.

package locks_test

import (
	"crypto/rand"
	"errors"
	"io"
	"log"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/testkit/zktest/libraries"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

func TestMain(m *testing.M) {
	defer zktest.Stop()
	defer libraries.Stop()
	m.Run()
}

const (
	// A longSession outlasts every test.
	longSession = time.Minute
	// A moment is the limit of an acquire that is meant to time out.
	moment = 100 * time.Millisecond
)

var quiet = log.New(io.Discard, "", 0)

func newPath() string { return "/" + rand.Text() }

// twice is a connect string whose first redial comes without a pause.
func twice(address string) string { return address + "," + address }

func dial(t *testing.T, address string) (*zk.Conn, <-chan zk.Event) {
	t.Helper()
	conn, events, err := zk.Connect([]string{address, address}, longSession, zk.WithLogger(quiet))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn, events
}

// node is a lock's node.
type node struct {
	Name  string
	Owner znode.SessionID
}

// observer looks at the tree, with a session of its own.
type observer struct{ conn *zk.Conn }

func observe(t *testing.T, address string) observer {
	t.Helper()
	conn, _ := dial(t, address)
	waittest.Until(t, "a session", func() bool { return conn.State() == zk.StateHasSession })
	return observer{conn}
}

// nodes lists a directory, oldest first. None of its nodes may go meanwhile.
func (o observer) nodes(t *testing.T, dir string) (nodes []node) {
	t.Helper()
	var names []string
	waittest.Until(t, "a listing of "+dir, func() bool {
		_, stale := o.conn.Sync(dir)
		var err error
		names, _, err = o.conn.Children(dir)
		return stale == nil && err == nil
	})
	const digits = 10
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(a[len(a)-digits:], b[len(b)-digits:]) })
	for _, name := range names {
		_, stat, err := o.conn.Get(dir + "/" + name)
		must(t, err)
		nodes = append(nodes, node{name, znode.SessionID(stat.EphemeralOwner)})
	}
	return nodes
}

// wantOwners checks whose nodes a directory has, oldest first.
func (o observer) wantOwners(t *testing.T, dir string, want ...znode.SessionID) []node {
	t.Helper()
	nodes := o.nodes(t, dir)
	if !slices.EqualFunc(nodes, want, func(n node, owner znode.SessionID) bool { return n.Owner == owner }) {
		t.Fatalf("%s has %v, want nodes of the sessions %v", dir, nodes, want)
	}
	return nodes
}

func sessionOf(t *testing.T, lock *libraries.Lock) (session znode.SessionID) {
	t.Helper()
	waittest.Until(t, "a session", func() bool {
		var err error
		session, err = lock.Session()
		must(t, err)
		return session != 0
	})
	return session
}

// wantBlocked checks that a newcomer of that kind cannot get the lock.
func wantBlocked(t *testing.T, kind libraries.Kind, address, path string) {
	t.Helper()
	wantErr(t, kind.Open(t, address, longSession, path).TryLock(moment), recipes.ErrTimeout)
}

// together runs a subtest for each entry, all at once: they mostly wait, so t.Parallel's limit would waste time.
func together[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var subtests sync.WaitGroup
	for name, c := range cases {
		subtests.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	subtests.Wait()
}

// finish runs a call that has to succeed.
func finish(t *testing.T, f func() error) {
	t.Helper()
	must(t, waittest.Receive(t, waittest.Go(f)))
}

// wantWaiting checks that an acquire, which has set its watch, does not return.
func wantWaiting(t *testing.T, acquired <-chan error) {
	t.Helper()
	select {
	case err := <-acquired:
		t.Fatalf("an acquire that should wait returned %v", err)
	case <-time.After(moment):
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	wantErr(t, err, nil)
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}
