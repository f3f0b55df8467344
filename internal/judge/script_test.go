package judge_test

import (
	"fmt"

	"github.com/go-zookeeper/zk"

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
}

// start returns a judge with three clients that have connected. The client of the quiet phase has not started.
func start(spec *judge.Spec, recipe recipes.Recipe) (*judge.Judge, []*client) {
	j, setup := &judge.Judge{}, &judge.Setup{Spec: spec}
	for id := 1; id <= 4; id++ {
		setup.Clients = append(setup.Clients, judge.Client{Threads: []string{fmt.Sprint("c", id)}, Locks: []string{"/l"}, Recipe: &recipe})
	}
	j.Reset(setup)
	var clients []*client
	for id := 1; id <= 3; id++ {
		c := &client{judge: j, setup: setup, id: id, session: znode.SessionID(id), call: &znode.Call{}}
		c.say(event.Started).commit(znode.Request{Op: znode.CreateSession}).say(event.Connected)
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
	c.judge.Observe(&e)
	return c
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
	return c.send(request).emit(event.Event{Kind: event.Committed, Call: c.call, Changes: changes}).replied()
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
	c.judge.Observe(new(event.OfServer(&znode.Call{Request: znode.Request{Op: znode.CloseSession}, Session: c.session}, 0, nil)))
	return c
}

// end ends a run in which every client has done its rounds.
func (c *client) end() {
	for id := 1; id <= 3; id++ {
		c.judge.Observe(&event.Event{Kind: event.RoundsDone, Client: id})
	}
	c.judge.Observe(&event.Event{Kind: event.RunEnded})
}
