package verdicts

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"math/big"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/protocol"
	"github.com/zksim/zksim/sim/simtest"
)

// direct is a recipes.Client that only passes calls on to go-zookeeper. Package zkconn would not
// do, since it adds a lost signal and a limit of its own, and so mends some of the harmful changes.
type direct struct {
	// Client is nil. It stands for the methods that no design calls.
	recipes.Client
	conn *zk.Conn
	name string
	// turn is held by the one thread that runs, and changed is broadcast whenever a signal may have fired.
	turn    sync.Mutex
	changed *sync.Cond
	// sessionEvents counts them, and closed is set once they have ended.
	sessionEvents int
	closed        bool
}

func newDirect(conn *zk.Conn, events <-chan zk.Event, name string) *direct {
	d := &direct{conn: conn, name: name}
	d.changed = sync.NewCond(&d.turn)
	go func() {
		for e := range events {
			d.inTurn(func() {
				if e.Type == zk.EventSession {
					d.sessionEvents++
				}
			})
		}
		d.inTurn(func() { d.closed = true })
	}()
	return d
}

func (d *direct) inTurn(f func()) {
	d.turn.Lock()
	defer d.turn.Unlock()
	defer d.changed.Broadcast()
	f()
}

// call lets other threads run meanwhile, and gives one name to all the errors of a connection.
func (d *direct) call(f func() error) error {
	d.turn.Unlock()
	err := f()
	d.turn.Lock()
	if d.closed {
		return zk.ErrClosing
	} else if transient(err) {
		return zk.ErrConnectionClosed
	}
	return err
}

func (d *direct) Create(path string, data []byte, flags int32) (made string, err error) {
	err = d.call(func() (err error) {
		if flags == zk.FlagContainer {
			made, err = d.conn.CreateContainer(path, data, flags, open)
		} else {
			made, err = d.conn.Create(path, data, flags, open)
		}
		return err
	})
	return made, err
}

func (d *direct) Delete(path string, version int32) error {
	return d.call(func() error { return d.conn.Delete(path, version) })
}

func (d *direct) Set(path string, data []byte, version int32) (recipes.Stat, error) {
	var s stat
	err := d.call(func() (err error) { s.of, err = d.conn.Set(path, data, version); return })
	return s, err
}

func (d *direct) Multi(ops ...recipes.Op) (results []recipes.OpResult, err error) {
	var requests []any
	for _, op := range ops {
		switch op.Kind {
		case recipes.OpCreate:
			requests = append(requests, &zk.CreateRequest{Path: op.Path, Data: op.Data, Flags: op.Flags, Acl: open})
		case recipes.OpDelete:
			requests = append(requests, &zk.DeleteRequest{Path: op.Path, Version: op.Version})
		case recipes.OpSet:
			requests = append(requests, &zk.SetDataRequest{Path: op.Path, Data: op.Data, Version: op.Version})
		case recipes.OpCheck:
			requests = append(requests, &zk.CheckVersionRequest{Path: op.Path, Version: op.Version})
		}
	}
	var responses []zk.MultiResponse
	err = d.call(func() (err error) { responses, err = d.conn.Multi(requests...); return })
	for _, r := range responses {
		results = append(results, recipes.OpResult{Path: r.String, Err: r.Error})
	}
	return results, err
}

func (d *direct) Sync(path string) error {
	return d.call(func() error { _, err := d.conn.Sync(path); return err })
}

func (d *direct) Exists(path string) (exists bool, _ recipes.Stat, err error) {
	var s stat
	err = d.call(func() (err error) { exists, s.of, err = d.conn.Exists(path); return })
	return exists, s, err
}

func (d *direct) ExistsW(path string) (exists bool, _ recipes.Stat, _ recipes.Watch, err error) {
	var s stat
	var events <-chan zk.Event
	err = d.call(func() (err error) { exists, s.of, events, err = d.conn.ExistsW(path); return })
	return exists, s, d.watch(events), err
}

func (d *direct) Get(path string) (data []byte, _ recipes.Stat, err error) {
	var s stat
	err = d.call(func() (err error) { data, s.of, err = d.conn.Get(path); return })
	return data, s, err
}

func (d *direct) GetW(path string) (data []byte, _ recipes.Stat, _ recipes.Watch, err error) {
	var s stat
	var events <-chan zk.Event
	err = d.call(func() (err error) { data, s.of, events, err = d.conn.GetW(path); return })
	return data, s, d.watch(events), err
}

func (d *direct) Children(path string) (names []string, _ recipes.Stat, err error) {
	var s stat
	err = d.call(func() (err error) { names, s.of, err = d.conn.Children(path); return })
	return names, s, err
}

func (d *direct) Survey(path string, rule recipes.Rule) (recipes.Answer, error) {
	dir, own := protocol.Split(path)
	names, _, err := d.Children(dir)
	return rule(names, own), err
}

func (d *direct) SurveyW(path string, rule recipes.Rule) (recipes.Answer, recipes.Watch, error) {
	dir, own := protocol.Split(path)
	var names []string
	var events <-chan zk.Event
	err := d.call(func() (err error) { names, _, events, err = d.conn.ChildrenW(dir); return })
	return rule(names, own), d.watch(events), err
}

