package engine

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// Service is an ensemble that serves whoever connects, for as long as its loop
// runs. Its Trace has each fault and election, for the caller to take.
type Service struct {
	world
	visitors
	// OnPower, if set, is told when a server's port stops or starts taking connections.
	OnPower func(server ensemble.ID, listening bool)

	scenario  scenario.Scenario
	injectors []*injector
	// struck counts the faults of the injectors that are gone.
	struck scenario.Coverage
	draws  *rand.Rand
}

// servedTxns is how many txns a service keeps, which is few since its trees may be large.
const servedTxns = 100

// NewService boots the servers of a normalized scenario in virtual time, and arms
// its faults. Network and disk cost nothing unless the scenario says so.
func NewService(s scenario.Scenario, tracing bool) *Service {
	v := &Service{scenario: s, draws: rand.New(rand.NewPCG(uint64(s.Seed), 0x7365727665))}
	v.Loop.Reset(uint64(s.Seed))
	v.reset(s.Network, tracing)
	v.charge(&s)
	v.visitors = newVisitors(v)
	r := regime{disk: s.Disk, containerSweep: cmp.Or(s.Timing.ContainerSweep, time.Minute)}
	v.boot(r.ensemble(&s), v)
	v.ensemble.SetDate(time.Now())
	v.Inject(s.Plan)
	if len(s.Faults.Kinds()) > 0 {
		v.rest(0)
	}
	return v
}

// Server returns the server with that myid.
func (v *Service) Server(id ensemble.ID) *ensemble.Server { return v.ensemble.Server(id) }

// Breach is the first of the ensemble's own invariants that broke, or nil.
func (v *Service) Breach() error { return broken(v.ensemble.Breach()) }

// Say adds a line to the trace.
func (v *Service) Say(who, text string) { v.addLine(who, text) }

// Inject arms a normalized plan, whose times and steps count from now.
func (v *Service) Inject(plan faults.Plan) { v.arm(plan) }

func (v *Service) arm(plan faults.Plan) *injector {
	// An injector whose faults are all over is only counted.
	v.injectors = slices.DeleteFunc(v.injectors, func(in *injector) bool {
		if in.spent() {
			in.count(&v.struck)
		}
		return in.spent()
	})
	in := &injector{}
	in.armOn(scene{&v.Net, simulated{&v.ensemble}, &v.visitors}, plan)
	v.injectors = append(v.injectors, in)
	return in
}

// Struck counts the faults that have taken effect.
func (v *Service) Struck() map[faults.Kind]int64 {
	var all scenario.Coverage
	all.Add(&v.struck)
	for _, in := range v.injectors {
		in.count(&all)
	}
	return all.Struck
}

// reach says that a session's call has come to a phase, and reports whether a fault struck there and then.
func (v *Service) reach(session znode.SessionID, call *znode.Call, phase faults.Phase) (struck bool) {
	if who := v.bySession[session]; who != nil && call.Caller.Call != 0 {
		for _, in := range v.injectors {
			struck = in.reach(who.number, call, phase) || struck
		}
	}
	return struck
}

// Committed implements ensemble.Observer.
func (v *Service) Committed(txn *ensemble.Txn) {
	v.committed(servedTxns)
	call := txn.Call
	v.reach(call.Session, call, faults.Committed)
	switch {
	case call.Reply.Err != znode.OK:
	case call.Op == znode.CloseSession:
		v.ended(call.Session)
	case call.Op == znode.Create && call.Sequential():
		v.directory, _ = znode.Split(call.Path)
	case call.Op == znode.SetCounter:
		v.addLine(trace.Fault, call.Path+" is about to run out of sequence numbers")
	case call.Op == znode.Delete && call.Session == 0:
		v.addLine(trace.Fault, "someone else deletes "+call.Path)
	}
}

// Served implements ensemble.Observer.
func (v *Service) Served(call *znode.Call, _ ensemble.ID) {
	v.reach(call.Session, call, faults.Committed)
}

// Changed implements ensemble.Observer.
func (v *Service) Changed(s *ensemble.Server) {
	if v.tracing {
		v.addLine(s.ID().String(), s.String())
	}
	if s.Role() == ensemble.Leading && s.Serving() && v.origin > 0 {
		v.addLine(s.ID().String(), fmt.Sprintf("is elected leader of epoch %d", s.Epoch()))
	}
	if v.OnPower != nil {
		// A machine that has lost power refuses nothing: what is sent to it goes unanswered.
		v.OnPower(s.ID(), s.Role() != ensemble.Down || v.Net.Holds(&ensemble.Node{}, &s.Node))
	}
}
