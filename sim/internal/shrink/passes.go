package shrink

import (
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// pass lists candidates that may be smaller than the best failure in one way, the most promising first.
type pass func(s *shrinker) []candidate

// stages are the passes in the order of their use. The edits keep most of the run, so they are tried first, and again after each
// redraw that helps.
type stages struct {
	edits   []pass
	redraws []redraw
	last    []pass
}

// redraw tries a pass's candidates with new choices.
type redraw struct {
	of pass
	// usual is how many runs it gets for a failure of the usual bulk.
	usual int
}

// runs is more for a larger failure, where there is more to gain.
func (r redraw) runs(of size) int64 {
	const usualBulk, perFault = 60, 40
	return int64(r.usual * min(of.bulk+perFault*max(of.Faults-1, 0), 2*usualBulk) / usualBulk)
}

var allStages = stages{
	edits: []pass{halve, dropFault, dropLaterRounds, dropClient, dropEarlierRounds, dropThread, startLower, simplifyFault, avoidRace, strikeEarlier, undoChances},
	redraws: []redraw{
		{placeFault, 16}, {shifted(dropFault), 8}, {dropFault, 36}, {shifted(dropBystander), 8}, {dropBystander, 48}, {simplifyFault, 12}, {compact, 44},
	},
	last: []pass{undoEachChance, shortenFaults},
}

// compact has no edit that is sure to help, but those with which new choices most often give a short run.
// The client of the quiet phase, if the failure needs it, starts with the others.
func compact(s *shrinker) (batch []candidate) {
	now := s.edit(func(c *candidate) { c.Clients = max(c.Clients, s.best.size.Clients) })
	batch = append(batch, now, now.with(func(c *candidate) { c.Rounds = 1 }))
	if earlier := strikeEarlier(s); len(earlier) > 0 {
		batch = append(batch, earlier[s.draws%len(earlier)], earlier[len(earlier)-1])
	}
	if now.Threads > 1 {
		batch = append(batch, now.with(func(c *candidate) { c.Threads-- }))
	}
	return batch
}

// startLower starts the zxids and sequence numbers where a new ensemble would, or else the latter just below a lower power of ten.
func startLower(s *shrinker) (batch []candidate) {
	now := s.best.Config
	if now.FirstZxid != 0 {
		batch = append(batch, s.edit(func(c *candidate) { c.FirstZxid = 0 }))
	}
	for next := int64(1); next <= int64(now.FirstSequence); next *= 10 {
		batch = append(batch, s.edit(func(c *candidate) { c.FirstSequence = int32(next - 1) }))
	}
	return batch
}

// clientsByPart lists the clients, first those that a fault names, and then those that were active last before the failure.
func (f *failure) clientsByPart() []int {
	ids, part := make([]int, f.Config.Clients), make([]int, f.Config.Fresh()+1)
	for i := range f.steps {
		part[f.steps[i].Client] = i
	}
	for i := range ids {
		if ids[i] = i + 1; f.names(i + 1) {
			part[i+1] += len(f.steps)
		}
	}
	slices.SortStableFunc(ids, func(a, b int) int { return part[b] - part[a] })
	return ids
}

func (s *shrinker) keeping(ids []int) candidate {
	return s.edit(func(c *candidate) { c.keepClients(slices.Sorted(slices.Values(ids))) })
}

// halve takes large scenarios down quickly.
func halve(s *shrinker) (batch []candidate) {
	now := s.best.Config
	if ids := s.best.clientsByPart(); now.Clients > 4 {
		batch = append(batch, s.keeping(ids[:max(now.Clients/8, 3)]), s.keeping(ids[:now.Clients/2]))
	}
	if now.Threads > 3 {
		batch = append(batch, s.edit(func(c *candidate) { c.Threads /= 2 }))
	}
	return batch
}

// dropClient spares the clients that faults name, unless they all are.
func dropClient(s *shrinker) (batch []candidate) {
	const most = 3
	ids := s.best.clientsByPart()
	for i := len(ids) - 1; i >= max(len(ids)-most, 0) && len(ids) > 1 && (len(batch) == 0 || !s.best.names(ids[i])); i-- {
		batch = append(batch, s.keeping(slices.Delete(slices.Clone(ids), i, i+1)))
	}
	if s.best.size.Clients > len(ids) {
		batch = append(batch, s.edit(func(*candidate) {}))
	}
	for _, c := range batch {
		batch = append(batch, c.with(s.best.takeOverSetUp))
	}
	// With another round, those that are left may do without the client of the quiet phase.
	for _, c := range batch {
		if c.Rounds < 3 {
			batch = append(batch, c.with(func(c *candidate) { c.Rounds++ }))
		}
	}
	return batch
}

// dropBystander is dropClient, unless each client that takes part is a party to the violation.
func dropBystander(s *shrinker) []candidate {
	if s.best.size.Clients <= s.best.parties {
		return nil
	}
	return dropClient(s)
}

// takeOverSetUp keeps each fault at its step if its client now has to create the lock's directory, which another one did.
func (f *failure) takeOverSetUp(c *candidate) {
	for i, fault := range f.Config.Plan {
		if fault.Step == nil {
			continue
		}
		most := 0
		for id := 1; id <= f.Config.Clients; id++ {
			setUp, _ := f.count(id, fault.Step.Call, f.end())
			most = max(most, setUp)
		}
		own, _ := f.count(fault.Step.Client, fault.Step.Call, f.end())
		c.Plan[i].Step.Nth += most - own
	}
}

func dropThread(s *shrinker) []candidate {
	return []candidate{s.edit(func(c *candidate) { c.Threads-- })}
}

func dropLaterRounds(s *shrinker) (batch []candidate) {
	for _, rounds := range []int{1, 2, s.best.Config.Rounds / 2, s.best.Config.Rounds - 1} {
		if 0 < rounds && rounds < s.best.Config.Rounds {
			batch = append(batch, s.edit(func(c *candidate) { c.Rounds = rounds }))
		}
	}
	return batch
}

// dropEarlierRounds starts the run at a later moment: just before its failure or its first fault, and then further and further back.
func dropEarlierRounds(s *shrinker) (batch []candidate) {
	f := s.best
	ends := []time.Duration{f.end()}
	if i := slices.IndexFunc(f.steps, func(step scenario.Step) bool { return step.Kind == scenario.Fault }); i >= 0 {
		ends = append(ends, f.steps[i].Time)
	}
	for _, end := range ends {
		begun := slices.DeleteFunc(slices.Clone(f.rounds), func(r engine.Round) bool { return r.Time > end || r.Time == f.rounds[0].Time })
		for back := 1; back <= len(begun); back += (back + 1) / 2 {
			batch = append(batch, s.edit(func(c *candidate) { f.startAt(c, begun[len(begun)-back].Time) }))
		}
	}
	return batch
}

// startAt has each client begin with the round that it was in at a moment, and keeps each fault at the same
// step of its round. A fault goes if its round does.
func (f *failure) startAt(c *candidate, moment time.Duration) {
	rounds := map[int]engine.Round{}
	for _, r := range f.rounds {
		if r.Time <= moment {
			rounds[r.Client] = r
		}
	}
	for id := 1; id <= c.Clients; id++ {
		if r := rounds[id]; r.Time > f.rounds[0].Time {
			c.set(r.Skips...)
		}
	}
	for i := range c.Plan {
		if fault := &c.Plan[i]; fault.Step == nil {
			fault.At = max(fault.At-moment, 0)
		} else {
			_, skipped := f.count(fault.Step.Client, fault.Step.Call, rounds[fault.Step.Client].Time)
			fault.Step.Nth -= skipped
		}
	}
	c.Plan = slices.DeleteFunc(c.Plan, func(fault faults.Fault) bool { return fault.Step != nil && fault.Step.Nth < 1 })
}

// undoing makes some of the things that happened by chance not happen: stalls, long holds, limits, re-entries and a library's races.
func (s *shrinker) undoing(which func(scenario.Choice) bool) candidate {
	return s.edit(func(c *candidate) {
		for _, chance := range s.best.chances {
			if which(chance) {
				c.set(scenario.Choice{Stream: chance.Stream, Index: chance.Index})
			}
		}
	})
}

// undoChances undoes all those of one stream.
func undoChances(s *shrinker) (batch []candidate) {
	const most = 6
	var streams []int
	for _, chance := range s.best.chances {
		if len(streams) < most && !slices.Contains(streams, chance.Stream) {
			streams = append(streams, chance.Stream)
			batch = append(batch, s.undoing(func(other scenario.Choice) bool { return other.Stream == chance.Stream }))
		}
	}
	return batch
}

func undoEachChance(s *shrinker) (batch []candidate) {
	const most = 24
	for _, chance := range s.best.chances[:min(len(s.best.chances), most)] {
		batch = append(batch, s.undoing(func(other scenario.Choice) bool { return other == chance }))
	}
	return batch
}

// shifted also moves a fault by a step or two, since an edit may have added or removed a call before it.
func shifted(p pass) pass {
	return func(s *shrinker) (batch []candidate) {
		edits := p(s)
		for _, by := range []int{1, -1, 2, -2} {
			for _, c := range edits[:min(len(edits), 2)] {
				for i, f := range c.Plan {
					if f.Step != nil && f.Step.Nth+by > 0 {
						batch = append(batch, c.with(func(c *candidate) { c.Plan[i].Step.Nth += by }))
					}
				}
			}
		}
		return batch
	}
}

// redraw lists so many candidates. They are the edits as they stand, and then with more and
// more drawn afresh: one client's choices, all clients', and the run's timings as well.
func (s *shrinker) redraw(edits []candidate, times int64) (batch []candidate) {
	for i := 0; i < int(times) && len(edits) > 0; i++ {
		s.draws++
		batch = append(batch, edits[i%len(edits)].with(func(c *candidate) {
			recast := func(id int) { c.set(engine.Cast(id, s.draws*scenario.MaxClients+id)) }
			switch lap, way := i/len(edits), (i/len(edits)+i%len(edits))%3; {
			case lap == 0:
			case way == 0:
				recast(1 + s.draws%c.Clients)
			case way == 1:
				for id := 1; id <= c.Clients; id++ {
					recast(id)
				}
			default:
				c.seed, c.changes = (c.seed+int64(s.draws))%scenario.MaxSeed, nil
			}
		}))
	}
	return batch
}
