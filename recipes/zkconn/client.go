// Package zkconn runs a recipe on a go-zookeeper connection, so that the code
// that was checked is the code that ships.
package zkconn

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/mailbox"
	"github.com/zksim/zksim/internal/zk/zkcall"
	"github.com/zksim/zksim/internal/zk/znode"
)

// ErrClosed is the error of using a lock once its Client or connection is closed.
var ErrClosed = errors.New("zkconn: the client is closed")

// Client makes locks on one connection. It is safe for concurrent use.
type Client struct {
	wire    zkcall.Caller
	onEvent func(zk.Event)
	started time.Time
	// inbox is the only way in to the loop.
	inbox *mailbox.Mailbox
	// quit asks the loop to end, and done says that it has.
	quit, done chan struct{}
	quitOnce   sync.Once
	// workers are the goroutines that the loop starts.
	workers sync.WaitGroup

	// The rest belongs to the loop.
	link    link
	watches map[znode.Watch]*watch
	pool    client.Pool
	// active are the hosts that have work in hand. The others catch up when they
	// are next used, so an idle Lock costs nothing and needs no closing.
	active []*host
}

// Option configures a Client.
type Option func(*Client)

// WithACL sets the ACL of every node that a recipe creates, directories
// included. The default is zk.WorldACL(zk.PermAll).
func WithACL(acl []zk.ACL) Option {
	return func(c *Client) { c.wire.ACL = slices.Clone(acl) }
}

// WithEvents passes on the events that the Client reads from the connection's
// channel. They come in order, on a goroutine of their own, so f delays no lock.
func WithEvents(f func(zk.Event)) Option {
	return func(c *Client) { c.onEvent = f }
}

// New takes over what zk.Connect returned. The program may go on making calls
// on conn, but nothing else may read events.
func New(conn *zk.Conn, events <-chan zk.Event, options ...Option) *Client {
	if conn == nil || events == nil {
		panic("zkconn: New needs the connection and the event channel that zk.Connect returned")
	}
	c := &Client{
		wire: zkcall.Caller{Conn: conn, ACL: zk.WorldACL(zk.PermAll)}, started: time.Now(),
		inbox: mailbox.New(), quit: make(chan struct{}), done: make(chan struct{}),
		link: link{conn: conn, events: events}, watches: map[znode.Watch]*watch{},
	}
	for _, option := range options {
		option(c)
	}
	if c.onEvent != nil {
		outbox := mailbox.New()
		c.link.relay = func(event zk.Event) { outbox.Post(func() { c.onEvent(event) }) }
		go outbox.Serve(c.done)
	}
	go c.loop()
	return c
}

// Close closes the Lost channel of every hold, stops every recipe, and then
// closes the connection. That ends the session, which removes its nodes: only
// so can a clean-up that was cut short leave nothing behind.
func (c *Client) Close() {
	c.quitOnce.Do(func() { close(c.quit) })
	<-c.done
	c.wire.Conn.Close()
	c.workers.Wait()
}

// loop owns every host, and so runs all recipe code, one thread at a time.
func (c *Client) loop() {
	defer c.shutDown()
	for !c.link.closed {
		select {
		case <-c.quit:
			return
		case event, open := <-c.link.events:
			c.link.hear(event, open)
		case <-c.inbox.Ready:
			c.inbox.Run()
		}
		c.link.refresh()
		c.settle()
	}
}

// settle lets each active host run as far as it can, and forgets those that have finished.
func (c *Client) settle() {
	for _, h := range c.active {
		h.settle()
	}
	c.active = slices.DeleteFunc(c.active, func(h *host) bool {
		h.active = h.busy()
		return !h.active
	})
	if len(c.active) == 0 {
		c.pool.Close()
	}
}

func (c *Client) shutDown() {
	defer close(c.done)
	for _, h := range c.active {
		h.stop(ErrClosed)
	}
	c.active = nil
	c.pool.Close()
}

// doubtPause keeps recipes from spinning on a connection that fails every call
// while it still reports a session, as one that is being closed does.
const doubtPause = 100 * time.Millisecond

// doubt takes the link down for a moment, on the word of a call that failed.
func (c *Client) doubt() {
	c.link.drop()
	c.link.doubted = true
	time.AfterFunc(doubtPause, func() { c.inbox.Post(func() { c.link.doubted = false }) })
}
