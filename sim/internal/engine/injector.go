package engine

import (
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/loop"
)

// injector makes each fault strike at its time or its step.
type injector struct {
	world *World
	armed []*ArmedFault
	// watched has bit id%64 of each client whose calls may yet bring on a fault.
	watched uint64
	// disarmed is set once steps no longer bring on faults.
	disarmed bool
	// awaiting are the overtaken-writes that have yet to catch a write.
	awaiting []*overtaking
	// onChange, if set, is called when a fault has struck at its time, or has healed.
	onChange func()
	// onCall, if set, is called as a call reaches a phase, and may arm faults for that very moment.
	onCall func(*znode.Call, faults.Phase)
}

// ArmedFault is a fault of a plan, and what has become of it.
type ArmedFault struct {
	*faults.Fault
	// Struck is set if it has had an effect.
	Struck bool
	// seen counts the matching steps so far, and call is the one that anchors the fault.
	seen, call int
	triggered  bool
	// pending counts what is due at a known time: the strike, and the healing.
	pending int
	// heal is set while a fault that lasts UntilHealed is in force.
	heal func()
}

// UntilHealed is the For of a crash of servers, an outage or a partition that only Heal ends.
const UntilHealed = loop.Never

// Heal ends such a fault, if it is in force.
func (f *ArmedFault) Heal() {
	if heal := f.heal; heal != nil {
		f.heal = nil
		heal()
	}
}

// Strike is Arm for one fault that takes effect before it returns.
func (in *injector) Strike(fault faults.Fault) *ArmedFault {
	f := &ArmedFault{Fault: &fault}
	in.armed = append(in.armed, f)
	in.strike(f, "")
	return f
}

// Over reports whether the fault has had its turn, and healed.
func (f *ArmedFault) Over() bool { return f.triggered && f.pending == 0 }

// CountStruck adds the faults that have had an effect to a coverage.
func CountStruck(c *scenario.Coverage, armed []*ArmedFault) {
	for _, f := range armed {
		if f.Struck {
			c.AddStruck(f.Kind, 1)
		}
	}
}

// Arm adds the faults of a normalized plan, whose times and steps count from now, and returns them.
func (in *injector) Arm(plan faults.Plan) []*ArmedFault {
	first := len(in.armed)
	for i := range plan {
		f := &ArmedFault{Fault: &plan[i]}
		if in.armed = append(in.armed, f); f.Step == nil {
			in.Trigger(f)
		}
	}
	in.watch()
	return slices.Clip(in.armed[first:])
}

// Forget drops the faults that are over, and returns them.
func (in *injector) Forget() (over []*ArmedFault) {
	var left []*ArmedFault
	for _, f := range in.armed {
		if f.Over() {
			over = append(over, f)
		} else {
			left = append(left, f)
		}
	}
	in.armed = left
	return over
}

// Armed lists the faults that have not been forgotten.
func (in *injector) Armed() []*ArmedFault { return in.armed }

// Calm reports whether no fault is due at a known time, or has yet to heal.
func (in *injector) Calm() bool {
	return !slices.ContainsFunc(in.armed, func(f *ArmedFault) bool { return f.pending > 0 })
}

func (in *injector) watch() {
	in.watched = 0
	for _, f := range in.armed {
		if f.Step != nil && !f.triggered && f.Step.Call != faults.Hold {
			in.watched |= 1 << (uint(f.Step.Client) % 64)
		}
	}
}

var callOps = map[faults.Call]znode.Op{
	faults.Create: znode.Create, faults.Delete: znode.Delete, faults.SetData: znode.SetData,
	faults.Multi: znode.Multi, faults.Exists: znode.Exists, faults.Get: znode.GetData,
	faults.Children: znode.GetChildren, faults.Sync: znode.Sync,
}

func matches(kind faults.Call, call *znode.Call) bool {
	return kind == faults.AnyCall || kind == faults.Watch && call.Watch || callOps[kind] == call.Op || callOps[kind] == call.Unguarded().Op
}

func (in *injector) awaits(f *ArmedFault, id int) bool {
	return !f.triggered && f.Step.Client == id && !in.disarmed
}

// Reach says that a client's call has come to a phase, and reports whether a fault struck there and then.
func (in *injector) Reach(call *znode.Call, phase faults.Phase) bool {
	if call.Caller.Call == 0 {
		return false
	}
	if in.onCall != nil {
		in.onCall(call, phase)
	}
	return in.watched&(1<<(uint(call.Caller.Client)%64)) != 0 && in.follow(call, phase)
}

func (in *injector) follow(call *znode.Call, phase faults.Phase) (struck bool) {
	for _, f := range in.armed {
		if !in.awaits(f, call.Caller.Client) {
			continue
		}
		if phase == faults.Before && matches(f.Step.Call, call) {
			f.seen++
			if f.seen == f.Step.Nth {
				f.call = call.Caller.Call
			}
		}
		switch {
		case f.call != call.Caller.Call || f.Step.When != phase:
		case f.At > 0 || phase == faults.Committed: // at a commit, a server is in the middle of handling a message
			in.Trigger(f)
			in.watch()
		default:
			in.strike(f, phase)
			in.watch()
			struck = true
		}
	}
	return struck
}

// reachHold says that one of a client's holds has begun, and returns the last fault that this has triggered, if any.
func (in *injector) reachHold(id int) (triggered *ArmedFault) {
	for _, f := range in.armed {
		if in.awaits(f, id) && f.Step.Call == faults.Hold {
			f.seen++
			if f.seen == f.Step.Nth {
				in.Trigger(f)
				triggered = f
			}
		}
	}
	return triggered
}

// Trigger makes a fault strike once its At has passed, unless it has been triggered already.
func (in *injector) Trigger(f *ArmedFault) {
	if f.triggered {
		return
	}
	f.triggered = true
	f.pending++
	in.world.Loop.After(f.At, func() {
		in.strike(f, "")
		in.settle(f)
	})
}

func (in *injector) settle(f *ArmedFault) {
	f.pending--
	if in.onChange != nil {
		in.onChange()
	}
}

func (in *injector) strike(f *ArmedFault, phase faults.Phase) {
	w := in.world
	s := strike{world: w, Fault: f.Fault, behindReply: phase == faults.Replied}
	if f.triggered = true; f.Kind == faults.OvertakenWrite {
		in.awaitWrite(f)
		return
	}
	if f.Struck = s.apply(); s.heal == nil {
		return
	}
	w.Events.Emit(event.Event{Kind: event.Rewired})
	f.pending++
	heal := func() {
		s.heal()
		w.Events.Emit(event.Event{Kind: event.Rewired})
		if s.healed != "" {
			s.announce(event.Healed, s.healed)
		}
		// What a delay or a slow disk was holding up still takes its time, at both ends of a link.
		w.Loop.After(2*f.By, func() { in.settle(f) })
	}
	if f.For == UntilHealed {
		f.heal = heal
	} else {
		w.Loop.After(f.For, heal)
	}
}

// Retract says that the last fault of a kind that seemed to strike may have had no effect.
func (in *injector) Retract(kind faults.Kind) {
	for _, f := range slices.Backward(in.armed) {
		if f.Struck && f.Kind == kind {
			f.Struck = false
			return
		}
	}
}
