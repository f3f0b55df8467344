package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// DefaultFurther is some ten CPU-seconds of work, for [Exploration.Further].
const DefaultFurther = 90_000_000

// size is the bounds that a user can set.
type size struct{ clients, rounds, faults int }

func (s size) String() string {
	faults := "no faults"
	if s.faults > 0 {
		faults = "up to " + prose.Count(s.faults, "fault")
	}
	return fmt.Sprintf("%s, %s and %s", prose.Count(s.clients, "client"), prose.Count(s.rounds, "round"), faults)
}

func (s size) covers(other size) bool {
	return s.clients >= other.clients && s.rounds >= other.rounds && s.faults >= other.faults
}

// ladders lists the sizes to try, in three directions: more faults, more rounds and more clients. Each begins
// with the fewest clients or faults that make sense, since most failures need only one bound to be high.
func (c *checker) ladders(from size) (ladders [3][]size) {
	fewest := 2
	for _, recipe := range c.config.Distinct() {
		fewest = max(fewest, judge.Permits(&recipe)+1)
	}
	if fewest = min(fewest, from.clients); c.config.Property == history.Herd {
		fewest = from.clients
	}
	for more := 1; more <= scenario.MostFaults; more++ {
		faults, rounds, clients := from.faults+more, from.rounds+more, min(from.clients+more, MaxClients)
		if from.faults > 0 && faults <= scenario.MostFaults {
			ladders[0] = append(ladders[0], size{fewest, from.rounds, faults}, size{from.clients, from.rounds, faults})
		}
		ladders[1] = append(ladders[1], size{fewest, rounds, 0}, size{fewest, rounds, from.faults}, size{from.clients, rounds, 0})
		ladders[2] = append(ladders[2], size{clients, from.rounds, 0}, size{clients, from.rounds, from.faults})
	}
	return ladders
}

// goFurther climbs each ladder until its share of the work is spent. It returns the first failure, or else the pass with notes added.
func (c *checker) goFurther(pass *scenario.Result) (*scenario.Result, error) {
	first := size{c.config.Clients, c.config.Rounds, c.mostFaults()}
	proved, left := []size{first}, c.Further
	var doubts []string
	c.automata = nil
	for i, ladder := range c.ladders(first) {
		share := left / int64(min(2, 3-i)) // half of what is left, or all of it for the last
		c.limits.allow(share)
		for _, next := range ladder {
			if slices.ContainsFunc(proved, func(s size) bool { return s.covers(next) }) {
				continue
			}
			result, err := c.runAt(next)
			if err != nil {
				return nil, err
			}
			if result.Verdict == history.Fail {
				result.Notes = append(result.Notes, fmt.Sprintf("the lock passes with %v, and this failure needs a higher bound: %v", first, next))
				return result, nil
			}
			if result.Verdict != history.Pass {
				if !c.limits.isSpent() {
					doubts = append(doubts, fmt.Sprintf("there is no verdict for %v: %s", next, result.Reason))
				}
				break
			}
			proved = append(proved, next)
		}
		if c.limits.reached.Load() != nil {
			break
		}
		left -= min(c.limits.spent.Load(), share)
	}
	if len(proved) > 1 {
		pass.Notes = append(pass.Notes, "also proved for "+strings.Join(xslices.Map(proved[1:], size.String), "; for "))
	} else if len(doubts) == 0 {
		doubts = []string{"no higher bound was completed within the fixed amount of work; set one with --max-faults, --rounds or --clients"}
	}
	pass.Notes = append(pass.Notes, doubts...)
	return pass, nil
}

// runAt checks the scenario at another size. It starts from what is known of the recipe.
func (c *checker) runAt(at size) (*scenario.Result, error) {
	s := c.config.Scenario
	s.Clients, s.Rounds, s.MaxFaults = at.clients, at.rounds, at.faults
	e := *c.Exploration
	var err error
	if e.config, err = c.config.Resized(s); err != nil {
		return nil, err
	}
	larger := &checker{Exploration: &e, guard: c.guard, limits: c.limits, earlierStates: c.earlierStates}
	larger.assume(c.assumed)
	result, err := larger.run()
	c.earlierStates = larger.earlierStates
	return result, err
}
