package unmodified

import (
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

// goClient is the engine.Client of one unmodified Go lock. The workload runs on its scheduler, and hands
// each call of the lock to a real goroutine. The lock's own calls are read off its connections.
type goClient struct {
	remote.Client
	run       *run
	machine   *engine.Machine
	scheduler client.Scheduler
	ring      []ensemble.ID
	sockets   []*slowSocket
	// starts counts the earlier processes of the same client.
	starts int
	// threads are the workload's. They share conn, if they have asked for it.
	threads []*thread
	conn    sharedConn

	// backlog is what its goroutines have done. It waits for thaw while the client is paused.
	backlog []func()
	thaw    loop.Timer
	// A crashed client's goroutines run on, but reach nothing.
	crashed atomic.Bool
	// refusing has the bit of each server to which a dial fails at once.
	refusing atomic.Uint32
	// open counts its requests that await an answer, as they have since openSince. waited is the time spent so before that.
	open              int
	openSince, waited time.Duration
	// mayPollUntil is a while after the latest call of an acquire.
	mayPollUntil time.Duration
	// label marks its goroutines, and dials counts its tries to connect since it last had a session.
	label string
	dials atomic.Int32
	// lapsSeen is set if its library tells of the end of each lap.
	lapsSeen atomic.Bool
	// remarks counts the lines that it has offered for the story.
	remarks atomic.Int64
	// traced has the waits of the goroutines whose requests have been seen on the wire.
	traced map[uint64]bool

	traffic
	sessionUse
}

func newClient(r *run, m *engine.Machine) *goClient {
	c := &goClient{run: r, machine: m, ring: m.Ring(nil)}
	c.World, c.Node, c.ID, c.IsSide = &r.engine.World, &m.Node, m.ID, c.isSideSession
	for _, dead := range r.clients {
		if dead.ID == c.ID {
			c.starts, c.LastCall = c.starts+1, dead.LastCall
		}
	}
	c.thaw.Init(&m.Node.Clock, c.catchUp)
	c.label = strconv.FormatInt(lastLabel.Add(1), 10)
	for number := range r.engine.Config.Threads {
		c.threads = append(c.threads, newThread(c, number))
	}
	return c
}

// These, with those of remote.Client, are the methods of engine.Client. A lock may have timers that are out of sight, so it is never known to be asleep.

func (c *goClient) Start() {
	c.run.engine.Harness.Start(c.ID, workloadSide{&c.scheduler, c}, &c.scheduler, c.machine)
}
func (c *goClient) Flush()       {}
func (c *goClient) Asleep() bool { return false }

func (c *goClient) Stop() {
	c.Muted = true
	c.crashed.Store(true)
	c.Close()
}

// workloadSide is a goClient as the workload sees it: a client.Client that is its own client.LibraryHandle.
type workloadSide struct {
	*client.Scheduler
	c *goClient
}

func (w workloadSide) Feed(in *client.Input) {
	if in.Kind == client.TimerFired && w.Timer(in.ID).Kind == client.Grace {
		w.c.reportIfAsking()
	}
	w.Scheduler.Feed(in)
}

func (w workloadSide) Connect() client.LibraryHandle           { return w }
func (w workloadSide) Dead() bool                              { return w.c.threads[0].isSpent() }
func (w workloadSide) Session() znode.SessionID                { return w.c.Link().Session }
func (w workloadSide) Timeout() time.Duration                  { return w.c.Timeout }
func (w workloadSide) KnowsEnded(session znode.SessionID) bool { return w.c.KnowsEnded(session) }

// Idle is false for an acquire that has made a call of late. It may be polling, with sleeps that are out of sight.
func (w workloadSide) Idle() bool {
	return !w.c.Calling() && len(w.Timers()) == 0 && w.c.World.Now() >= w.c.mayPollUntil
}

// longestPoll is the longest sleep between two tries that is taken for one.
const longestPoll = time.Minute

func (w workloadSide) NewLock(*recipes.Recipe, string) (recipes.Lock, error) {
	owner := w.Entered()
	t := w.c.threads[owner.Thread]
	t.owner = owner
	return t.newLock()
}

// wake runs the workload after one of the lock's goroutines has done something.
func (c *goClient) wake() {
	c.run.engine.Harness.Wake(c.ID)
	c.machine.Flush()
}

// hangUp ends every connection at once, for a loop that will not run again.
func (c *goClient) hangUp() {
	c.Stop()
	for _, f := range c.backlog {
		f()
	}
	for _, socket := range c.sockets {
		socket.pass()
	}
}

// post has the loop run f, once the client is not paused. It may be called from any goroutine.
func (c *goClient) post(f func()) {
	c.run.pace.post(func() { c.backlog = append(c.backlog, f) })
}

func (c *goClient) catchUp() {
	done := 0
	for ; done < len(c.backlog) && !c.Node.Clock.Frozen(); done++ {
		c.backlog[done]()
	}
	c.backlog = slices.Delete(c.backlog, 0, done)
	if len(c.backlog) > 0 {
		c.thaw.Hasten(0)
	}
}

// dial runs on the lock's goroutine.
func (c *goClient) dial(server ensemble.ID) net.Conn {
	var packet func([]byte, caller)
	pipe := remote.NewPipe(func(body []byte) {
		from := c.callerOf(body)
		c.post(func() { packet(body, from) })
	})
	pipe.OnWord = func(word string) {
		c.post(func() {
			c.run.pace.syncClock()
			pipe.Deliver([]byte(c.Ask(server, word)))
			packet(nil, caller{})
		})
	}
	c.post(func() { packet = c.accept(server, pipe) })
	return pipe
}

// accept joins a new connection to a server, and returns what takes its packets.
func (c *goClient) accept(server ensemble.ID, socket remote.Socket) (packet func(body []byte, from caller)) {
	slow := &slowSocket{run: c.run, socket: socket, onRead: c.noteRead}
	slow.lag.Init(&c.Node.Clock, slow.pass)
	follower := &tap{client: c, socket: slow}
	line := c.Dial(server, slow, follower)
	c.sockets = append(c.sockets, slow)
	remote.LimitDial(&c.World.Loop, line)
	if c.crashed.Load() {
		line.Closed()
	}
	// A real socket fails writes by itself. Confirming them takes time, which a run with no faults can save.
	pipe, confirms := socket.(*remote.Pipe)
	if confirms = confirms && c.run.engine.MayHaveFaults() && c.machine.WritesMayFail(); confirms {
		pipe.ConfirmWrites()
	}
	return func(body []byte, from caller) {
		if from.thread != nil {
			follower.callers = append(follower.callers, from)
		}
		if !confirms {
			line.Packet(body)
		} else if line.ConfirmPacket(body) {
			c.run.pace.syncClock()
			pipe.Confirm()
		}
		c.run.refused = c.run.refused || line.Refused
		slow.passAfter(0) // the line refuses some requests itself
	}
}

// mostRemarks is how many lines of each client are told. No story could use more.
const mostRemarks = 100

func (c *goClient) remark(text string) {
	if c.remarks.Add(1) <= mostRemarks && !c.Muted {
		c.World.Events.Emit(event.Event{Kind: event.Remarked, Client: c.ID, Text: text})
	}
}
