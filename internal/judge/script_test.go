package judge_test

import (
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// client writes the events of one client with one thread.
type client struct {
	judge   *judge.Judge
	setup   *judge.Setup
	id      int
	session znode.SessionID
	acquire event.Acquire
	call    *znode.Call
	// now is the time, which all clients share.
	now *time.Duration
}

// start returns a judge with three clients that have connected. The client of the quiet phase has not started.
func start(spec *judge.Spec, recipe recipes.Recipe) (*judge.Judge, []*client) {
	j, setup := &judge.Judge{}, &judge.Setup{Spec: spec}
	for id := 1; id <= 4; id++ {
		setup.Clients = append(setup.Clients, judge.Client{Threads: []string{fmt.Sprint("c", id)}, Locks: []string{"/l"}, Recipe: &recipe})
	}
	j.Reset(setup)
	var clients []*client
	now := new(time.Second)
	for id := 1; id <= 3; id++ {
		c := &client{judge: j, setup: setup, id: id, session: znode.SessionID(id), call: &znode.Call{}, now: now}
		c.say(event.Started).commit(znode.Request{Op: znode.CreateSession}).connect()
		clients = append(clients, c)
	}
	return j, clients
}

func verdict(j *judge.Judge) (property history.Property, summary string) {
	if v := j.Outcome().Violation; v != nil {
		return v.Property, v.Summary
	}
	return "", ""
}

func (c *client) emit(e event.Event) *client {
	e.Client, e.Acquire, e.Session = c.id, c.acquire, c.session
	return c.fromOutside(e)
}

func (c *client) fromOutside(e event.Event) *client {
	e.Time = *c.now
	c.judge.Observe(&e)
	return c
}

const sessionTimeout = 6 * time.Second

func (c *client) connect() *client {
	return c.emit(event.Event{Kind: event.Connected, Duration: sessionTimeout})
}

func (c *client) wait(d time.Duration) *client {
	*c.now += d
	return c
}

func (c *client) suffer(kind faults.Kind, length time.Duration) *client {
	return c.emit(event.Event{Kind: event.Struck, Fault: &faults.Fault{Kind: kind, For: length}})
}

func (c *client) reachLimit() *client { return c.say(event.TimerFired) }

func (c *client) holdWithSignal() *client {
	c.acquire.Losable = true
	return c.hold()
}

func (c *client) holdLease(token int64) *client {
	c.acquire.Losable = true
	return c.holdWith(token)
}

// takeNumber makes a sequential node.
func (c *client) takeNumber(path string) *client {
	return c.commit(znode.Request{Op: znode.Create, Path: path[:len(path)-10], Flags: zk.FlagEphemeralSequential}, znode.Event{Type: znode.NodeCreated, Path: path})
}

// list gets a listing with no names in it.
func (c *client) list(dir string) *client {
	c.send(znode.Request{Op: znode.GetChildren, Path: dir}).call.Reply.Node = znode.Observed(&zk.Stat{}, nil, nil)
	return c.replied()
}

// deletedByHand has someone else delete a node.
func (c *client) deletedByHand(path string) *client {
	return c.fromOutside(event.OfServer(&znode.Call{Request: znode.Request{Op: znode.Delete, Path: path}}, 0, []znode.Event{{Type: znode.NodeDeleted, Path: path}}))
}

func (c *client) say(kind event.Kind) *client { return c.emit(event.Event{Kind: kind}) }

func (c *client) askFor(mode history.Mode) *client {
	c.acquire = event.Acquire{ID: c.acquire.ID + 1, Mode: mode}
	return c.say(event.Acquiring)
}

func (c *client) ask() *client       { return c.askFor(history.Exclusive) }
func (c *client) askToRead() *client { return c.askFor(history.Shared) }
func (c *client) hold() *client      { return c.say(event.Acquired) }
func (c *client) release() *client   { return c.say(event.Releasing).say(event.Released) }
func (c *client) timeOut() *client {
	return c.emit(event.Event{Kind: event.AcquireFailed, TimedOut: true})
}
func (c *client) close() *client { return c.commit(znode.Request{Op: znode.CloseSession}) }

func (c *client) holdWith(token int64) *client {
	c.acquire.Token, c.acquire.HasToken = token, true
	return c.hold()
}

func (c *client) send(request znode.Request) *client {
	c.call = &znode.Call{Request: request, Session: c.session, Caller: znode.Caller{Client: c.id, Call: c.call.Caller.Call + 1, Acquire: c.acquire.ID}}
	return c.emit(event.Event{Kind: event.Called, Call: c.call})
}

func (c *client) replied() *client {
	return c.emit(event.Event{Kind: event.Replied, Call: c.call, Reply: &c.call.Reply})
}

func (c *client) commit(request znode.Request, changes ...znode.Event) *client {
	c.wait(time.Nanosecond).send(request).call.Reply.Zxid = znode.Zxid(*c.now)
	return c.emit(event.Event{Kind: event.Committed, Call: c.call, Changes: changes}).replied()
}

func (c *client) create(path string) *client {
	return c.commit(znode.Request{Op: znode.Create, Path: path, Flags: zk.FlagEphemeral}, znode.Event{Type: znode.NodeCreated, Path: path})
}

func (c *client) remove(path string) *client {
	return c.commit(znode.Request{Op: znode.Delete, Path: path}, znode.Event{Type: znode.NodeDeleted, Path: path})
}

func (c *client) watch(path string) *client {
	return c.send(znode.Request{Op: znode.GetData, Path: path, Watch: true}).replied()
}

// expire has the leader end the client's session.
func (c *client) expire() *client {
	return c.fromOutside(event.OfServer(&znode.Call{Request: znode.Request{Op: znode.CloseSession}, Session: c.session}, 0, nil))
}

// end ends a run in which every client has done its rounds.
func (c *client) end() {
	for id := 1; id <= 3; id++ {
		c.fromOutside(event.Event{Kind: event.RoundsDone, Client: id})
	}
	c.fromOutside(event.Event{Kind: event.RunEnded})
}
