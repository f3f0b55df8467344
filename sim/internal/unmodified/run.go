package unmodified

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// run is one run with unmodified clients in it.
type run struct {
	check  *Check
	engine *engine.Run
	pace   pace
	// trial is nil unless the servers are real.
	trial   engine.Trial
	clients []*goClient
	// threads are those of all the clients.
	threads []*thread
	// holds counts those that have begun, and holders has the thread of each that has not been released.
	holds   int
	holders []holder
	// ctx is behind every context that a lock is given.
	ctx context.Context
	// granted is the longest session timeout, and longest the longest packet, that any client has had.
	granted time.Duration
	longest int
	// wrote is set once a client has sent a write, and refused once the servers have turned down a kind of request.
	wrote, refused bool
	places         places
	// saidYes is set once some client's Held or IsLeader has returned true.
	saidYes bool
	// trouble says why a client that is alone has not got through its round, in a run in real time.
	trouble string
	// onRealTimer is a line at which a run that has failed was waiting for real time to pass, or is empty.
	onRealTimer string
	// err is a misuse of the check.
	err error
	// unsent is nil unless the run is to be shown.
	unsent *unsentCalls
	// strayDial is an address other than a server's that some client has dialled.
	strayDial atomic.Pointer[string]
}

type holder struct{ client, thread int }

// pace is how the loop and the clients' goroutines share a clock, and how they reach each other.
type pace interface {
	// post has the loop run f. It may be called from any goroutine.
	post(f func())
	// syncClock comes before the loop does anything that a goroutine can notice.
	syncClock()
	// drive runs the loop until done, which is also called after each batch of posts.
	drive(done func() bool)
	endpoint(*goClient) (Endpoint, error)
	// gather is called on the workload's thread when a client has first been built.
	gather(*goClient)
	// close has the clients leave, and cuts them off for good.
	close()
}

// play runs one case to its verdict, and then closes the clients.
func (r *run) play(c engine.Case, detail engine.Detail, newPace func() pace) (engine.Report, error) {
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithCancel(context.Background())
	e := r.engine
	e.NewClient, e.Subscriber = r.newClient, r
	if detail >= engine.WithStory {
		r.unsent = &unsentCalls{}
	}
	e.Prepare(c, detail)
	e.Harness.Judge.HearsLate = e.RealTime
	over, conclude := e.Over, e.Conclude
	if r.trial == nil {
		e.BootServers()
		r.pace = newPace()
	} else {
		r.pace, over, conclude = newPace(), r.trial.Done, r.trial.Conclude
		r.trial.Boot(e, r.pace.post)
	}
	e.Begin(e.Plan())
	r.runUntil(func() bool { return over() || r.err != nil })
	if detail >= engine.WithStory && !e.Harness.Judge.Finished() {
		r.tellWhereBlocked()
	}
	report, err := conclude()
	if len(report.Failures) > 0 {
		r.onRealTimer = r.placeOfRealTimer()
	}

	e.Harness.Close()
	for _, c := range r.clients {
		c.Muted = true
	}
	r.pace.syncClock()
	cancel()
	r.finishCalls()
	for _, t := range r.threads {
		close(t.jobs)
	}
	r.pace.close()
	return report, cmp.Or(r.err, err)
}

func (r *run) newClient(m *engine.Machine) engine.Client {
	if r.engine.Config.Recipe(m.ID).Name != r.check.Recipe.Name {
		return nil
	}
	c := newClient(r, m)
	r.clients, r.threads = append(r.clients, c), append(r.threads, c.threads...)
	return c
}

// Observe implements event.Subscriber.
func (r *run) Observe(e *event.Event) {
	switch e.Kind {
	case event.Acquired:
		r.holds++
		r.holders = append(r.holders, holder{e.Client, e.Thread})
		if t := r.threadOf(e); t != nil && r.engine.RealTime {
			t.holdSession, t.openAtHold = e.Session, r.openSessions()
		}
	case event.Releasing, event.Lost:
		if t := r.threadOf(e); t != nil {
			t.openAtHold = nil
		}
	case event.Released, event.ReleaseFailed:
		i := slices.Index(r.holders, holder{e.Client, e.Thread})
		r.holders = slices.Delete(r.holders, i, i+1)
	case event.Crashed:
		r.holders = slices.DeleteFunc(r.holders, func(h holder) bool { return h.client == e.Client })
	case event.Replied, event.Notified, event.Connected, event.Disconnected, event.Expired:
		for _, c := range r.clients {
			if c.ID == e.Client && !c.Muted {
				c.noteInput(e)
			}
		}
	case event.Rewired:
		r.updateDialers()
	}
}

// threadOf is the thread of an event's client in its latest process, or nil if that client runs a recipe.
func (r *run) threadOf(e *event.Event) *thread {
	for _, c := range slices.Backward(r.clients) {
		if c.ID == e.Client {
			return c.threads[e.Thread]
		}
	}
	return nil
}

// openSessions lists those that the servers have yet to end.
func (r *run) openSessions() (open []znode.SessionID) {
	for _, session := range r.engine.Harness.Judge.OpenSessions() {
		open = append(open, session)
	}
	return open
}

func (r *run) isOpen(session znode.SessionID) bool { return slices.Contains(r.openSessions(), session) }

// hasRival reports whether a client other than id has a node or holds the lock. The threads of one client may always be rivals.
func (r *run) hasRival(id int) bool {
	for n := range r.engine.Harness.Judge.Nodes() {
		if n.Client != id {
			return true
		}
	}
	return r.engine.Config.Threads > 1 || slices.ContainsFunc(r.holders, func(h holder) bool { return h.client != id })
}

// updateDialers tells the clients' dialers, which cannot ask the loop, which servers would refuse a connection.
func (r *run) updateDialers() {
	r.pace.syncClock()
	net, servers := &r.engine.Net, r.engine.Servers
	for _, c := range r.clients {
		var refusing uint32
		for _, id := range c.ring {
			if node := servers.Node(id); net.Refuses(c.Node, node) || servers.Role(id) == ensemble.Down && !net.Holds(node, c.Node) {
				refusing |= 1 << id
			}
		}
		c.refusing.Store(refusing)
	}
}

// runUntil takes the clients in a fixed order, whichever of their goroutines was first.
func (r *run) runUntil(done func() bool) {
	r.pace.drive(func() bool {
		r.tellOfUnsentCalls()
		for _, c := range r.clients {
			if len(c.backlog) > 0 {
				c.catchUp()
			}
		}
		return done()
	})
}

// finishCalls lets the calls that are still under way, such as a crashed client's, come
// to an end. Go cannot end a goroutine, and one that retries might spin on a closed connection.
func (r *run) finishCalls() {
	busy := func() bool { return slices.ContainsFunc(r.threads, func(t *thread) bool { return t.busy }) }
	if !busy() || r.engine.RealTime {
		return
	}
	for _, c := range r.clients {
		c.crashed.Store(false)
		r.engine.Servers.Expire(c.Link().Session)
	}
	deadline := r.engine.Loop.Now() + time.Minute
	r.runUntil(func() bool { return !busy() || r.engine.Loop.Now() > deadline })
}

// dismantle lets the locks of a run that is over be collected, though the engine's reused memory still points at some of its clients.
func (r *run) dismantle() {
	if r == nil {
		return
	}
	for _, t := range r.threads {
		t.built, t.flag, t.loss, t.sockets = Built{}, nil, nil, nil
	}
	r.clients, r.threads = nil, nil
}
