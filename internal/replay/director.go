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

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/internal/workload"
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
	// NextEvent takes the oldest watch event that has arrived.
	NextEvent() (znode.Event, bool)
}

// Answer is a call with its reply, and the changes that it made to the tree.
type Answer struct {
	Call    *znode.Call
	Changes []znode.Event
}

// Divergence is the first step that could not be followed.
type Divergence struct {
	// Step counts from 1.
	Step int
	Err  error
}

func (d *Divergence) Error() string {
	return fmt.Sprintf("the replay diverges at step %d: %v", d.Step, d.Err)
}

// Replayer is one run that follows steps.
type Replayer struct {
	config  *runconfig.Config
	cluster Cluster
	stage   *stage.Stage
	now     time.Duration
	actors  []actor // from client 1
	// newest is each live session's latest connection, the only one that can write.
	newest map[znode.SessionID]*inbox
	// inboxes has every connection, in the order of their opening.
	inboxes []*inbox
	stamps  stamps
	// tree follows the cluster's, to know which containers are empty.
	tree znode.Tree
	// progress counts the holds begun and ended.
	progress int
	followed int
}

// New starts a run on a stage, which records it.
func New(config *runconfig.Config, s *stage.Stage, cluster Cluster) *Replayer {
	d := &Replayer{
		config: config, cluster: cluster, stage: s,
		actors: make([]actor, config.Fresh()), newest: map[znode.SessionID]*inbox{}, tree: znode.Empty(),
	}
	for i := range d.actors {
		d.actors[i] = actor{now: &d.now, due: map[int]time.Duration{}, served: map[int]*znode.Call{}, conns: map[int]*inbox{}}
	}
	s.Reset(config, d, true)
	return d
}

// Follow plays steps. A Serve step may leave out its reply, to accept any.
func (d *Replayer) Follow(steps ...scenario.Step) error {
	for i := range steps {
		d.followed++
		if err := d.follow(&steps[i]); err != nil {
			return &Divergence{d.followed, err}
		}
	}
	return nil
}

// Settle lets the clients run on until they end or are stuck, and has the stage conclude.
func (d *Replayer) Settle() error {
	// A client whose handle is dead may ask for a new session as it runs on.
	for _, phase := range []func() error{d.checkRecovered, d.takeOver, d.runOn, d.checkRecovered} {
		if err := phase(); err != nil {
			return &Divergence{d.followed + 1, err}
		}
	}
	d.stage.Conclude()
	return nil
}

// Now implements stage.Engine.
func (d *Replayer) Now() time.Duration { return d.now }

// Host implements stage.Engine.
func (d *Replayer) Host(id int) client.Host { return &d.actors[id-1] }

// Marked implements stage.Engine.
func (d *Replayer) Marked(_ int, mark *workload.Mark) {
	if mark.Kind == workload.Acquired || mark.Kind == workload.Releasing {
		d.progress++
	}
}

func (d *Replayer) follow(step *scenario.Step) error {
	if step.Kind != scenario.Serve || step.Call.Op.IsWrite() {
		d.now = max(d.now, step.Time) // a stale read stands ahead of its time
	}
	switch step.Kind {
	case scenario.Did:
		return nil
	case scenario.Fault:
		d.stage.Fault(step.Client, step.Text)
		return nil
	case scenario.Note:
		if step.Stall {
			d.stage.NoteStall(step.Client, step.Text)
		} else if step.Process == "" { // the clients tell their own part again
			d.stage.NoteOn(step.Client, step.Text)
		}
		return nil
	case scenario.Serve:
		return d.serve(step)
	case scenario.Crash:
		d.stage.Crash(step.Client)
		return nil
	}

	a, name := &d.actors[step.Client-1], d.config.Name(step.Client)
	a.draws = step.Draws
	if step.Kind == scenario.Start && !a.started {
		a.started = true
		d.stage.Start(step.Client)
	} else if err := d.feed(step); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	if a.misdrawn || len(a.draws) > 0 {
		return fmt.Errorf("%s does not take the random draws that it took before", name)
	}
	return nil
}

func (d *Replayer) feed(step *scenario.Step) error {
	a, p := &d.actors[step.Client-1], d.stage.Process(step.Client)
	if p == nil || step.Kind == scenario.Start {
		return errors.New("is not at a point where it could take this step")
	}
	in := client.Input{
		Kind: client.InputKind(slices.Index(stage.InputSteps[:], step.Kind)),
		ID:   step.ID, Session: step.Session, Timeout: step.Timeout,
	}
	switch in.Kind {
	case client.Replied:
		if err := a.checkCall(step); err != nil {
			return err
		}
		in.Err = step.Outcome.Err
		if in.Err.Answered() {
			served := a.served[step.ID]
			if served == nil || !served.Equal(step.Call) {
				return fmt.Errorf("gets a reply to %v, which no server has been sent", step.Call)
			}
			in.Reply = d.stamps.restore(served, step.Outcome.Stat)
			if got := in.Reply.Failure(); got != in.Err {
				return fmt.Errorf("gets %v for %v, not %v", got, step.Call, in.Err)
			}
		}
	case client.Notified:
		if conn := a.conns[step.Conn]; conn == nil || !conn.take(*step.Event) {
			return fmt.Errorf("is not sent the event %v", step.Event)
		}
		in.Event = *step.Event
	default:
	}
	if !p.Expects(&in) {
		return fmt.Errorf("is not waiting for %s %d", step.Kind, step.ID)
	}
	d.stage.Feed(step.Client, step.Conn, &in)
	return nil
}
