package client

import (
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// Handle is a recipes.Client: one handle of the client library.
type Handle struct {
	p       *Process `state:"-"`
	state   zk.State
	session znode.SessionID
	timeout time.Duration
	// dead is set once a handle that does not renew its session has lost it.
	dead     bool
	watchers []watcher `state:"-"` // see Watchers
	// nextChange fires at the next change of state; nil until someone asks.
	nextChange *watch
	giveUp     *Timer
	// undelivered is the queue of the library's event thread, which runs when dispatch fires.
	undelivered []delivery
	dispatch    *Timer
	fewWatchers [2]watcher `state:"-"`
}

var _ recipes.Client = (*Handle)(nil)

func newHandle(p *Process) *Handle {
	h := &Handle{p: p, state: zk.StateDisconnected}
	h.watchers = h.fewWatchers[:0]
	return h
}

// watcher is a registration, and the watch for the next event that it will hear.
type watcher struct {
	znode.Watch
	next *watch
}

// delivery is an event on its way to a watcher.
type delivery struct {
	to    *watch
	event zk.Event
}

// watch is one link in the chain of events that a watcher hears.
type watch struct {
	fired bool
	event zk.Event
	next  *watch
	// setBy is nil for a watch on the session.
	setBy *Call `state:"-"`
}

func (w *watch) Fired() bool         { return w.fired }
func (w *watch) Event() zk.Event     { return w.event }
func (w *watch) Next() recipes.Watch { return w.following() }

func (w *watch) following() *watch {
	if w.next == nil {
		w.next = &watch{setBy: w.setBy}
	}
	return w.next
}

func (w *watch) fire(event zk.Event) { w.fired, w.event = true, event }

// NewLock implements LibraryHandle.
func (h *Handle) NewLock(recipe *recipes.Recipe, path string) (recipes.Lock, error) {
	return recipe.New(h, path)
}

// KnowsEnded implements LibraryHandle.
func (h *Handle) KnowsEnded(session znode.SessionID) bool { return h.dead || h.session != session }

// Dead implements LibraryHandle.
func (h *Handle) Dead() bool { return h.dead }

// Timeout implements LibraryHandle.
func (h *Handle) Timeout() time.Duration { return h.timeout }

// Name implements recipes.Client.
func (h *Handle) Name() string {
	h.p.Looks.Identity = true
	return h.p.Name
}

// SessionID implements recipes.Client.
func (h *Handle) SessionID() int64 {
	h.p.Looks.Identity = true
	return int64(h.session)
}

// Session implements LibraryHandle. Unlike SessionID, it does not count as the recipe having looked.
func (h *Handle) Session() znode.SessionID { return h.session }

// State implements recipes.Client.
func (h *Handle) State() zk.State { return h.state }

// SessionW implements recipes.Client.
func (h *Handle) SessionW() recipes.Watch {
	if h.nextChange == nil {
		h.nextChange = &watch{}
	}
	return h.nextChange
}

// AwaitSession blocks until the handle is connected or dead, or the limit is reached.
func (h *Handle) AwaitSession(limit recipes.Limit) error {
	for h.state != zk.StateHasSession && !h.dead {
		if err := h.Wait(limit, h.SessionW()); err != nil {
			return err
		}
	}
	return nil
}

// WatchList is the argument for setWatches, or nil when nothing is watched.
func (h *Handle) WatchList() *znode.WatchList {
	if len(h.watchers) == 0 {
		return nil
	}
	list := &znode.WatchList{}
	for _, w := range h.watchers {
		list.Add(w.Watch)
	}
	return list
}

// listen registers a call's watcher, and returns the watch for its next event.
func (h *Handle) listen(on znode.Watch, call *Call) *watch {
	if h.p.Profile.SharesWatchers {
		if i := slices.IndexFunc(h.watchers, func(w watcher) bool { return w.Watch == on }); i >= 0 {
			return h.watchers[i].next
		}
	}
	call.ownWatch.setBy = call
	h.watchers = append(h.watchers, watcher{on, &call.ownWatch})
	return &call.ownWatch
}

// notify takes the watchers of an event at once, as the libraries do, even if they run late. Later events then wait behind it.
func (h *Handle) notify(event znode.Event, late bool) {
	if late && h.dispatch == nil {
		h.dispatch = h.p.StartTimer(Dispatch, 0)
		h.dispatch.then = h.deliver
	}
	heard := zk.Event{Type: zk.EventType(event.Type), State: zk.StateSyncConnected, Path: event.Path}
	h.watchers = slices.DeleteFunc(h.watchers, func(w watcher) bool {
		hears := w.Hears(event)
		if hears && h.dispatch != nil {
			h.undelivered = append(h.undelivered, delivery{w.next, heard})
		} else if hears {
			w.next.fire(heard)
		}
		return hears
	})
}

// deliver runs the watchers that are late.
func (h *Handle) deliver() {
	for _, d := range h.undelivered {
		d.to.fire(d.event)
	}
	h.undelivered, h.dispatch = nil, nil
}

func (h *Handle) connected(session znode.SessionID, timeout time.Duration) {
	h.session, h.timeout = session, timeout
	h.change(zk.StateHasSession)
}

func (h *Handle) disconnected() {
	h.change(zk.StateDisconnected)
	if h.p.Profile.GivesUp {
		h.giveUp = h.p.StartTimer(Supervision, h.timeout)
		h.giveUp.then = h.expired
	}
}

// expired handles the end of the session, whether a server said so or the library gave up.
func (h *Handle) expired() {
	p := h.p
	p.sessionsEnded++
	h.change(zk.StateExpired)
	for !p.Profile.CarriesCalls && len(p.calls) > 0 {
		p.finish(p.calls[0], nil, znode.SessionExpired)
	}
	if p.Profile.Renews {
		h.session = 0
		p.host.Open()
	} else {
		h.dead = true
	}
}

func (h *Handle) change(state zk.State) {
	h.state = state
	if h.dispatch != nil { // the session's events go through the same queue
		h.dispatch.Stop()
		h.deliver()
	}
	if h.giveUp != nil {
		h.giveUp.Stop()
		h.giveUp = nil
	}
	heard := zk.Event{Type: zk.EventSession, State: state}
	if h.nextChange != nil {
		h.nextChange.fire(heard)
		h.nextChange = h.nextChange.following()
	}

	rule := h.p.Profile.Watchers
	if rule == HearExpiry && state != zk.StateExpired {
		return
	}
	for i := range h.watchers {
		w := &h.watchers[i]
		if rule == HearExpiry {
			heard = zk.Event{Type: zk.EventNotWatching, State: zk.StateDisconnected, Path: w.Path, Err: zk.ErrSessionExpired}
		}
		w.next.fire(heard)
		w.next = w.next.following()
	}
	if state == zk.StateExpired || rule == DieWithConnection {
		h.watchers = nil
		h.p.emit(event.WatchesDropped, nil)
	}
}
