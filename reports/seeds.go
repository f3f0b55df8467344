package reports

import (
	"fmt"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
)

// repeatJSON has the values of the flags that run the same seeds again.
type repeatJSON struct {
	Seed  int64          `json:"seed"`
	Seeds int64          `json:"seeds"`
	Shard scenario.Shard `json:"shard,omitzero"`
}

// repeats is empty unless a clock decided which seeds ran.
func repeats(result *scenario.Result) (all []repeatJSON) {
	s := &result.Scenario
	for _, span := range result.Spans {
		if s.Duration > 0 && span.Runs > 0 {
			all = append(all, repeatJSON{s.Seed, span.Last() - s.Seed + 1, span.Shard})
		}
	}
	return all
}

func (p *page) repeats(result *scenario.Result) {
	label := "repeat:"
	for _, r := range repeats(result) {
		shard := ""
		if r.Shard.Count > 0 {
			shard = " --shard " + r.Shard.String()
		}
		p.line("  %-8s --duration 0 --seed %d --seeds %d%s", label, r.Seed, r.Seeds, shard)
		label = ""
	}
}

// seeds says which seeds ran. Shards can leave gaps between them.
func seeds(result *scenario.Result) string {
	if result.Runs == 0 {
		return "no seed"
	}
	first := result.Scenario.Seed
	last := first + result.Runs - 1
	highest := last
	for _, span := range result.Spans {
		if span.Runs > 0 {
			highest = max(highest, span.Last())
		}
	}
	if highest > last {
		return prose.Number(result.Runs) + fmt.Sprintf(" of the seeds %d to %d", first, highest)
	}
	return fmt.Sprintf("seeds %d to %d", first, last)
}
