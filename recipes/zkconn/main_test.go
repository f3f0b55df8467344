package zkconn_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/zkconn"
)

func TestMain(m *testing.M) {
	defer zktest.Stop()
	m.Run()
}

const (
	// A longSession outlasts every test, and a shortSession is meant to expire.
	longSession, shortSession = time.Minute, 1500 * time.Millisecond
)

var quiet = log.New(io.Discard, "", 0)

// peer is one program: a connection and its Client.
type peer struct {
	*zkconn.Client
	t    *testing.T
	conn *zk.Conn
}

func connectTo(t *testing.T, address string, session time.Duration, options ...zkconn.Option) *peer {
	t.Helper()
	// With a second address, the first redial comes without a pause.
	conn, events, err := zk.Connect([]string{address, address}, session, zk.WithLogger(quiet))
	must(t, err)
	p := &peer{zkconn.New(conn, events, options...), t, conn}
	t.Cleanup(p.Close)
	return p
}

func connect(t *testing.T, options ...zkconn.Option) *peer {
	t.Helper()
	return connectTo(t, zktest.Address(t), longSession, options...)
}

func connectByProxy(t *testing.T, session time.Duration) (*peer, *zktest.Proxy) {
	t.Helper()
	proxy := zktest.NewProxy(t)
	return connectTo(t, proxy.Address(), session), proxy
}

func newPath() string { return "/" + rand.Text() }

func (p *peer) lock(recipe recipes.Recipe, path string) *zkconn.Lock {
	p.t.Helper()
	lock, err := p.NewLock(recipe, path)
	must(p.t, err)
	return lock
}

func (p *peer) hold(recipe recipes.Recipe, path string) *zkconn.Lock {
	p.t.Helper()
	lock := p.lock(recipe, path)
	must(p.t, waittest.Receive(p.t, waittest.Go(lock.Lock)))
	return lock
}

// awaitNodes waits until path has n children, and returns them sorted.
func (p *peer) awaitNodes(path string, n int) (names []string) {
	p.t.Helper()
	waittest.Until(p.t, fmt.Sprint(n, " nodes in ", path), func() bool {
		var err error
		names, _, err = p.conn.Children(path)
		return (err == nil || errors.Is(err, zk.ErrNoNode)) && len(names) == n
	})
	slices.Sort(names)
	return names
}

// run runs f as the acquire of a recipe.
func (p *peer) run(profile recipes.Profile, f func(c recipes.Client) error) error {
	p.t.Helper()
	lock := p.lock(scripted(profile, func(c recipes.Client, _ recipes.Limit) error { return f(c) }), "/unused")
	return waittest.Receive(p.t, waittest.Go(lock.Lock))
}

// scripted is a recipe with that acquire, and a release that does nothing.
func scripted(profile recipes.Profile, acquire func(recipes.Client, recipes.Limit) error) recipes.Recipe {
	return recipes.Recipe{Profile: profile, New: func(c recipes.Client, _ string) (recipes.Lock, error) {
		return script(func(limit recipes.Limit) error { return acquire(c, limit) }), nil
	}}
}

type script func(recipes.Limit) error

func (s script) Acquire(limit recipes.Limit) error { return s(limit) }
func (s script) Release() error                    { return nil }

// startCancellable starts an acquire. Its cancel function checks what that returns.
func startCancellable(t *testing.T, lock *zkconn.Lock) (cancel func()) {
	ctx, stop := context.WithCancel(t.Context())
	result := waittest.Go(func() error { return lock.LockContext(ctx) })
	return func() {
		t.Helper()
		stop()
		wantErr(t, waittest.Receive(t, result), context.Canceled)
	}
}

// wantTimeout checks that an acquire is still waiting when a short deadline passes.
func wantTimeout(t *testing.T, lock *zkconn.Lock) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	wantErr(t, lock.LockContext(ctx), context.DeadlineExceeded)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantErr and wantEqual do not stop the test, so a recipe may call them.
func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
