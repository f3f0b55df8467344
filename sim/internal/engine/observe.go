package engine

import (
	"fmt"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Marked implements stage.Engine.
func (r *Run) Marked(id int, mark *workload.Mark) {
	r.digest.add(uint64(mark.Token)<<24 ^ uint64(id)<<8 ^ uint64(mark.Kind))
	if r.tracing {
		r.addLine(r.Config.Name(id), mark.String())
	}
	if r.Meter != nil {
		r.Meter.marked(id, mark)
	}
	switch mark.Kind {
	case workload.Acquired:
		r.progressed = r.Loop.Now()
		if !mark.Reentry {
			r.injector.hold(id)
		}
	case workload.Releasing, workload.Noted:
		r.progressed = r.Loop.Now()
	case workload.RoundsDone, workload.Finished, workload.Saw:
		r.Review()
	default:
	}
}

// Committed implements ensemble.Observer.
func (r *Run) Committed(txn *ensemble.Txn) {
	const kept = 500 // as many as ZooKeeper keeps in memory
	r.committed(kept)
	r.active = r.Loop.Now()
	r.Stage.Committed(txn.Call, int(txn.Origin), txn.Changes)
	r.Reach(txn.Call, faults.Committed)
}

// Served implements ensemble.Observer.
func (r *Run) Served(call *znode.Call, server ensemble.ID) {
	r.Stage.Served(call, int(server))
	r.Reach(call, faults.Committed)
}

// Reach says that a client's call has come to a phase, and reports whether a fault struck there and then.
func (r *Run) Reach(call *znode.Call, phase faults.Phase) bool {
	return r.injector.reach(call.Caller.Client, call, phase)
}

// Changed implements ensemble.Observer.
func (r *Run) Changed(s *ensemble.Server) {
	if r.tracing {
		r.addLine(s.ID().String(), s.String())
	}
	if s.Role() == ensemble.Leading && s.Serving() && r.origin > 0 {
		r.Elected(s.ID(), s.Epoch())
	} else if !s.Serving() {
		r.noteLead(s.ID(), false)
	}
}

// Elected tells of a new leader.
func (r *Run) Elected(leader ensemble.ID, epoch uint32) {
	if r.Meter != nil {
		r.Meter.elected(leader)
	}
	r.unsettle()
	if r.Stage.Recording() {
		r.Stage.Note(fmt.Sprintf("%v is elected leader of epoch %d", leader, epoch))
		// Real servers are not seen to step down, so an election stands for that.
		for s := ensemble.ID(1); int(s) <= r.Config.Servers; s++ {
			if s == leader || r.RealTime {
				r.noteLead(s, s == leader)
			}
		}
	}
}
