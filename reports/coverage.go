package reports

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
)

func (p *page) coverage(result *scenario.Result) {
	s := &result.Scenario
	servers := prose.Count(s.Servers, "server")
	if result.Real != nil {
		servers += fmt.Sprintf(", %v sessions", s.Timing.Session)
	}
	p.line("")
	p.line("  bounds:  %s, %s, %s", servers, size(s), seeds(result))
	p.line("  work:    %s, contended in %s; %s, %d%% of them pings", prose.Count(result.Holds, "hold"),
		prose.Count(result.Contended, "run"), prose.Count(result.Messages, "message"), 100*result.Pings/max(result.Messages, 1))

	label, struck := "faults:", []string{}
	flush := func() {
		p.line("  %-8s %s", label, strings.Join(struck, ", "))
		label, struck = "", nil
	}
	for _, kind := range kindsOf(result) {
		if len(struck) == 5 {
			flush()
		}
		struck = append(struck, string(kind)+" "+prose.Number(result.Struck[kind]))
	}
	if len(struck) == 0 {
		struck = append(struck, "none")
	}
	flush()
	if result.Real != nil && len(result.Real.LeftOut) > 0 {
		p.line("  without: %s, which cannot be injected here", names.JoinWithAnd(names.Strings(result.Real.LeftOut)))
	}
	p.staleOverlaps(result.StaleOverlaps, result.LongestStaleOverlap)
	if digest(result) != "" {
		p.line("  digest:  %s", digest(result))
	}
	p.repeats(result)
}

// kindsOf lists the faults that struck or might have.
func kindsOf(result *scenario.Result) []faults.Kind {
	set := append(faults.Set{}, result.Scenario.Allowed()...)
	for _, f := range result.Scenario.Plan {
		set = append(set, f.Kind)
	}
	return slices.DeleteFunc(set.Kinds(), func(k faults.Kind) bool { return result.Real != nil && slices.Contains(result.Real.LeftOut, k) })
}

func (p *page) staleOverlaps(n int64, longest time.Duration) {
	if n == 0 {
		p.line("  stale:   no overlaps")
		return
	}
	p.line("  stale:   %s, the longest %.3fs (a holder whose session had ended, beside the next)", prose.Count(n, "overlap"), longest.Seconds())
}

// digest is empty for runs in real time, where nothing happens twice.
func digest(result *scenario.Result) string {
	if result.Digest == 0 {
		return ""
	}
	return fmt.Sprintf("%016x", result.Digest)
}
