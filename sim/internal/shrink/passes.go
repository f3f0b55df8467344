package shrink

import (
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario"
)

// pass tries to make the best failure smaller in one way, and reports whether it has. Each candidate may get that many seeds.
type pass func(s *shrinker, seeds int) bool

// stage repeats its passes, from the first, until none of them helps.
type stage struct {
	seeds  int
	passes []pass
}

// A smaller scenario does not always fail on the same seed, so the later stages give it many.
const manySeeds = 300

var (
	removals = []pass{startLower, halve, dropFault, dropClient, dropRound}
	stages   = []stage{
		{1, removals}, {20, removals}, {20, []pass{avoidRace}}, {manySeeds, removals},
		{20, []pass{dropFault, dropClient, spareLastClient, redrawFaults}},
		{manySeeds, []pass{retime, strikeEarlier}},
		{1, []pass{undoChance}},
	}
)

// startLower starts the zxids and sequence numbers where a new ensemble would, or else the latter just below a lower power of ten.
func startLower(s *shrinker, seeds int) bool {
	now := s.best.Config
	if now.FirstZxid != 0 && s.try(seeds, func(c *scenario.Scenario) { c.FirstZxid = 0 }) {
		return true
	}
	for next := int64(1); next <= int64(now.FirstSequence); next *= 10 {
		if s.try(seeds, func(c *scenario.Scenario) { c.FirstSequence = int32(next - 1) }) {
			return true
		}
	}
	return false
}

// halve takes large scenarios down quickly.
func halve(s *shrinker, seeds int) bool {
	now := s.best.Config
	return now.Clients > 4 && s.try(seeds, func(c *scenario.Scenario) { keepClients(c, max(now.Clients/8, 3)) }) ||
		now.Clients > 4 && s.try(seeds, func(c *scenario.Scenario) { keepClients(c, now.Clients/2) }) ||
		now.Rounds > 3 && s.try(seeds, func(c *scenario.Scenario) { c.Rounds = 2 }) ||
		now.Rounds > 3 && s.try(seeds, func(c *scenario.Scenario) { c.Rounds /= 2 }) ||
		now.Threads > 1 && s.try(seeds, func(c *scenario.Scenario) { c.Threads /= 2 })
}

func dropFault(s *shrinker, seeds int) bool {
	for i := range slices.Backward(s.best.Config.Plan) {
		if s.try(seeds, func(c *scenario.Scenario) { c.Plan = slices.Delete(c.Plan, i, i+1) }) {
			return true
		}
	}
	return false
}

func dropClient(s *shrinker, seeds int) bool {
	return s.try(seeds, func(c *scenario.Scenario) { keepClients(c, c.Clients-1) })
}

func dropRound(s *shrinker, seeds int) bool {
	return s.try(seeds, func(c *scenario.Scenario) { c.Rounds-- })
}

func isRace(f faults.Fault) bool { return f.Kind == faults.OvertakenWrite }

// avoidRace looks for the same failure without an overtaken-write, which often does its harm just by breaking a connection.
func avoidRace(s *shrinker, seeds int) bool {
	i := slices.IndexFunc(s.best.Config.Plan, isRace)
	others := slices.DeleteFunc(s.kinds.Kinds(), func(k faults.Kind) bool { return k == faults.OvertakenWrite })
	if i < 0 || len(others) == 0 {
		return false
	}
	drop := func(c *scenario.Scenario) {
		f := &c.Plan[i]
		if *f = (faults.Fault{Kind: faults.Drop, Client: f.Client, Step: f.Step, At: f.At}); f.Step != nil {
			f.Step.When = faults.Committed
		}
	}
	return slices.Contains(others, faults.Drop) && s.try(seeds, drop) ||
		s.try(4*manySeeds, func(c *scenario.Scenario) { c.Plan, c.Faults = nil, others })
}

// spareLastClient adds a round, so that the others may show the failure before the client of the quiet phase joins.
func spareLastClient(s *shrinker, _ int) bool {
	return s.size.Clients > s.best.Config.Clients && s.try(manySeeds/3, func(c *scenario.Scenario) { c.Rounds++ })
}

// redrawFaults searches afresh at a smaller size, since other faults may do with less.
func redrawFaults(s *shrinker, _ int) bool {
	draw := func(clients int) func(*scenario.Scenario) {
		return func(c *scenario.Scenario) { c.Clients, c.Plan, c.Faults = clients, nil, s.kinds }
	}
	now := s.best.Config
	return len(now.Plan) > 0 && s.try(manySeeds, draw(now.Clients-1)) ||
		len(now.Plan) > 1 && s.try(4*manySeeds, draw(now.Clients))
}

// retime tries other seeds, whose timings may need fewer steps.
func retime(s *shrinker, seeds int) bool { return s.try(seeds, func(*scenario.Scenario) {}) }

// strikeEarlier anchors the faults to earlier steps.
func strikeEarlier(s *shrinker, seeds int) bool {
	return len(s.best.Config.Plan) > 0 && s.try(seeds, func(c *scenario.Scenario) {
		for _, f := range c.Plan {
			if f.Step != nil {
				f.Step.Nth = max(f.Step.Nth-1, 1)
			}
		}
	})
}

// undoChance plays the same run with one choice changed: a stall, a long hold or a re-entry does not happen.
// It comes last, since its changes belong to one seed.
func undoChance(s *shrinker, _ int) bool {
	for _, chance := range s.chances {
		c := s.best
		c.Changes = append(slices.Clip(c.Changes), scenario.Choice{Stream: chance.Stream, Index: chance.Index})
		if s.mayGoOn() && s.adoptIfSmaller(c) {
			return true
		}
	}
	return false
}

// keepClients cuts a scenario down to n clients. Those that the plan names take
// the lowest numbers, if they run the same recipe.
func keepClients(c *scenario.Scenario, n int) {
	c.Clients = n
	if len(c.Recipes) > 1 {
		return
	}
	var named []int
	renumber := func(id int) int {
		if id != 0 && !slices.Contains(named, id) {
			named = append(named, id)
		}
		return min(slices.Index(named, id)+1, n)
	}
	for i := range c.Plan {
		f := &c.Plan[i]
		f.Client = renumber(f.Client)
		if f.Step != nil {
			f.Step.Client = renumber(f.Step.Client)
		}
	}
}
