package reports

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

func (p *terminalText) coverage(result *scenario.Result) {
	s := &result.Scenario
	servers := prose.Count(s.Servers, "server")
	if s.Observers > 0 {
		servers += ", " + prose.Count(s.Observers, "observer")
	}
	if result.Real != nil {
		servers += fmt.Sprintf(", %v sessions", s.Timing.Session)
	}
	p.line("")
	p.line("  bounds:  %s, %s, %s", servers, size(s), seeds(result))
	if varied := variedKeys(s.Vary); len(varied) > 0 {
		p.line("  varied:  %s, from seed to seed", names.JoinWithAnd(varied))
	}
	words := wordsFor(s)
	p.line("  work:    %s, contended in %s; %s, %d%% of them pings", prose.Count(result.Holds, words.hold),
		prose.Count(result.Contended, "run"), prose.Count(result.Messages, "message"), 100*result.Pings/max(result.Messages, 1))

	rows := slices.Collect(slices.Chunk(struckCounts(kindsOf(result), result.Struck), 5))
	p.block("faults:", 8, xslices.Map(rows, func(row []string) string { return strings.Join(row, ", ") }))
	p.block("placed:", 8, placed(&result.Placements))
	if result.Real != nil && len(result.Real.LeftOut) > 0 {
		p.line("  without: %s, which cannot be injected here", names.JoinWithAnd(names.Strings(result.Real.LeftOut)))
	}
	p.staleOverlaps(result.StaleOverlaps, result.LongestStaleOverlap, words)
	p.costs(&result.Counts, words)
	if digest(result) != "" {
		p.line("  digest:  %s", digest(result))
	}
	p.block("repeat:", 8, xslices.Map(repeats(result), repeatJSON.flags))
}

// placed says how far a search has come in trying each fault at each step.
func placed(all *scenario.Placements) (lines []string) {
	singles, pairs := all.Count()
	switch steps := prose.Count(all.Steps, "step"); {
	case all.Singles == 0:
		return nil
	case singles == all.Singles:
		lines = append(lines, "every single fault at "+steps)
	default:
		lines = append(lines, fmt.Sprintf("%s of the %s single faults at %s", prose.Number(singles), prose.Number(all.Singles), steps))
	}
	if pairs < all.Pairs {
		lines = append(lines, fmt.Sprintf("%s of the %s pairs of faults", prose.Number(pairs), prose.Number(all.Pairs)))
	} else if pairs > 0 {
		lines = append(lines, fmt.Sprintf("every pair of faults (%s), the second also at the steps of recovery", prose.Number(pairs)))
	}
	if singles+pairs < all.Singles+all.Pairs {
		lines[len(lines)-1] += fmt.Sprintf("; %s seeds would try them all", prose.Number(all.Seeds))
	}
	return lines
}

// placedJSON is the same for a script.
type placedJSON struct {
	Steps        int `json:"steps"`
	Singles      int `json:"single_faults"`
	SinglesTried int `json:"single_faults_tried"`
	Pairs        int `json:"pairs"`
	PairsTried   int `json:"pairs_tried"`
}

func newPlacedJSON(all *scenario.Placements) placedJSON {
	singles, pairs := all.Count()
	return placedJSON{all.Steps, all.Singles, singles, all.Pairs, pairs}
}

// kindsOf lists the faults that struck or might have.
func kindsOf(result *scenario.Result) []faults.Kind {
	kinds := askedFor(result.Scenario.Allowed(), result.Scenario.Plan)
	return slices.DeleteFunc(kinds, func(k faults.Kind) bool { return result.Real != nil && slices.Contains(result.Real.LeftOut, k) })
}

func askedFor(drawn faults.Set, plan faults.Plan) []faults.Kind {
	return slices.Concat(drawn, xslices.Map(plan, func(f faults.Fault) faults.Kind { return f.Kind })).Kinds()
}

func struckCounts(kinds []faults.Kind, struck map[faults.Kind]int64) []string {
	if len(kinds) == 0 {
		return []string{"none"}
	}
	return xslices.Map(kinds, func(kind faults.Kind) string { return string(kind) + " " + prose.Number(struck[kind]) })
}

// subjectWords are what a hold and its holder are called.
type subjectWords struct{ hold, holder string }

var lockWords = subjectWords{"hold", "holder"}

func wordsFor(s *scenario.Scenario) subjectWords {
	if s.Workload == workload.Election.Name {
		return subjectWords{"leadership", "leader"}
	}
	return lockWords
}

func (p *terminalText) staleOverlaps(n int64, longest time.Duration, words subjectWords) {
	if n == 0 {
		p.line("  stale:   no overlaps")
		return
	}
	p.line("  stale:   %s, the longest %.3fs (a %s whose session had ended, beside the next)", prose.Count(n, "overlap"), longest.Seconds(), words.holder)
}

// costs lists what the lock did that breaks no property, but that its user would want to know.
func (p *terminalText) costs(c *scenario.Counts, words subjectWords) {
	if c.Overruns > 0 {
		p.line("  overran: %s returned late because of a fault, by up to %.3fs", prose.Count(c.Overruns, "acquire"), c.LongestOverrun.Seconds())
	}
	if c.HoldsGivenUp > 0 {
		p.line("  gave up: %s on a session that lived", prose.Count(c.HoldsGivenUp, words.hold))
	}
	if c.NodesLeft > 0 {
		p.line("  left:    %s, in all runs together", prose.Count(c.NodesLeft, "persistent node"))
	}
}

// variedKeys names the settings that a search has varied, as a scenario file does.
func variedKeys(v scenario.Vary) (keys []string) {
	for i, varies := range []bool{v.Clients, v.Threads, v.Rounds, v.FirstSequence, v.FirstZxid} {
		if varies {
			keys = append(keys, []string{"clients", "threads", "rounds", "first-sequence", "first-zxid"}[i])
		}
	}
	return keys
}

// digest is empty for runs in real time, where nothing happens twice.
func digest(result *scenario.Result) string {
	if result.Digest == 0 {
		return ""
	}
	return fmt.Sprintf("%016x", result.Digest)
}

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
		if s.Duration > 0 && span.Runs > 0 && result.Digest != 0 {
			all = append(all, repeatJSON{s.Seed, span.Last() - s.Seed + 1, span.Shard})
		}
	}
	return all
}

func (r repeatJSON) flags() string {
	flags := fmt.Sprintf("--duration 0 --seed %d --seeds %d", r.Seed, r.Seeds)
	if r.Shard.Count > 0 {
		flags += " --shard " + r.Shard.String()
	}
	return flags
}

// seeds says which seeds ran. Shards can leave gaps between them.
func seeds(result *scenario.Result) string {
	if result.Runs == 0 {
		return "no seed"
	}
	first := result.Scenario.Seed
	if result.Replayed != "" {
		return fmt.Sprintf("seed %d", first)
	}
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
