package engine

import (
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Tactic chooses a run's faults while it goes on. It returns a new Placer for each time that its case is played.
type Tactic func(faults.Shape) Placer

// Placer is shown each moment of a run at which a fault could strike. It returns the faults to strike there, which must
// have the moment's Anchor as their step, and whether it wants to see more. Scripting those faults gives the same run.
type Placer func(*Moment) (plan faults.Plan, more bool)

// Moment is a client's coming to a step.
type Moment struct {
	Step
	Anchor faults.Step
	// Connected says that the client has a connection, and OnLeader that its latest was to the leader.
	Connected, OnLeader bool

	run *Run
}

// Suspect reports whether the client is in a situation that locks often get wrong.
func (m *Moment) Suspect() bool {
	return m.run.trails[m.Anchor.Client-1].lostWrite || m.run.Harness.Judge.Suspect(m.Anchor.Client)
}

// Step is a place in a lock's code, as far as its calls show, and a phase. It is the same for every client, round and seed.
type Step struct {
	During Activity
	// After is the call before this one in the same activity, and Result what came of that.
	After  znode.Op
	Result Result
	// Op is znode.NoOp for a hold, which has the phase faults.Before as it begins and faults.Replied once it is under way.
	Op    znode.Op
	Watch bool
	// Shared says that the client wants to read, and Contended that another client holds the lock.
	Shared, Contended bool
	Phase             faults.Phase
}

// Activity is what the workload has a client do.
type Activity uint8

// The activities.
const (
	Resting Activity = iota
	Acquiring
	// GivingUp is an acquire that has reached its limit.
	GivingUp
	Holding
	Releasing
)

// Result is what a client has last had from the servers.
type Result uint8

// The results.
const (
	Succeeded Result = iota
	Refused
	// Reconnected is a call that has failed with its connection, or a break since the last reply.
	Reconnected
	NewSession
)

// trail is where a client has got to.
type trail struct {
	// next has what is already known of its next step.
	next Step
	// calls are those that it has made, with their steps, and holds counts the holds that it has begun.
	calls   []trailCall
	holds   int
	holding int
	session znode.SessionID
	// lostWrite is set from a write that gets no reply until the next acquire.
	lostWrite bool
}

type trailCall struct {
	id   int
	step Step
}

// moments follows each client's steps for a Placer.
type moments struct {
	placer Placer
	trails []trail // from client 1
	// holders counts the holds of all clients.
	holders int
	moment  Moment
}

var trailKinds = event.KindsOf(event.Acquiring, event.Acquired, event.AcquireFailed, event.Releasing, event.Released,
	event.ReleaseFailed, event.Replied, event.Connected, event.TimerFired, event.Crashed)

// follow starts a tactic.
func (r *Run) follow(tactic Tactic) {
	r.placer, r.holders, r.onCall = tactic(r.Shape()), 0, r.reachCall
	r.trails = slices.Grow(r.trails[:0], r.Config.Fresh())[:r.Config.Fresh()]
	for i := range r.trails {
		r.trails[i] = trail{calls: r.trails[i].calls[:0]}
	}
	r.Events.SubscribeTo(trailKinds, &r.moments)
}

// Observe implements event.Subscriber.
func (ms *moments) Observe(e *event.Event) {
	t := &ms.trails[e.Client-1]
	hold := func(change int) { t.holding, ms.holders = t.holding+change, ms.holders+change }
	switch shared := e.Acquire.Mode == history.Shared; e.Kind {
	case event.Acquiring:
		t.next, t.lostWrite = Step{During: Acquiring, Shared: shared}, false
	case event.Acquired:
		t.next = Step{During: Holding, Shared: shared}
		hold(+1)
	case event.Releasing:
		t.next = Step{During: Releasing, Shared: shared}
		hold(-1)
	case event.AcquireFailed, event.Released, event.ReleaseFailed:
		if t.next.During = Resting; t.holding > 0 {
			t.next.During = Holding
		}
	case event.TimerFired:
		if e.Acquire.ID != 0 {
			t.next.During = GivingUp
		}
	case event.Replied:
		switch t.next.After, t.next.Result = e.Call.Unguarded().Op, Succeeded; {
		case e.Reply == nil:
			t.next.Result, t.lostWrite = Reconnected, t.lostWrite || e.Call.Op.IsWrite()
		case e.Reply.Failure() != znode.OK:
			t.next.Result = Refused
		}
	case event.Connected:
		if e.Session == t.session {
			t.next.Result = Reconnected
		} else if t.session != 0 {
			t.next.Result = NewSession
		}
		t.session = e.Session
	default:
		hold(-t.holding)
		t.next, t.session = Step{}, 0
	}
}

func (r *Run) reachCall(call *znode.Call, phase faults.Phase) {
	id := call.Caller.Client
	t := &r.trails[id-1]
	if phase == faults.Before {
		step := t.next
		step.Op, step.Watch, step.Contended = call.Unguarded().Op, call.Watch, r.holders > t.holding
		t.calls = append(t.calls, trailCall{call.Caller.Call, step})
	}
	for i := len(t.calls) - 1; i >= 0; i-- {
		if made := &t.calls[i]; made.id == call.Caller.Call {
			r.place(&made.step, &faults.Step{Client: id, Call: faults.AnyCall, Nth: i + 1, When: phase}, made.id)
			return
		}
	}
}

// placeAtHold shows the placer both steps of a hold that is beginning.
func (r *Run) placeAtHold(id int, mode history.Mode) {
	if r.onCall == nil {
		return
	}
	t := &r.trails[id-1]
	t.holds++
	for _, phase := range []faults.Phase{faults.Before, faults.Replied} {
		r.place(&Step{During: Holding, Shared: mode == history.Shared}, &faults.Step{Client: id, Call: faults.Hold, Nth: t.holds, When: phase}, 0)
	}
}

// place arms whatever the placer wants at a moment, just before the injector looks for the faults of that moment.
func (r *Run) place(step *Step, anchor *faults.Step, call int) {
	if r.onCall == nil || r.disarmed || r.Real != nil && r.Now() > r.Real.FaultTime {
		return
	}
	m, link := &r.moment, r.machines[anchor.Client-1].link
	m.Step, m.Anchor, m.run = *step, *anchor, r
	m.Phase, m.Connected, m.OnLeader = anchor.When, link.State == Connected, link.Server == r.Servers.Leading()
	plan, more := r.placer(m)
	if !more {
		r.onCall = nil
	}
	if len(plan) == 0 {
		return
	}
	for _, f := range r.Arm(r.fit(plan)) {
		if f.seen, f.call = anchor.Nth, call; anchor.When == faults.Before || anchor.Call == faults.Hold {
			f.seen--
		}
	}
}
