package engine

import (
	"errors"
	"math"
	"time"

	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// Scripted is a replay.Cluster: the whole simulated ensemble, free of
// faults, and with no session or container that ends by itself.
type Scripted struct {
	World
	events event.Stream
	client ensemble.Node
	// last is the call that a server has most recently committed or answered.
	last replay.Answer
}

const (
	scriptedDelay = 10 * time.Microsecond
	// scriptedTurn is long enough for a write to reach every server and client.
	scriptedTurn    = 10 * scriptedDelay
	scriptedSession = 1000 * time.Hour
)

// NewScripted boots the servers.
func NewScripted(servers, observers int, tracing bool) *Scripted {
	c := &Scripted{}
	c.Loop.Reset(new(choice.Source).Stream(serversStream))
	c.client = ensemble.Node{Name: "c", Clock: loop.NewClock(&c.Loop, 0)}
	timing := scenario.Default().Timing
	c.Events = &c.events
	c.events.Reset(c, false)
	c.events.Subscribe(c)
	c.Reset(&scenario.Scenario{}, scenario.Latency{Delay: scriptedDelay}, tracing)
	c.Boot(ensemble.Config{
		Servers: servers, Observers: observers, Tick: timing.Tick, InitLimit: timing.InitLimit, SyncLimit: timing.SyncLimit,
		MaxSession: scriptedSession, Fsync: scriptedDelay,
	}, math.MaxInt)
	return c
}

// Observe implements event.Subscriber.
func (c *Scripted) Observe(e *event.Event) {
	if e.Kind == event.Committed || e.Kind == event.Served {
		c.last = replay.Answer{Call: e.Call, Changes: e.Changes}
	}
}

func (c *Scripted) await() (replay.Answer, error) {
	c.last = replay.Answer{}
	c.Loop.RunUntil(c.Loop.Now() + scriptedTurn)
	if c.last.Call == nil || !c.last.Call.Reply.Err.Answered() {
		return replay.Answer{}, errors.New("the ensemble does not accept it")
	}
	return c.last, nil
}

// Connect implements replay.Cluster.
func (c *Scripted) Connect(server int, session znode.SessionID, resume bool) (replay.Conn, replay.Answer, error) {
	hello := ensemble.Hello{Resume: resume, Session: session, Timeout: scriptedSession}
	conn := &scriptedConn{cluster: c}
	conn.end = c.Net.Dial(&c.client, &c.ensemble.Server(ensemble.ID(server)).Node, conn)
	conn.end.Send(hello.Message(&znode.Call{}))
	answer, err := c.await()
	return conn, answer, err
}

// Interfere implements replay.Cluster.
func (c *Scripted) Interfere(request znode.Request, session znode.SessionID) (replay.Answer, error) {
	c.ensemble.Interfere(request, session)
	return c.await()
}

// scriptedConn keeps only its watch events, since the cluster sees each reply at the server.
type scriptedConn struct {
	cluster *Scripted
	end     *ensemble.End
	events  []znode.Event
}

func (c *scriptedConn) Do(request znode.Request) (replay.Answer, error) {
	c.end.Send(ensemble.Message{Kind: ensemble.Request, Call: &znode.Call{Request: request}})
	return c.cluster.await()
}

func (c *scriptedConn) TakeEvents() (events []znode.Event) {
	events, c.events = c.events, nil
	return events
}

// Receive implements network.Handler.
func (c *scriptedConn) Receive(m *ensemble.Message) {
	if m.Kind == ensemble.Notification {
		c.events = append(c.events, m.Event)
	}
}

// Closed implements network.Handler.
func (c *scriptedConn) Closed() {}
