package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/protocol"
	"github.com/zksim/zksim/sim/internal/realzk"
)

const (
	// scriptedTimeout is asked for every session. Only a step ends one, so its recorded timeout plays no part.
	scriptedTimeout = 30 * time.Second
	// partingTime is how long the servers get to close an attempt's sessions, and again to remove its nodes.
	partingTime = 3 * time.Second
)

var errNoCounter = errors.New("a real cluster's sequence counter cannot be moved, short of two thousand million creates")

// scriptedCluster is a replay.Cluster on real servers. It names sessions
// by their recorded ids, and keeps each alive until a step ends it.
type scriptedCluster struct {
	dialer  zkraw.Dialer
	servers []string
	// sockets ends when every connection is to be dropped.
	sockets context.Context
	hangUp  context.CancelFunc

	// mu guards the rest, since an attempt may be ended in the middle of a step.
	mu sync.Mutex
	// err is the first failure that the steps did not cause. Nothing is sent after it.
	err error
	// sessions are the open ones, by recorded id. Session 0 makes the writes that come from outside the workload.
	sessions map[znode.SessionID]*scriptedSession
	// recorded maps each real session id to the one in the steps.
	recorded map[znode.SessionID]znode.SessionID
	// mirror repeats each successful write, to learn what no reply says: which nodes it changed.
	mirror znode.Server
	// zxid is that of the last write.
	zxid znode.Zxid
}

type scriptedSession struct {
	recorded znode.SessionID
	// conns are in the order of their opening.
	conns []*scriptedConn
}

func (s *scriptedSession) newest() *scriptedConn { return s.conns[len(s.conns)-1] }

func newScriptedCluster(dialer zkraw.Dialer, servers []string) *scriptedCluster {
	c := &scriptedCluster{dialer: dialer, servers: servers, sessions: map[znode.SessionID]*scriptedSession{}}
	c.recorded, c.mirror.Tree = map[znode.SessionID]znode.SessionID{}, znode.Empty()
	c.sockets, c.hangUp = context.WithCancel(context.Background())
	return c
}

// end closes every session, and returns what went wrong with the cluster before that, if anything did.
func (c *scriptedCluster) end() error {
	defer time.AfterFunc(partingTime, c.hangUp).Stop()
	defer c.hangUp()
	c.mu.Lock()
	defer c.mu.Unlock()
	var closing sync.WaitGroup
	for _, session := range c.sessions {
		// One that cannot be closed will expire.
		closing.Go(func() { _, _ = session.newest().raw.Do(znode.Request{Op: znode.CloseSession}) })
	}
	closing.Wait()
	err := c.err
	c.sessions, c.err = nil, errors.New("the attempt is over")
	return err
}

func (c *scriptedCluster) fail(address string, err error) error {
	if c.err == nil {
		c.err = fmt.Errorf("ZooKeeper at %s: %w", address, err)
	}
	return c.err
}

func (c *scriptedCluster) Connect(server int, id znode.SessionID, resume bool) (replay.Conn, replay.Answer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := &znode.Call{Request: znode.Request{Op: znode.CreateSession}, Session: id}
	switch session := c.sessions[id]; {
	case id == 0:
		return nil, replay.Answer{}, errors.New("it names no session")
	case resume && session == nil:
		return nil, replay.Answer{}, errNoSession
	case resume:
		call.Op = znode.ResumeSession
	case session != nil:
		return nil, replay.Answer{}, errors.New("its session is open already")
	}
	// The steps may come from a larger ensemble.
	conn, err := c.dial(c.servers[(server-1)%len(c.servers)], id)
	if err != nil {
		return nil, replay.Answer{}, err
	}
	call.Reply.Zxid = conn.seen
	return conn, replay.Answer{Call: call}, nil
}

