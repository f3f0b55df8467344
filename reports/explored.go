package reports

import (
	"fmt"
	"strings"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// notModelled is what an exhaustive check leaves to the simulator.
var notModelled = []string{
	"the properties late-notice and leak, the lengths of timers, nodes' times, the servers themselves,",
	"outside interference, other GUIDs, over 4 failed calls or 1 retried acquire in one outage,",
	"setWatches behind queued calls, a second sweep of containers, a restart after the last round,",
	"and a read from before an event that came on an earlier connection",
}

// explored says what an exhaustive check covered.
func (p *terminalText) explored(result *scenario.Result) {
	s, e := &result.Scenario, result.Explored
	p.line("")
	p.line("  bounds:   %s", size(s))
	struck := xslices.Map(e.Faults, func(k faults.Kind) string { return fmt.Sprintf("%s (%s ways)", k, prose.Number(result.Struck[k])) })
	if len(struck) == 0 || s.MaxFaults == 0 {
		p.line("  faults:   none")
	} else {
		p.line("  faults:   up to %d of %s", s.MaxFaults, strings.Join(struck, ", "))
	}
	if result.Reason != "" && e.Complete >= 0 {
		p.line("  proved:   with up to %s", prose.Count(e.Complete, "fault"))
	}
	p.line("  work:     %s of the ensemble, kept whole, over %s of a client; depth %d",
		prose.Count(e.States, "state"), prose.Count(e.ClientStates, "state"), e.Depth)
	if len(e.Reductions) > 0 {
		p.line("  reduced:  by %s", names.JoinWithAnd(e.Reductions))
	}
	if len(e.Sampled) > 0 {
		p.line("  sampled:  %s", strings.Join(e.Sampled, "; "))
	}
	if e.StaleOverlaps > 0 {
		p.line("  stale:    a holder whose session has ended can overlap the next, for any time, in %s", prose.Count(e.StaleOverlaps, "state"))
	} else {
		p.line("  stale:    no overlaps")
	}
	p.block("left out:", 9, notModelled)
}

// exploredJSON has the keys of an exhaustive check.
type exploredJSON struct {
	States       int64    `json:"states"`
	ClientStates int64    `json:"client_states"`
	Depth        int      `json:"depth"`
	MaxFaults    int      `json:"max_faults"`
	ProvedFaults *int     `json:"proved_faults,omitempty"`
	Reductions   []string `json:"reductions"`
	Sampled      []string `json:"sampled,omitempty"`
	NotModelled  string   `json:"not_modelled"`
}

func newExploredJSON(result *scenario.Result) *exploredJSON {
	e := result.Explored
	object := &exploredJSON{
		States: e.States, ClientStates: e.ClientStates, Depth: e.Depth, MaxFaults: result.Scenario.MaxFaults,
		Reductions: e.Reductions, Sampled: e.Sampled, NotModelled: strings.Join(notModelled, " "),
	}
	if e.Complete >= 0 {
		object.ProvedFaults = &e.Complete
	}
	return object
}
