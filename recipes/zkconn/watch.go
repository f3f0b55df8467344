package zkconn

import (
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// watch is one of go-zookeeper's watch channels. Those cannot be removed, so all
// the hosts that watch the same thing share one.
type watch struct {
	// events yields one event and closes. A goroutine waits on it in order to wake
	// the loop, and if it gets the event first, passes it on through relayed.
	events  <-chan zk.Event
	relayed chan zk.Event
	// setOn is the last connection that the watch was set on, as Status.Breaks numbers them.
	setOn int
	fired bool
	event zk.Event
}

// poll reports whether the watch has fired. go-zookeeper closes the channel before
// it reads the next reply, so poll sees every event that preceded a reply in hand.
func (w *watch) poll() bool {
	if w.fired {
		return true
	}
	select {
	case event, open := <-w.events:
		if !open {
			event = <-w.relayed
		}
		w.fired, w.event = true, event
	case w.event = <-w.relayed:
		w.fired = true
	default:
	}
	return w.fired
}

// armed returns the watch on key that has yet to fire, or nil.
func (c *Client) armed(key znode.Watch) *watch {
	if w := c.watches[key]; w != nil && !w.poll() {
		return w
	}
	return nil
}

// watching reports whether the server already has the watch that a request would set.
func (c *Client) watching(request *znode.Request) bool {
	for _, outcome := range [...]znode.Code{znode.OK, znode.NoNode} {
		if key, set := znode.WatchSetBy(request, outcome); set {
			if w := c.armed(key); w != nil && w.setOn == c.status.Breaks {
				return true
			}
		}
	}
	return false
}

// adopt returns the watch that covers key from a reply onwards. If the call relied on an earlier
// watch, events is nil, and adopt returns nil if that watch has fired meanwhile.
func (c *Client) adopt(key znode.Watch, events <-chan zk.Event) *watch {
	w := c.armed(key)
	if events == nil {
		return w
	}
	if w == nil {
		w = &watch{events: events, relayed: make(chan zk.Event, 1)}
		c.watches[key] = w
		c.workers.Go(func() { c.await(key, w) })
	}
	w.setOn = c.status.Breaks
	return w
}

func (c *Client) await(key znode.Watch, w *watch) {
	select {
	case event, open := <-w.events:
		if open {
			w.relayed <- event
		}
		c.inbox.Post(func() {
			if c.watches[key] == w {
				delete(c.watches, key)
			}
		})
	case <-c.done:
	}
}
