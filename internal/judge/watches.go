package judge

import (
	"cmp"
	"slices"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
)

// watch is one that a client has set, and of which it has heard no event.
type watch struct {
	znode.Watch
	setBy   znode.Caller
	session znode.SessionID
	// acquire is the ID of the one that set it, or whose release did, or else 0.
	acquire int
	// blocked counts the threads that say that they wait on it. Only a recipe's threads can say so.
	blocked int
}

func (c *contender) followWatches(e *event.Event) {
	switch e.Kind {
	case event.Replied:
		if e.Reply == nil {
			return
		}
		if on, set := znode.WatchSetBy(&e.Call.Request, e.Reply.Err); set {
			c.watches = append(c.watches, watch{Watch: on, setBy: e.Call.Caller, session: c.current, acquire: cmp.Or(e.Call.Caller.Acquire, c.releasing)})
		}
	case event.Notified:
		c.watches = slices.DeleteFunc(c.watches, func(w watch) bool { return w.Hears(e.Change) })
	case event.Expired, event.WatchesDropped:
		c.watches = c.watches[:0]
	case event.Blocked:
		c.countBlocked(e.Call, +1)
	case event.Unblocked:
		c.countBlocked(e.Call, -1)
	default:
	}
}

func (c *contender) countBlocked(setBy *znode.Call, threads int) {
	for i := range c.watches {
		if w := &c.watches[i]; w.setBy.Call == setBy.Caller.Call {
			w.blocked += threads
		}
	}
}

// awaitedBy returns the ID of the acquire that waits on a watch, or 0. An acquire waits on a watch
// that it has set if a thread is blocked on it, or if the acquire has made no call since.
func (c *contender) awaitedBy(w *watch) int {
	if id := w.setBy.Acquire; id != 0 && (w.blocked > 0 || c.attempt(id).lastCall == w.setBy.Call) {
		return id
	}
	return 0
}

// isLeftOver reports whether a watch can have nothing to do with an acquire's wait. It went with
// an earlier session, or another acquire set it on a node that had already gone.
func (c *contender) isLeftOver(w *watch, id int) bool {
	return w.acquire != id && (w.session != c.current || w.acquire != 0 && w.Kind == znode.ExistWatch)
}

// isWokenBy reports whether a change fires a watch on which an acquire waits, in a session that still lives.
func (c *contender) isWokenBy(id int, change znode.Event) bool {
	for i := range c.watches {
		if w := &c.watches[i]; c.awaitedBy(w) == id && w.FiredBy(change) {
			if s := c.session(w.session); s != nil && !s.ended {
				return true
			}
		}
	}
	return false
}

// hasWatched reports whether an acquire has set a watch on a node that has yet to fire, whatever calls it has made since.
func (c *contender) hasWatched(id int, path string) bool {
	return slices.ContainsFunc(c.watches, func(w watch) bool { return w.acquire == id && w.Path == path })
}

// sleepsOnWatch reports whether an acquire waits on a watch that has yet to fire.
func (c *contender) sleepsOnWatch(id int) bool {
	return slices.ContainsFunc(c.watches, func(w watch) bool { return c.awaitedBy(&w) == id })
}