type stat struct{ of *zk.Stat }

func (s stat) Read() zk.Stat  { return *s.of }
func (s stat) Version() int32 { return s.of.Version }

// watch is a recipes.Watch that says only whether it has fired.
type watch struct {
	recipes.Watch
	fired recipes.When
}

func (w watch) Fired() bool { return w.fired() }

// watch relies on go-zookeeper's closing the channel after its one event.
func (d *direct) watch(events <-chan zk.Event) recipes.Watch {
	if events == nil {
		return nil
	}
	go func() {
		<-events
		d.inTurn(func() {})
	}()
	return watch{fired: func() bool {
		select {
		case <-events:
			return true
		default:
			return false
		}
	}}
}

func (d *direct) SessionW() recipes.Watch {
	before := d.sessionEvents
	return watch{fired: func() bool { return d.sessionEvents != before }}
}

func (d *direct) State() zk.State {
	if state := d.conn.State(); state == zk.StateHasSession || state == zk.StateExpired {
		return state
	}
	return zk.StateDisconnected
}

func (d *direct) Name() string               { return d.name }
func (d *direct) SessionID() int64           { return d.conn.SessionID() }
func (d *direct) Retry(f func() error) error { return f() }
func (d *direct) Checkpoint(...any)          {}

func (d *direct) Wait(limit recipes.Limit, signals ...recipes.Signal) error {
	for !slices.ContainsFunc(signals, recipes.Signal.Fired) {
		if err := limit.Err(); err != nil {
			return err
		}
		d.changed.Wait()
	}
	return nil
}

type timer struct {
	recipes.Latch
	real *time.Timer
}

func (t *timer) Stop() { t.real.Stop() }

func (d *direct) After(length time.Duration) recipes.Timer {
	t := new(timer)
	t.real = time.AfterFunc(length, func() { d.inTurn(t.Fire) })
	return t
}

func (d *direct) Go(f func()) recipes.Signal {
	done := new(recipes.Latch)
	go d.inTurn(func() {
		f()
		done.Fire()
	})
	return done
}

// The draws come from crypto/rand, which a check seeds.

func (d *direct) Rand(n int) int { return int(d.Jitter(time.Duration(n))) }

func (d *direct) Jitter(most time.Duration) time.Duration {
	n, _ := rand.Int(rand.Reader, big.NewInt(int64(most)))
	return time.Duration(n.Int64())
}

func (d *direct) GUID() string { return hex.EncodeToString([]byte(rand.Text()[:16])) }

// locker is a design's lock as ordinary Go. The types after it have the methods that a design may add.
type locker struct {
	*direct
	lock *lock
}

func (l locker) Lock() error { return withContext{l}.LockContext(context.Background()) }
func (l locker) Close()      { l.conn.Close() }

func (l locker) Unlock() (err error) {
	l.inTurn(func() { err = l.lock.Release() })
	return err
}

func (l locker) readSide() simtest.Locker { return locker{l.direct, l.lock.reader}.offered() }

type withContext struct{ l locker }

func (w withContext) LockContext(ctx context.Context) (err error) {
	var limit recipes.Limit
	ended := recipes.When(func() bool { return ctx.Err() != nil })
	if _, hasDeadline := ctx.Deadline(); hasDeadline {
		limit.Deadline = ended
	} else {
		limit.Cancel = ended
	}
	defer context.AfterFunc(ctx, func() { w.l.inTurn(func() {}) })()
	w.l.inTurn(func() { err = w.l.lock.Acquire(limit) })
	if errors.Is(err, recipes.ErrTimeout) {
		return context.DeadlineExceeded
	}
	return err
}

type withToken struct{ l locker }

func (w withToken) Token() int64 { return w.l.lock.Token() }

type withLost struct{ l locker }

func (w withLost) Lost() <-chan struct{} {
	lost, l := make(chan struct{}), w.l
	l.inTurn(func() {
		signal, use := l.lock.Lost(), l.lock.uses
		l.Go(func() {
			recipes.Await(l, signal, recipes.When(func() bool { return l.lock.uses != use }))
			close(lost)
		})
	})
	return lost
}

// offered gives the locker just the methods of its design, since those decide what is checked.
func (l locker) offered() simtest.Locker {
	type (
		base = locker
		c    = withContext
		t    = withToken
		s    = withLost
	)
	switch [3]bool{l.lock.has(limits), l.lock.has(token), l.lock.has(lostSignal)} {
	case [3]bool{true, true, true}:
		return struct {
			base
			c
			t
			s
		}{l, c{l}, t{l}, s{l}}
	case [3]bool{true, true, false}:
		return struct {
			base
			c
			t
		}{l, c{l}, t{l}}
	case [3]bool{true, false, true}:
		return struct {
			base
			c
			s
		}{l, c{l}, s{l}}
	case [3]bool{false, true, true}:
		return struct {
			base
			t
			s
		}{l, t{l}, s{l}}
	case [3]bool{true, false, false}:
		return struct {
			base
			c
		}{l, c{l}}
	case [3]bool{false, true, false}:
		return struct {
			base
			t
		}{l, t{l}}
	case [3]bool{false, false, true}:
		return struct {
			base
			s
		}{l, s{l}}
	default:
		return l
	}
}
