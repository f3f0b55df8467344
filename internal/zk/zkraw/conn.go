// Package zkraw is one connection to a real ZooKeeper server, with no client
// library behind it: it never keeps a session alive, retries, reconnects or restores a watch unasked.
package zkraw

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
)

var (
	// ErrExpired is the error of resuming a session that has ended.
	ErrExpired      = errors.New("the session has expired")
	errLoginRefused = errors.New("the server refuses the login")
)

const (
	// Patience is how long Dial and Do wait for an answer.
	Patience = 20 * time.Second
	maxReply = 64 << 20
)

// Dialer says how to connect.
type Dialer struct {
	// Root goes before every path that is sent, and is taken off those that come back.
	Root string
	// Digest is "user:password", or empty. With it, only that user can use the nodes that are created.
	Digest string
}

// Conn is a connection. Send, Ping and Close may be called from any goroutine,
// and Receive and Do from one at a time.
type Conn struct {
	jute.Welcome
	// Events are those that have come while Do was waiting, for the caller to take.
	Events []znode.Event

	root   root
	acl    []zk.ACL
	socket net.Conn
	reader *bufio.Reader

	mu      sync.Mutex
	lastXid int32
	pending []*jute.Request
}

// Dial connects, shakes hands and logs in.
func (d Dialer) Dial(ctx context.Context, address string, hello jute.Hello) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &Conn{root: root(d.Root), acl: zk.WorldACL(zk.PermAll), socket: socket, reader: bufio.NewReader(socket)}
	stop := context.AfterFunc(ctx, c.Close)
	if err = c.greet(hello); err == nil && d.Digest != "" {
		err = c.logIn(d.Digest)
	}
	if !stop() {
		err = fmt.Errorf("no answer to the handshake: %w", ctx.Err())
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) greet(hello jute.Hello) error {
	if hello.Password == nil {
		hello.Password = make([]byte, 16)
	}
	if _, err := c.socket.Write(hello.Append(nil)); err != nil {
		return err
	}
	body, err := jute.ReadPacket(c.reader, jute.MaxRequest)
	if err == nil {
		err = c.Decode(body)
	}
	if err == nil && c.Timeout <= 0 {
		return ErrExpired
	}
	return err
}

func (c *Conn) logIn(digest string) error {
	c.acl = zk.AuthACL(zk.PermAll)
	if err := c.SendLogin(digest); err != nil {
		return err
	}
	reply, err := c.Receive()
	if err == nil && reply.Err != znode.OK {
		return errLoginRefused
	}
	return err
}

// SendLogin sends "user:password". Its answer has the xid jute.XidAuth.
func (c *Conn) SendLogin(secret string) error {
	login := jute.Request{Xid: jute.XidAuth, Form: jute.Form{Opcode: jute.OpAuth}}
	login.Path, login.Data = "digest", []byte(secret)
	_, err := c.socket.Write(login.Append(nil))
	return err
}

// Send sends a request. Replies come in the order of the requests.
func (c *Conn) Send(request znode.Request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastXid++
	packet := jute.NewRequest(c.lastXid, c.root.enter(request), c.acl)
	c.pending = append(c.pending, packet)
	_, err := c.socket.Write(packet.Append(nil))
	return err
}

// Ping keeps the session alive. Its answer has the xid jute.XidPing.
func (c *Conn) Ping() error {
	ping := jute.Request{Xid: jute.XidPing, Form: jute.Form{Opcode: jute.OpPing}}
	_, err := c.socket.Write(ping.Append(nil))
	return err
}

// Receive waits for the next packet: an event, the answer to a ping, or, with a
// positive xid, the reply to the oldest request.
func (c *Conn) Receive() (*jute.Reply, error) {
	body, err := jute.ReadPacket(c.reader, maxReply)
	if err != nil {
		return nil, err
	}
	var request *jute.Request
	if xid := jute.XidOf(body); xid >= 0 {
		if request = c.takePending(); request == nil || request.Xid != xid {
			return nil, fmt.Errorf("%w: it answers no request", jute.ErrGarbled)
		}
	}
	reply := &jute.Reply{}
	if err := reply.Decode(body, request); err != nil {
		return nil, err
	}
	c.root.leave(reply)
	return reply, nil
}

func (c *Conn) takePending() (oldest *jute.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pending) > 0 {
		oldest, c.pending = c.pending[0], c.pending[1:]
	}
	return oldest
}

// Do sends a request and waits for its reply. A refusal is also an error, of type jute.Status.
func (c *Conn) Do(request znode.Request) (znode.Reply, error) {
	// If the socket has closed, the next read says so.
	_ = c.socket.SetDeadline(time.Now().Add(Patience))
	defer func() { _ = c.socket.SetDeadline(time.Time{}) }()
	// A quiet server of 3.8.0 may sit on a request until another comes (ZOOKEEPER-4537).
	nudge := time.AfterFunc(250*time.Millisecond, func() { _ = c.Ping() })
	defer nudge.Stop()
	if err := c.Send(request); err != nil {
		return znode.Reply{Err: znode.ConnectionLoss}, err
	}
	for {
		switch reply, err := c.Receive(); {
		case err != nil:
			return znode.Reply{Err: znode.ConnectionLoss}, err
		case reply.Xid == jute.XidEvent:
			c.Events = append(c.Events, reply.Event)
		case reply.Refusal != 0:
			return reply.Reply, reply.Refusal
		case reply.Xid > 0:
			return reply.Reply, nil
		}
	}
}

// Close drops the socket, which leaves the session open.
func (c *Conn) Close() { _ = c.socket.Close() }

// Ask sends a four-letter command on a connection of its own, and returns the answer.
func Ask(address, word string, patience time.Duration) (string, error) {
	deadline := time.Now().Add(patience)
	socket, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer func() { _ = socket.Close() }()
	// If either of these fails, so does the read.
	_ = socket.SetDeadline(deadline)
	_, _ = io.WriteString(socket, word)
	answer, err := io.ReadAll(socket)
	return string(answer), err
}

// root is a prefix for paths, as a chroot is.
type root string

// enter returns a copy of a request whose paths are under the root.
func (r root) enter(request znode.Request) znode.Request {
	if r == "" {
		return request
	}
	if request.Path == "/" && !request.Sequential() {
		request.Path = string(r)
	} else if strings.HasPrefix(request.Path, "/") { // a path with no leading slash stays invalid
		request.Path = string(r) + request.Path
	}
	request.Ops = xslices.Map(request.Ops, r.enter)
	if watches := request.Watches; watches != nil {
		enter := func(paths []string) []string {
			return xslices.Map(paths, func(path string) string { return r.enter(znode.Request{Path: path}).Path })
		}
		request.Watches = &znode.WatchList{
			Since: watches.Since, Data: enter(watches.Data), Exist: enter(watches.Exist), Child: enter(watches.Child),
			Persistent: enter(watches.Persistent), Recursive: enter(watches.Recursive),
		}
	}
	return request
}

// leave takes the root off the paths of a reply.
func (r root) leave(reply *jute.Reply) {
	r.strip(&reply.Path)
	r.strip(&reply.Event.Path)
	for i := range reply.Results {
		r.strip(&reply.Results[i].Path)
	}
}

func (r root) strip(path *string) {
	if r != "" && *path == string(r) {
		*path = "/"
	} else {
		*path = strings.TrimPrefix(*path, string(r))
	}
}
