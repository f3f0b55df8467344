package runconfig

import (
	"cmp"
	"slices"

	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/recipes/scenario"
)

// size is one that a search tries, relative to the scenario's own, and how many of a hundred seeds get it.
type size struct{ moreClients, threads, rounds, percent int }

// sizes mostly keep the default of three clients and two rounds, which finds the most for its cost. A zero keeps the scenario's value.
var sizes = []size{
	{0, 0, 0, 62}, {-1, 0, 0, 8}, {0, 0, 1, 4}, {-1, 0, 1, 2},
	{+1, 0, 0, 5}, {+3, 0, 1, 2},
	{-1, 2, 1, 6}, {-1, 2, 0, 2}, {-1, 3, 1, 1},
	{-1, 0, 5, 5}, {0, 0, 5, 1}, {-1, 0, 12, 2},
}

// mostHolds is the longest that varying may make a run, unless the scenario's own size is as long.
const mostHolds = 60

// The numbers pass these within a few writes. At each, a comparison that is not of the whole number goes wrong.
var (
	sequenceMarks = []int32{10, 100, 100, 1000, 1 << 16, 1_000_000_000}
	zxidMarks     = []int64{1<<32 | 1<<8, 1<<32 | 1<<16, 1<<32 | 1<<31, 10_000_000_000}
)

func (c *Config) prepareSizes() error {
	if c.Vary == (scenario.Vary{}) {
		return nil
	}
	holds := func(s *scenario.Scenario) int { return s.Clients * s.Threads * s.Rounds }
	for _, size := range sizes {
		s := c.Scenario
		s.Vary = scenario.Vary{}
		own := s
		if c.Vary.Threads && c.Spec().HasHolds {
			s.Threads = cmp.Or(size.threads, s.Threads)
		}
		if c.Vary.Rounds {
			s.Rounds = cmp.Or(size.rounds, s.Rounds)
		}
		if c.Vary.Clients {
			s.Clients = max(s.Clients+size.moreClients, len(s.Recipes), min(s.Clients, 2))
			s.Clients = EnoughClients(&s, c.Distinct())
		}
		if holds(&s) > max(holds(&own), mostHolds) {
			s = own
		}
		if i := slices.IndexFunc(c.resized, func(r *Config) bool {
			return r.Clients == s.Clients && r.Threads == s.Threads && r.Rounds == s.Rounds
		}); i >= 0 {
			c.resized = append(c.resized, c.resized[i])
			continue
		}
		config, err := c.Resized(s)
		if err != nil {
			return err
		}
		config.FaultKinds = c.FaultKinds
		c.resized = append(c.resized, config)
	}
	return nil
}

// AsItStands returns the config with nothing varied.
func (c *Config) AsItStands() *Config { return c.For(1) }

// For returns the config of one seed's run, in which nothing is left to vary. Every eighth seed, from 1, has the scenario as it stands.
func (c *Config) For(seed int64) *Config {
	if c.resized == nil {
		return c
	}
	if seed%8 == 1 {
		return c.resized[0]
	}
	const stream = -1 // the run itself uses those from 0
	choices := (&choice.Source{Seed: seed}).Stream(stream)
	i := 0
	for drawn := int(choices.Int64N(100)); drawn >= sizes[i].percent; i++ {
		drawn -= sizes[i].percent
	}
	sequence, zxid := choices.Chance(10) && c.Vary.FirstSequence, choices.Chance(10) && c.Vary.FirstZxid
	if !sequence && !zxid {
		return c.resized[i]
	}
	config := *c.resized[i]
	if sequence {
		config.FirstSequence = choice.Pick(&choices, sequenceMarks...) - 1 - int32(choices.Int64N(3))
	}
	if zxid {
		config.FirstZxid = choice.Pick(&choices, zxidMarks...) - 5 - choices.Int64N(20)
	}
	return &config
}
