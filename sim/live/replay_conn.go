package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/protocol"
)

// scriptedConn is a replay.Conn to a real server. Whenever it is used, it first waits until its server
// has applied the last write. To the replayer, every write thus reaches every server at once.
type scriptedConn struct {
	cluster *scriptedCluster
	session *scriptedSession
	address string
	raw     *zkraw.Conn
	// seen is the zxid of the last reply. The events of all writes up to it have arrived.
	seen      znode.Zxid
	stopPings context.CancelFunc
	// left is set once the session has moved to another connection or ended, so that the server may close the socket.
	left, closed bool
}

// probe is a read whose only use is the zxid in its reply.
var probe = znode.Request{Op: znode.Exists, Path: "/"}

// pingInterval is far shorter than a session needs, because a quiet ZooKeeper 3.8.0
// can sit on a request until the next one comes (ZOOKEEPER-4537).
const pingInterval = 250 * time.Millisecond

var errClosed = errors.New("its connection has been closed")

func newScriptedConn(cluster *scriptedCluster, session *scriptedSession, address string, raw *zkraw.Conn) *scriptedConn {
	context.AfterFunc(cluster.sockets, raw.Close)
	pings, stop := context.WithCancel(cluster.sockets)
	go func() {
		for ticks := time.Tick(min(raw.Timeout/4, pingInterval)); ; {
			select {
			case <-ticks:
				_ = raw.Ping() // if the socket has broken, the next step says so
			case <-pings.Done():
				return
			}
		}
	}()
	return &scriptedConn{cluster: cluster, session: session, address: address, raw: raw, stopPings: stop}
}

func (c *scriptedConn) leave() {
	c.stopPings()
	c.left = true
}

func (c *scriptedConn) exchange(request znode.Request) (znode.Reply, error) {
	if c.cluster.err != nil {
		return znode.Reply{}, c.cluster.err
	} else if c.closed {
		return znode.Reply{}, errClosed
	}
	reply, err := ask(c.raw, request)
	switch {
	case err == nil:
		c.seen = max(c.seen, reply.Zxid)
		return reply, nil
	case c.left:
		c.closed = true
		return reply, errClosed
	default:
		return reply, c.cluster.fail(c.address, fmt.Errorf("%v: %w", &request, err))
	}
}

// catchUp waits until the server has applied the last write. One sync is not
// enough, since the leader answers it without waiting.
func (c *scriptedConn) catchUp() (err error) {
	for request := probe; c.seen < c.cluster.zxid && err == nil; {
		if _, err = c.exchange(request); !c.left { // a sync from a session that has moved would lose the socket
			request.Op = znode.Sync
		}
	}
	return err
}

func (c *scriptedConn) TakeEvents() (events []znode.Event) {
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	_ = c.catchUp() // the cluster keeps any error that matters
	events, c.raw.Events = c.raw.Events, nil
	return events
}

func (c *scriptedConn) Do(request znode.Request) (replay.Answer, error) {
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	return c.do(request)
}

func (c *scriptedConn) do(request znode.Request) (replay.Answer, error) {
	if err := checkSendable(&request); err != nil {
		return replay.Answer{}, err
	}
	if request.Op == znode.CloseSession {
		c.session.catchUp()
	}
	if err := c.catchUp(); err != nil {
		return replay.Answer{}, err
	}
	reply, err := c.exchange(withoutContainers(request))
	if err != nil {
		return replay.Answer{}, err
	}
	call := &znode.Call{Request: request, Reply: reply, Session: c.session.recorded}
	c.cluster.restoreOwners(&call.Reply)
	answer := replay.Answer{Call: call}
	if call.Op.IsWrite() {
		c.cluster.zxid = reply.Zxid
		if reply.Failure() == znode.OK {
			answer.Changes = c.cluster.mirror.Do(&znode.Call{Request: request, Session: call.Session}, nil)
		}
	}
	if call.Op == znode.CloseSession {
		delete(c.cluster.sessions, call.Session)
		c.leave()
		for _, conn := range c.session.conns {
			conn.closed = true
			conn.raw.Close()
		}
	}
	return answer, nil
}

// checkSendable refuses what no client library would send. A file may have been
// edited, and its paths must not lead out of the attempt's root.
func checkSendable(request *znode.Request) (err error) {
	if !request.Op.Has(protocol.FromClient) {
		return errors.New("no client can send it")
	}
	if request.Op.Has(protocol.OnPath) && !znode.ValidPath(request.Path, request.Op == znode.Create && request.Sequential()) {
		return fmt.Errorf("%q is not a path", request.Path)
	}
	for i := range request.Ops {
		err = cmp.Or(err, checkSendable(&request.Ops[i]))
	}
	if request.Watches != nil {
		for watch := range request.Watches.All() {
			err = cmp.Or(err, checkSendable(&znode.Request{Op: znode.Exists, Path: watch.Path}))
		}
	}
	return err
}

// withoutContainers makes persistent nodes instead of containers. No reply
// tells them apart, and the leader's own sweep leaves them for the steps to remove.
func withoutContainers(request znode.Request) znode.Request {
	if request.Flags == zk.FlagContainer {
		request.Flags = zk.FlagPersistent
	}
	request.Ops = xslices.Map(request.Ops, withoutContainers)
	return request
}
