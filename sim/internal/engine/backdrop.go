package engine

import (
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

func (h hosted) witness(b *blow) {
	if !h.Stage.Recording() {
		return
	}
	seen := scenario.AppliedFault{Kind: b.Kind, Time: h.Now(), For: b.For, Client: b.Client}
	for _, s := range b.picked {
		seen.Servers = append(seen.Servers, int(s))
		if b.Kind == faults.CrashServer {
			h.noteLead(s, false)
		}
	}
	h.backdrop.Faults = append(h.backdrop.Faults, seen)
}

// noteLead records whether a server leads, if that is news. What comes before the clients start is at time zero.
func (r *Run) noteLead(server ensemble.ID, leads bool) {
	if !r.Stage.Recording() || server == 0 {
		return
	}
	led := false
	for _, lead := range slices.Backward(r.backdrop.Leaders) {
		if lead.Server == int(server) {
			led = lead.Leads
			break
		}
	}
	if leads != led {
		lead := scenario.LeaderChange{Server: int(server), Leads: leads}
		if r.origin > 0 || r.RealTime {
			lead.Time = r.Now()
		}
		r.backdrop.Leaders = append(r.backdrop.Leaders, lead)
	}
}
