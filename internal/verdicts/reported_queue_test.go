package verdicts

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim/simtest"
)

// queue is a correct exclusive queue lock. A flaw replaces one of its steps.
type queue struct {
	*link
	held *ticket

	order func(children []string) []string
	block func(ctx context.Context, predecessor string) error
	tidy  func()
}

// A ticket is one place in the queue.
type ticket struct {
	guid, name string
	unsure     bool            // a create was sent and its outcome is unknown
	gone       <-chan zk.Event // fires when the held node or its session ends
}

func (t *ticket) path() string { return dir + "/" + t.name }

func newQueue(k *link) *queue {
	q := &queue{link: k}
	q.order = func(children []string) []string {
		return byNumber(slices.DeleteFunc(children, func(name string) bool { return !strings.Contains(name, writeMark) }))
	}
	q.block = func(ctx context.Context, predecessor string) error {
		_, _, watch, err := k.getW(ctx, predecessor)
		if err != nil {
			return recipes.Ignore(err, zk.ErrNoNode)
		}
		return await(ctx, k, watch)
	}
	q.tidy = func() { _ = k.conn.Delete(dir, -1) } // usually not empty
	return q
}

func byNumber(names []string) []string {
	suffix := func(name string) string { _, s, _ := strings.Cut(name, writeMark); return s }
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(suffix(a), suffix(b)) })
	return names
}

func (q *queue) Lock() error { return q.LockContext(background) }

// LockContext removes its node before it returns an error, so during an outage
// it returns later than ctx asks.
func (q *queue) LockContext(ctx context.Context) error {
	if q.held != nil {
		return errHeld
	}
	for {
		t := &ticket{guid: rand.Text()}
		err := q.enqueue(ctx, t)
		if err == nil {
			err = q.awaitTurn(ctx, t)
		}
		if err == nil {
			q.held = t
			return nil
		}
		if rerr := q.remove(t); rerr != nil {
			return errors.Join(err, rerr)
		}
		if !errors.Is(err, errNodeLost) {
			return err
		}
	}
}

func (q *queue) Unlock() error {
	t := q.held
	if t == nil {
		return errNotHeld
	}
	q.held = nil
	return q.remove(t)
}

func (q *queue) enqueue(ctx context.Context, t *ticket) error {
	for t.name == "" {
		if err := q.ensureDir(ctx); err != nil {
			return err
		}
		made, err := q.write(&zk.CreateRequest{Path: dir + "/" + t.guid + writeMark, Flags: zk.FlagEphemeralSequential, Acl: open})
		switch {
		case err == nil:
			t.name = strings.TrimPrefix(made[0].String, dir+"/")
		case transient(err):
			t.unsure = true
			if err := q.resolve(ctx, t); err != nil {
				return err
			}
		case !errors.Is(err, zk.ErrNoNode):
			return err
		}
	}
	return nil
}

// resolve finds out whether an unanswered create made a node.
func (q *queue) resolve(ctx context.Context, t *ticket) error {
	names, err := q.list(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, t.guid) }); i >= 0 {
		t.name = names[i]
	}
	t.unsure = false
	return nil
}

// awaitTurn returns nil once t is first and belongs to the current session.
func (q *queue) awaitTurn(ctx context.Context, t *ticket) error {
	for {
		names, err := q.list(ctx)
		if err != nil {
			return err
		}
		switch i := slices.Index(names, t.name); i {
		case -1:
			return errNodeLost
		case 0:
			_, stat, watch, err := q.getW(ctx, t.path())
			if errors.Is(err, zk.ErrNoNode) || err == nil && stat.EphemeralOwner != q.conn.SessionID() {
				return errNodeLost
			}
			t.gone = watch
			return err
		default:
			if err := q.block(ctx, dir+"/"+names[i-1]); err != nil {
				return err
			}
		}
	}
}

func (q *queue) list(ctx context.Context) (names []string, err error) {
	err = q.retry(ctx, func() (err error) { names, _, err = q.conn.Children(dir); return })
	return q.order(names), recipes.Ignore(err, zk.ErrNoNode)
}

func (q *queue) remove(t *ticket) error {
	if t.unsure {
		if err := q.resolve(background, t); err != nil {
			return err
		}
	}
	if t.name == "" {
		return nil
	}
	err := q.retry(background, func() error { return q.conn.Delete(t.path(), -1) })
	if err == nil {
		q.tidy()
	}
	return recipes.Ignore(err, zk.ErrNoNode)
}

// guard is a queue lock with a lost signal.
type guard struct {
	*queue
	hold atomic.Pointer[hold]
	// onGone, if set, runs when the watch on the held node fires.
	onGone func(*hold)
}

// A hold lasts from an acquire to its release or loss.
type hold struct {
	context.Context
	lose func()
}

func newGuard() *guard { return &guard{onGone: func(h *hold) { h.lose() }} }

func (g *guard) Lock() error { return g.LockContext(background) }

func (g *guard) LockContext(ctx context.Context) error {
	if err := g.queue.LockContext(ctx); err != nil {
		return err
	}
	h, gone := new(hold), g.held.gone
	h.Context, h.lose = context.WithCancel(background)
	g.hold.Store(h)
	go func() {
		if await(background, g.link, gone) == nil && g.onGone != nil && g.hold.Load() == h {
			g.onGone(h)
		}
	}()
	return nil
}

func (g *guard) Lost() <-chan struct{} { return g.hold.Load().Done() }

func (g *guard) Unlock() error {
	g.hold.Store(nil)
	return g.queue.Unlock()
}

// lose ends the current hold, if there is one.
func (g *guard) lose() {
	if h := g.hold.Load(); h != nil {
		h.lose()
	}
}

// withGrace is a lock whose holder gives up once it has been disconnected for grace.
// A silent link is noticed after two thirds of the session, so a safe grace is under a third.
// It dials, since CheckConn does not tell a lock its session timeout.
func withGrace(n simtest.Network, grace time.Duration) (simtest.Locker, error) {
	conn, events, err := connect(n)
	if err != nil {
		return nil, err
	}
	g := newGuard()
	var timer *time.Timer
	g.queue = newQueue(newLink(conn, events, func(state zk.State) {
		switch {
		case state == zk.StateHasSession && timer != nil:
			timer.Stop()
			timer = nil
		case state == zk.StateDisconnected && timer == nil && grace == 0:
			g.lose()
		case state == zk.StateDisconnected && timer == nil:
			timer = time.AfterFunc(grace, g.lose)
		}
	}))
	return g, nil
}

// prompt returns as soon as its context ends. The acquire runs on a goroutine of
// its own, with its own handle.
type prompt struct {
	*link
	held *queue
}

func (l *prompt) Lock() error { return l.LockContext(background) }

func (l *prompt) LockContext(ctx context.Context) error {
	q, done := newQueue(l.link), make(chan error)
	go func() {
		err := q.LockContext(ctx)
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil {
				_ = q.Unlock()
			}
		}
	}()
	select {
	case err := <-done:
		l.held = q
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *prompt) Unlock() error { return l.held.Unlock() }
