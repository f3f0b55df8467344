package sim

import (
	"errors"
	"time"

	"github.com/zksim/zksim/internal/director"
	"github.com/zksim/zksim/internal/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// scriptedCluster is a director.Cluster: the whole simulated ensemble, free of
// faults, and with no session or container that ends by itself.
type scriptedCluster struct {
	world
	client ensemble.Node
	// last is the call that a server has most recently committed or answered.
	last director.Answer
}

const (
	scriptedDelay = 10 * time.Microsecond
	// scriptedTurn is long enough for a write to reach every server and client.
	scriptedTurn    = 10 * scriptedDelay
	scriptedSession = 1000 * time.Hour
)

func newScriptedCluster(servers int, tracing bool) *scriptedCluster {
	c := &scriptedCluster{}
	c.loop.Reset(0)
	c.client = ensemble.Node{Name: "c", Clock: loop.NewClock(&c.loop, 0)}
	timing := scenario.Default().Timing
	c.boot(ensemble.Config{
		Servers: servers, Tick: timing.Tick, InitLimit: timing.InitLimit, SyncLimit: timing.SyncLimit,
		MaxSession: scriptedSession, Fsync: scriptedDelay,
	}, scenario.Latency{Delay: scriptedDelay}, c, tracing)
	return c
}

func (c *scriptedCluster) Committed(txn *ensemble.Txn) {
	c.last = director.Answer{Call: txn.Call, Changes: txn.Changes}
}

func (c *scriptedCluster) Served(call *znode.Call, _ ensemble.ID) {
	c.last = director.Answer{Call: call}
}

func (c *scriptedCluster) Changed(*ensemble.Server) {}

func (c *scriptedCluster) await() (director.Answer, error) {
	c.last = director.Answer{}
	c.loop.RunUntil(c.loop.Now() + scriptedTurn)
	if c.last.Call == nil || !c.last.Call.Reply.Err.Answered() {
		return director.Answer{}, errors.New("the ensemble does not accept it")
	}
	return c.last, nil
}

func (c *scriptedCluster) Connect(server int, session znode.SessionID, resume bool) (director.Conn, director.Answer, error) {
	hello := ensemble.Hello{Resume: resume, Session: session, Timeout: scriptedSession}
	conn := scriptedConn{c, c.ensemble.DialRaw(&c.client, ensemble.ID(server), hello)}
	answer, err := c.await()
	return conn, answer, err
}

func (c *scriptedCluster) Interfere(request znode.Request, session znode.SessionID) (director.Answer, error) {
	c.ensemble.Interfere(request, session)
	return c.await()
}

type scriptedConn struct {
	cluster *scriptedCluster
	raw     *ensemble.RawConn
}

func (c scriptedConn) Do(request znode.Request) (director.Answer, error) {
	c.raw.Send(request)
	return c.cluster.await()
}

func (c scriptedConn) NextEvent() (event znode.Event, ok bool) {
	if ok = len(c.raw.Events) > 0; ok {
		event, c.raw.Events = c.raw.Events[0], c.raw.Events[1:]
	}
	return event, ok
}