// dial opens a connection. It resumes the session if that is open, and creates it otherwise.
func (c *scriptedCluster) dial(address string, id znode.SessionID) (*scriptedConn, error) {
	hello, session := jute.Hello{Timeout: scriptedTimeout}, c.sessions[id]
	if session != nil {
		old := session.newest()
		hello.Session, hello.Password = old.raw.Session, old.raw.Password
		session.catchUp()
		old.leave()
	}
	if c.err != nil {
		return nil, c.err
	}
	raw, err := c.dialer.Dial(c.sockets, address, hello)
	if err != nil {
		return nil, c.fail(address, err)
	}
	if session == nil {
		session = &scriptedSession{recorded: id}
		c.sessions[id] = session
		c.recorded[raw.Session] = id
	}
	conn := newScriptedConn(c, session, address, raw)
	session.conns = append(session.conns, conn)
	// A handshake does not say which zxid it took, but the first reply is at least as new.
	if _, err = conn.exchange(probe); err == nil {
		err = conn.catchUp()
	}
	c.zxid = max(c.zxid, conn.seen)
	return conn, err
}

// catchUp collects the events of connections that a server may be about to close.
func (s *scriptedSession) catchUp() {
	for _, conn := range s.conns {
		_ = conn.catchUp() // the cluster keeps any error that matters
	}
}

var errNoSession = errors.New("its session was never opened, or has ended")

func (c *scriptedCluster) Interfere(request znode.Request, id znode.SessionID) (replay.Answer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case request.Op == znode.SetCounter && (request.Version < 0 || request.Version > mostPadding):
		return replay.Answer{}, errNoCounter
	case id != 0 && c.sessions[id] != nil:
		return c.sessions[id].newest().do(request)
	case id != 0 || request.Op == znode.CloseSession:
		return replay.Answer{}, errNoSession
	case c.sessions[0] == nil:
		if _, err := c.dial(c.servers[0], 0); err != nil {
			return replay.Answer{}, err
		}
	}
	switch request.Op {
	case znode.SweepContainer:
		return c.sweep(request)
	case znode.SetCounter:
		return c.raiseCounter(request)
	default:
		return c.sessions[0].newest().do(request)
	}
}

// mostPadding is the highest sequence number that a replay reaches by making and deleting that many nodes.
const mostPadding = 100_000

// raiseCounter uses up the sequence numbers of a directory that has had no children.
func (c *scriptedCluster) raiseCounter(request znode.Request) (answer replay.Answer, err error) {
	const perMulti = 1000
	node := request.Path + "/padding"
	pair := []znode.Request{{Op: znode.Create, Path: node}, {Op: znode.Delete, Path: node, Version: znode.AnyVersion}}
	for left := int(request.Version); left > 0 && err == nil; left -= perMulti {
		answer, err = c.sessions[0].newest().do(znode.Request{Op: znode.Multi, Ops: slices.Repeat(pair, min(left, perMulti))})
	}
	if answer.Call == nil {
		return answer, cmp.Or(err, errNoCounter)
	}
	reply := znode.Reply{Err: answer.Call.Reply.Failure(), Zxid: answer.Call.Reply.Zxid}
	return replay.Answer{Call: &znode.Call{Request: request, Reply: reply}}, err
}

// sweep deletes a node in place of the leader's sweeper.
func (c *scriptedCluster) sweep(request znode.Request) (replay.Answer, error) {
	deletion := znode.Request{Op: znode.Delete, Path: request.Path, Version: request.Version}
	answer, err := c.sessions[0].newest().do(deletion)
	if err == nil {
		answer.Call.Request = request
	}
	return answer, err
}

// restoreOwners replaces the real session ids in a reply's stats with the recorded ones.
func (c *scriptedCluster) restoreOwners(reply *znode.Reply) {
	for i := range reply.Results {
		c.restoreOwners(&reply.Results[i])
	}
	if reply.Node == nil {
		return
	}
	stat := reply.Node.Stat()
	if owner, known := c.recorded[znode.SessionID(stat.EphemeralOwner)]; known {
		stat.EphemeralOwner = int64(owner)
		reply.Node = znode.Observed(&stat, reply.Node.Data(), nil) // an ephemeral node has no children
	}
}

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
	reply, err := realzk.Ask(c.raw, request)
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
