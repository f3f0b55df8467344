package record

import (
	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/recipes/scenario"
)

// Timeline is what has befallen the machines so far.
func (r *Recorder) Timeline() scenario.Timeline { return r.timeline }

func (r *Recorder) extendTimeline(e *event.Event) {
	switch e.Kind {
	case event.RunStarted, event.Elected:
		r.setLeads(e.Server, true)
	case event.SteppedDown:
		r.setLeads(e.Server, false)
	case event.Struck:
		if f := e.Fault; f != nil && !e.FromStep {
			r.timeline.Faults = append(r.timeline.Faults, scenario.AppliedFault{Kind: f.Kind, Time: e.Time, For: f.For, Client: f.Client, Servers: e.Servers})
			for i := 0; i < len(e.Servers) && f.Kind == faults.CrashServer; i++ {
				r.setLeads(e.Servers[i], false)
			}
		}
	}
}

// setLeads records whether a server leads, if that is a change.
func (r *Recorder) setLeads(server int, leads bool) {
	led := false
	for _, change := range r.timeline.Leaders {
		if change.Server == server {
			led = change.Leads
		}
	}
	if leads != led && server != 0 {
		r.timeline.Leaders = append(r.timeline.Leaders, scenario.LeaderChange{Time: r.now, Server: server, Leads: leads})
	}
}
