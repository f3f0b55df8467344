package engine

import (
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// injector makes each fault of a plan strike at its time or its step.
type injector struct {
	scene
	armed []armedFault
	// unsettled counts the faults that are due at a known time, or have yet to heal.
	unsettled int
	// watched has bit id%64 of each client whose calls may yet bring on a fault.
	watched uint64
}

type armedFault struct {
	*faults.Fault
	// seen counts the matching steps so far, and call is the one that anchors the fault.
	seen, call      int
	tripped, struck bool
}

func (in *injector) arm(r *Run, plan faults.Plan) {
	in.armOn(scene{&r.Net, r.servers, hosted{r}}, plan)
}

func (in *injector) armOn(s scene, plan faults.Plan) {
	*in = injector{scene: s, armed: in.armed[:0]}
	for i := range plan {
		in.armed = append(in.armed, armedFault{Fault: &plan[i]})
	}
	for i := range in.armed {
		if f := &in.armed[i]; f.Step == nil {
			in.schedule(f)
		}
	}
	in.watch()
}

func (in *injector) watch() {
	in.watched = 0
	for _, f := range in.armed {
		if f.Step != nil && !f.tripped && f.Step.Call != faults.Hold {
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
	return kind == faults.AnyCall || kind == faults.Watch && call.Watch || callOps[kind] == call.Op
}

func (in *injector) awaits(f *armedFault, id int) bool {
	return !f.tripped && f.Step.Client == id && !in.clients.spared()
}

// isStep reports whether a plan can name a call of this kind.
func isStep(op znode.Op) bool {
	return op >= znode.Exists && op <= znode.Sync || op >= znode.Create && op <= znode.Multi
}

// reach tells the injector that a client's call has come to a phase, and reports
// whether a fault struck there and then.
func (in *injector) reach(id int, call *znode.Call, phase faults.Phase) bool {
	return in.watched&(1<<(uint(id)%64)) != 0 && in.follow(id, call, phase)
}

func (in *injector) follow(id int, call *znode.Call, phase faults.Phase) (struck bool) {
	for i := range in.armed {
		f := &in.armed[i]
		if !in.awaits(f, id) {
			continue
		}
		if phase == faults.Before && matches(f.Step.Call, call) {
			f.seen++
			if f.seen == f.Step.Nth {
				f.call = call.Caller.Call
			}
		}
		switch {
		case f.call == 0 || f.call != call.Caller.Call || f.Step.When != phase:
		case f.At > 0 || phase == faults.Committed: // a server is in the middle of a message
			in.schedule(f)
			in.watch()
		default:
			in.strike(f, phase)
			in.watch()
			struck = true
		}
	}
	return struck
}

// hold tells the injector that one of a client's holds has begun.
func (in *injector) hold(id int) {
	for i := range in.armed {
		if f := &in.armed[i]; in.awaits(f, id) && f.Step.Call == faults.Hold {
			f.seen++
			if f.seen == f.Step.Nth {
				in.schedule(f)
				in.clients.stretch(id, f.Fault)
			}
		}
	}
}

func (in *injector) schedule(f *armedFault) {
	f.tripped = true
	in.unsettled++
	in.net.Loop.After(f.At, func() {
		in.strike(f, "")
		in.settle()
	})
}

func (in *injector) settle() {
	in.unsettled--
	in.clients.recovered()
}

func (in *injector) strike(f *armedFault, phase faults.Phase) {
	f.tripped = true
	blow := blow{scene: &in.scene, Fault: f.Fault, behindReply: phase == faults.Replied}
	f.struck = blow.land()
	if blow.heal == nil {
		return
	}
	in.servers.Rewired()
	in.unsettled++
	in.net.Loop.After(f.For, func() {
		blow.heal()
		in.servers.Rewired()
		if blow.healed != "" {
			blow.announce(blow.healed)
		}
		// What a delay or a slow disk was holding up still takes its time, at both ends of a link.
		in.net.Loop.After(2*f.By, in.settle)
	})
}

// Retract says that the last fault of a kind that seemed to strike may have had no effect.
func (r *Run) Retract(kind faults.Kind) {
	for i, f := range slices.Backward(r.injector.armed) {
		if f.struck && f.Kind == kind {
			r.injector.armed[i].struck = false
			return
		}
	}
}

// spent reports whether every fault has had its turn, and healed.
func (in *injector) spent() bool {
	return in.unsettled == 0 && !slices.ContainsFunc(in.armed, func(f armedFault) bool { return !f.tripped })
}

func (in *injector) count(c *scenario.Coverage) {
	for _, f := range in.plan(true) {
		c.AddStruck(f.Kind, 1)
	}
}

// plan lists the run's faults, or only those that took effect.
func (in *injector) plan(onlyStruck bool) (plan faults.Plan) {
	for _, f := range in.armed {
		if f.struck || !onlyStruck {
			plan = append(plan, *f.Fault)
		}
	}
	return plan
}
