// Package replay makes a cluster and the clients follow a counterexample's
// steps. It stands in for the clients' connections and timers: it sends each
// call at its place in the commit order, and holds each reply and event back
// until the step at which the client saw it.
package replay

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/record"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// Cluster is an ensemble that does only what it is told. Each method returns
// once every server has applied the effect, and its events have arrived.
type Cluster interface {
	// Connect creates the session with that id, or resumes it.
	Connect(server int, session znode.SessionID, resume bool) (Conn, Answer, error)
	// Interfere makes a write from outside, which may be the end of a session.
	Interfere(request znode.Request, session znode.SessionID) (Answer, error)
}

// Conn is one connection of a session.
type Conn interface {
	Do(znode.Request) (Answer, error)
	// TakeEvents takes the watch events that have arrived, oldest first.
	TakeEvents() []znode.Event
}

// Answer is a call with its reply, and the changes that it made to the tree.
type Answer struct {
	Call    *znode.Call
	Changes []znode.Event
}

// divergence is the error of the first step that could not be followed. Steps count from 1.
func divergence(step int, err error) error {
	return fmt.Errorf("the replay diverges at step %d: %w", step, err)
}

// Replayer is one run that follows steps.
type Replayer struct {
	config  *runconfig.Config
	cluster Cluster
	harness *harness.Harness
	now     time.Duration
	hosts   []host // from client 1
	// newest is each live session's latest connection, the only one that can write.
	newest map[znode.SessionID]*inbox
	// inboxes has every connection, in the order of their opening.
	inboxes []*inbox
	stamps  stamps
	// tree follows the cluster's, to know which containers are empty. races says what the leader's timing could add to it.
	tree  znode.Tree
	races znode.Races
	// progress counts the holds begun and ended.
	progress int
	followed int
}

// New starts a run in a harness, which records it.
func New(config *runconfig.Config, h *harness.Harness, cluster Cluster) *Replayer {
	r := &Replayer{
		config: config, cluster: cluster, harness: h,
		hosts: make([]host, config.Fresh()), newest: map[znode.SessionID]*inbox{}, tree: znode.Empty(),
	}
	for i := range r.hosts {
		r.hosts[i] = host{now: &r.now, due: map[int]time.Duration{}, served: map[int]*znode.Call{}, conns: map[int]*inbox{}}
	}
	h.Reset(config, r, true)
	h.Events.Subscribe(r)
	return r
}

// Follow plays steps. A Serve step may leave out its reply, to accept any.
func (r *Replayer) Follow(steps ...scenario.Step) error {
	for i := range steps {
		r.followed++
		if err := r.follow(&steps[i]); err != nil {
			return divergence(r.followed, err)
		}
	}
	return nil
}

// Settle lets the clients run on until they end or are stuck, and then judges what they have left undone.
func (r *Replayer) Settle() error {
	// A client whose handle is dead may ask for a new session as it runs on.
	for _, phase := range []func() error{r.checkRecovered, r.takeOver, r.runOn, r.checkRecovered} {
		if err := phase(); err != nil {
			return divergence(r.followed+1, err)
		}
	}
	r.harness.Conclude()
	return nil
}

// Now implements event.Clock.
func (r *Replayer) Now() time.Duration { return r.now }

// Observe implements event.Subscriber.
func (r *Replayer) Observe(e *event.Event) {
	if e.Kind == event.Acquired || e.Kind == event.Releasing {
		r.progress++
	}
}

func (r *Replayer) follow(step *scenario.Step) error {
	if step.Kind != scenario.Serve || step.Call.Op.IsWrite() {
		r.now = max(r.now, step.Time) // a stale read stands ahead of its time
	}
	if step.Call != nil && step.Client != 0 {
		step = r.hosts[step.Client-1].guarded(step)
	}
	switch step.Kind {
	case scenario.Did:
		return nil
	case scenario.Fault:
		r.harness.Events.Emit(event.Event{Kind: event.Struck, Client: step.Client, Text: step.Text, Fault: &faults.Fault{Kind: step.Fault}, FromStep: true})
		return nil
	case scenario.Note:
		if step.Stall {
			r.harness.Events.Emit(event.Event{Kind: event.Stalled, Client: step.Client, Text: step.Text})
		} else if step.Process == "" && !step.Unsent { // the threads write their own notes again
			r.harness.Events.Emit(event.Event{Kind: event.Remarked, Client: step.Client, Text: step.Text})
		}
		return nil
	case scenario.Serve:
		return r.serve(step)
	case scenario.Still:
		return r.standStill()
	case scenario.Crash:
		r.harness.Crash(step.Client, &faults.Fault{Kind: faults.CrashClient, Client: step.Client})
		return nil
	}

	h, name := &r.hosts[step.Client-1], r.config.Name(step.Client)
	h.draws = step.Draws
	if step.Kind == scenario.Start && r.harness.Scheduler(step.Client) == nil {
		r.harness.StartRecipe(step.Client, h)
	} else if err := r.feed(step); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	if h.drawsDiffer || len(h.draws) > 0 {
		return fmt.Errorf("%s does not take the random draws that it took before", name)
	}
	return nil
}

// standStill checks that nothing could wake a client, and then tells the judge so.
func (r *Replayer) standStill() error {
	if err := r.checkRecovered(); err != nil {
		return err
	}
	for i := range r.hosts {
		h, p := &r.hosts[i], r.harness.Process(i+1)
		if p == nil {
			continue
		}
		notified := false
		if conn := h.conns[h.lastConn]; conn != nil {
			_, notified = conn.NextEvent()
		}
		if notified || len(p.Calls()) > 0 || p.HasOwnTimer() {
			return fmt.Errorf("%s is not asleep", r.config.Name(i+1))
		}
	}
	r.harness.Events.Emit(event.Event{Kind: event.Still})
	return nil
}

func (r *Replayer) feed(step *scenario.Step) error {
	h, p := &r.hosts[step.Client-1], r.harness.Process(step.Client)
	if p == nil || step.Kind == scenario.Start {
		return errors.New("is not at a point where it could take this step")
	}
	in := client.Input{
		Kind: client.InputKind(slices.Index(record.InputSteps, step.Kind)),
		ID:   step.ID, Session: step.Session, Timeout: step.Timeout,
	}
	switch in.Kind {
	case client.Replied:
		if err := h.checkCall(step); err != nil {
			return err
		}
		in.Err = step.Outcome.Err
		if in.Err.Answered() {
			served := h.served[step.ID]
			if served == nil || !served.Equal(step.Call) {
				return fmt.Errorf("gets a reply to %v, which no server has been sent", step.Call)
			}
			in.Reply = r.stamps.restore(served, step.Outcome.Stat)
			if got := in.Reply.Failure(); got != in.Err {
				return fmt.Errorf("gets %v for %v, not %v", got, step.Call, in.Err)
			}
		}
	case client.Notified:
		if conn := h.conns[step.Conn]; conn == nil || !conn.take(*step.Event) {
			return fmt.Errorf("is not sent the event %v", step.Event)
		}
		in.Event, in.Late = *step.Event, step.Late && p.CanBeLate(*step.Event)
	}
	if !p.Expects(&in) {
		return fmt.Errorf("is not waiting for %s %d", step.Kind, step.ID)
	}
	r.harness.Feed(step.Client, step.Conn, &in)
	return nil
}
