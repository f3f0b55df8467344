package zkconn

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/client/gozk"
	"github.com/zksim/zksim/internal/mailbox"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
)

// ErrClosed is the error of using a lock once its Client or connection is closed.
var ErrClosed = errors.New("zkconn: the client is closed")

// Client makes locks on one connection. It is safe for concurrent use.
type Client struct {
	caller  gozk.Caller
	onEvent func(zk.Event)
	started time.Time
	// inbox is the only way in to the loop.
	inbox *mailbox.Mailbox
	// quit asks the loop to end, and done says that it has.
	quit, done chan struct{}
	quitOnce   sync.Once
	// cause is why the loop has ended. Others may read it once done is closed.
	cause error
	// unusable is set by New if no lock can work on the connection.
	unusable error
	// workers are the goroutines that the loop starts.
	workers sync.WaitGroup

	// The rest belongs to the loop.
	conn   connection
	events <-chan zk.Event
	status gozk.Status
	lease  lease
	// closed is set once events has closed, and doubted for a moment after doubt.
	closed, doubted bool
	watches         map[znode.Watch]*watch
	pool            client.Pool
	// active are the hosts that have a call, a timer or a thread. The others catch up when they
	// are next used, so an idle Lock costs nothing and needs no closing.
	active []*host
}

// connection is what the loop reads of a zk.Conn.
type connection interface {
	State() zk.State
	SessionID() int64
	sessionTimeout() time.Duration
}

// Option configures a Client.
type Option func(*Client)

// WithACL sets the ACL of every node that a recipe creates, directories
// included. The default is zk.WorldACL(zk.PermAll).
func WithACL(acl []zk.ACL) Option {
	return func(c *Client) { c.caller.ACL = slices.Clone(acl) }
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
		caller: gozk.Caller{Conn: conn, ACL: zk.WorldACL(zk.PermAll)}, started: time.Now(),
		cause: ErrClosed, inbox: mailbox.New(), quit: make(chan struct{}), done: make(chan struct{}),
		conn: settings{conn}, events: events, watches: map[znode.Watch]*watch{},
	}
	for _, address := range (settings{conn}).addresses() {
		c.unusable = cmp.Or(c.unusable, checkAddress(address))
	}
	for _, option := range options {
		option(c)
	}
	if deliver := c.onEvent; deliver != nil {
		outbox := mailbox.New()
		c.onEvent = func(event zk.Event) { outbox.Post(func() { deliver(event) }) }
		go outbox.Serve(c.done)
	}
	go c.loop()
	return c
}

// Close closes the Lost channel of every hold, stops every recipe, and then
// closes the connection. That ends the session and so removes its nodes,
// even those of a recipe that was stopped in the middle of cleaning up.
func (c *Client) Close() {
	c.quitOnce.Do(func() { close(c.quit) })
	<-c.done
	c.caller.Conn.Close()
	c.workers.Wait()
}

// loop owns every host, and so runs all recipe code, one thread at a time.
func (c *Client) loop() {
	defer c.shutDown()
	for !c.closed {
		select {
		case <-c.quit:
			return
		case event, open := <-c.events:
			c.hear(event, open)
		case <-c.inbox.Ready:
			c.inbox.Run()
		}
		c.refresh()
		c.settle()
		c.keepLease()
	}
}

// hear takes the result of one receive from the event channel.
func (c *Client) hear(event zk.Event, open bool) {
	if c.closed = !open; c.closed {
		c.status.Drop()
		return
	}
	if c.onEvent != nil {
		c.onEvent(event)
	}
	c.status.Hear(event)
	if err := checkAddress(event.Server); err != nil { // from a HostProvider that New could not see into
		c.closed, c.cause = true, err
	}
}

// refresh brings the status up to date. A reading counts only if no event is
// waiting after it: an older event would later pass for a new break, and a newer
// one may be the only sign that the reading is stale.
func (c *Client) refresh() {
	for !c.closed {
		state, session := c.conn.State(), c.conn.SessionID()
		select {
		case event, open := <-c.events:
			c.hear(event, open)
		default:
			c.status.Set(state == zk.StateHasSession && !c.doubted, session)
			if state == zk.StateHasSession && (c.lease.timeout == 0 || c.lease.grantedOn != c.status.Breaks) {
				c.lease.timeout, c.lease.grantedOn = c.conn.sessionTimeout(), c.status.Breaks
			}
			return
		}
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

// perform makes a request on a goroutine of its own, and gives the outcome to then in the loop. An overloaded server
// may throttle a request, and has then not carried it out. So it is sent again, and a recipe sees only a slow call.
func (c *Client) perform(request *znode.Request, then func(gozk.Outcome)) {
	c.workers.Go(func() {
		for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
			sent := time.Now()
			if outcome := c.caller.Perform(request); !errors.Is(outcome.Refusal, jute.Throttled) {
				c.inbox.Post(func() {
					c.lease.record(request, outcome, sent)
					then(outcome)
				})
				return
			}
			select {
			case <-time.After(pause):
			case <-c.done:
				return
			}
		}
	})
}

func (c *Client) shutDown() {
	defer close(c.done)
	for _, h := range c.active {
		h.stop(c.cause)
	}
	c.active = nil
	c.keepLease() // stops its alarm
	c.pool.Close()
}

// doubtPause keeps recipes from spinning on a connection that fails every call
// while it still reports a session, as one that is being closed does.
const doubtPause = 100 * time.Millisecond

// doubt counts the connection as down for a moment, because a call has failed on it.
func (c *Client) doubt() {
	c.status.Drop()
	c.doubted = true
	time.AfterFunc(doubtPause, func() { c.inbox.Post(func() { c.doubted = false }) })
}
