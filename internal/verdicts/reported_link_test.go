package verdicts

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim/simtest"
)

const (
	dir     = "/locks"
	backoff = 100 * time.Millisecond
)

var (
	errHeld     = errors.New("already held")
	errNotHeld  = errors.New("not held")
	errNodeLost = errors.New("own node is gone")

	background = context.Background()
	open       = zk.WorldACL(zk.PermAll)
)

// A link is a connection with retries.
type link struct {
	conn   *zk.Conn
	closed chan struct{}
	// version is the root's, as far as is known.
	version atomic.Int32
}

// newLink reads events until they end, and gives session events to hear.
func newLink(conn *zk.Conn, events <-chan zk.Event, hear func(zk.State)) *link {
	k := &link{conn: conn, closed: make(chan struct{})}
	go func() {
		defer close(k.closed)
		for ev := range events {
			if hear != nil && ev.Type == zk.EventSession {
				hear(ev.State)
			}
		}
	}()
	return k
}

func (k *link) Close() { k.conn.Close() }

// retry repeats an idempotent call until it gets a definite answer.
func (k *link) retry(ctx context.Context, call func() error) error {
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := call(); !transient(err) {
			return err
		}
		if err := k.sleep(ctx, backoff); err != nil {
			return err
		}
	}
}

func (k *link) sleep(ctx context.Context, d time.Duration) error {
	return await(ctx, k, time.After(d))
}

func await[T any](ctx context.Context, k *link, ch <-chan T) error {
	select {
	case <-ch:
		return nil
	case <-k.closed:
		return zk.ErrClosing
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write makes one try at a multi. It depends on the root's version, and raises that if no
// reply comes. So by the time it returns, the multi has either committed or never will.
func (k *link) write(ops ...any) ([]zk.MultiResponse, error) {
	for {
		results, err := k.conn.Multi(append(ops, &zk.CheckVersionRequest{Path: "/", Version: k.version.Load()})...)
		if transient(err) {
			_ = k.retry(background, func() error { _, err := k.conn.Set("/", nil, -1); return err }) // it fails only once closed
		}
		if !errors.Is(err, zk.ErrBadVersion) {
			return results, err
		}
		_, stat, err := k.conn.Get("/")
		if err != nil {
			return nil, err
		}
		k.version.Store(stat.Version)
	}
}

func (k *link) ensureDir(ctx context.Context) error {
	err := k.retry(ctx, func() error {
		_, err := k.conn.Create(dir, nil, zk.FlagPersistent, open)
		return err
	})
	return recipes.Ignore(err, zk.ErrNodeExists)
}

func (k *link) getW(ctx context.Context, path string) (data []byte, stat *zk.Stat, watch <-chan zk.Event, err error) {
	err = k.retry(ctx, func() (err error) { data, stat, watch, err = k.conn.GetW(path); return })
	return data, stat, watch, err
}

// transient reports whether a call is worth repeating. The client passes raw
// socket errors through, so it is the definite answers that are listed.
func transient(err error) bool {
	definite := all(zk.ErrClosing, zk.ErrNoNode, zk.ErrNodeExists, zk.ErrNotEmpty, zk.ErrBadVersion, zk.ErrInvalidPath, zk.ErrInvalidFlags, zk.ErrBadArguments)
	return err != nil && !slices.Contains(definite, err)
}

// connect dials as a program would, but tries the servers in an order that the seed decides.
func connect(n simtest.Network) (*zk.Conn, <-chan zk.Event, error) {
	return zk.Connect(n.Servers, n.SessionTimeout, zk.WithDialer(n.Dial), zk.WithHostProvider(new(hosts)),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxBufferSize(4<<10))
}

// hosts gives out the simulator's addresses as they are, with no name lookup.
type hosts struct {
	servers     []string
	next, tries int
}

// Init undoes Connect's shuffle, which no seed controls, so that failures repeat.
func (h *hosts) Init(servers []string) error {
	var b [1]byte
	_, _ = rand.Read(b[:]) // it never fails
	h.servers, h.next = slices.Sorted(slices.Values(servers)), int(b[0])
	return nil
}

func (h *hosts) Len() int   { return len(h.servers) }
func (h *hosts) Connected() { h.tries = 0 }

func (h *hosts) Next() (server string, wait bool) {
	h.next++
	h.tries++
	if wait = h.tries > len(h.servers); wait {
		h.tries = 1
	}
	return h.servers[h.next%len(h.servers)], wait
}
