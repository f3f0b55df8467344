package driver

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Client is one object of the user's class.
type Client struct {
	pool    *Pool
	process *process
	id      string
	// sending keeps its commands in order, so that none comes before new or after close.
	sending      sync.Mutex
	made, closed bool
}

var errClosed = errors.New("the client has been closed")

// NewClient returns a client that has yet to be made. Whatever it prints goes to listen.
func (p *Pool) NewClient(listen func(Remark)) *Client {
	number := p.lastID.Add(1)
	c := &Client{pool: p, process: p.processes[number%int64(len(p.processes))], id: "k" + strconv.FormatInt(number, 10)}
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	p.clients.Store(c.id, c)
	c.process.listeners[c.id] = listen
	return c
}

func (c *Client) call(verb string, arguments ...string) (string, error) {
	var answered <-chan answer
	c.sending.Lock()
	if c.made = c.made || verb == "new"; c.made && !c.closed {
		answered = c.process.send(verb, c.id, arguments...)
	}
	c.closed = c.closed || verb == "close"
	c.sending.Unlock()
	if answered == nil {
		return "", errClosed
	}
	return c.process.await(answered)
}

func (c *Client) do(verb string, arguments ...string) error {
	_, err := c.call(verb, arguments...)
	return err
}

// parsed makes a call and parses its answer. One that does not parse is an error of the whole process.
func parsed[T any](c *Client, parse func(string) (T, error), verb string, arguments ...string) (value T, err error) {
	text, err := c.call(verb, arguments...)
	if err != nil {
		return value, err
	}
	if value, err = parse(strings.TrimSpace(text)); err != nil {
		c.process.fail("the answer to %s is %.40q, which is no %T", verb, text, value)
	}
	return value, err
}

// Make calls the constructor.
func (c *Client) Make(servers []string, session time.Duration, name string) error {
	return c.do("new", strings.Join(servers, ","), millis(session), name)
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// Lock calls lock. One that returns false must not be taken to have succeeded.
func (c *Client) Lock() error {
	result, err := c.call("lock")
	if err == nil && strings.EqualFold(strings.TrimSpace(result), "false") {
		return Remark{Text: "lock() returns false"}
	}
	return err
}

// Unlock calls unlock.
func (c *Client) Unlock() error { return c.do("unlock") }

// Start calls start.
func (c *Client) Start() error { return c.do("start") }

// TryLock calls tryLock.
func (c *Client) TryLock(limit time.Duration) (bool, error) {
	return parsed(c, strconv.ParseBool, "trylock", millis(limit))
}

// Held calls held. A program that gets an exception there does not go on as if it held the lock.
func (c *Client) Held() bool { return c.flag("held") }

// IsLeader calls isLeader. An exception counts as false here too.
func (c *Client) IsLeader() bool { return c.flag("leader") }

func (c *Client) flag(verb string) bool {
	yes, err := parsed(c, strconv.ParseBool, verb)
	if remark, thrown := errors.AsType[Remark](err); thrown {
		remark = remark.thrownBy(c.process.program.method(verb))
		c.pool.flagError.CompareAndSwap(nil, &remark)
		c.process.tell(c.id, remark)
	}
	return yes
}

// Token calls token.
func (c *Client) Token() (int64, error) {
	return parsed(c, func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }, "token")
}

// Has reports whether the class has the optional method with that Go name.
func (c *Client) Has(method string) bool { return c.pool.Offers(strings.ToLower(method)) }

// Where returns the file and line at which the client's call is, if the program can tell.
func (c *Client) Where() string {
	if !c.pool.Offers("where") {
		return ""
	}
	place := make(chan string, 1)
	go func() {
		stack, _ := c.call("where") // an error tells nothing either
		place <- c.process.program.remark(stack).Place
	}()
	select {
	case found := <-place:
		return found
	case <-time.After(3 * time.Second):
		return ""
	}
}

// Close calls close. The client's run is over or it has resigned, so an error changes no verdict.
func (c *Client) Close() {
	if remark, thrown := errors.AsType[Remark](c.do("close")); thrown {
		c.pool.closeError.CompareAndSwap(nil, new(remark.thrownBy("close()")))
	}
	c.pool.clients.Delete(c.id)
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	delete(c.process.listeners, c.id)
}
