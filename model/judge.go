package model

import (
	"maps"
	"math"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/recipes/scenario"
)

// The checks of the model only pick out a combination of members that looks
// wrong. The verdict comes from playing it out on a stage, under the same
// properties as every other engine's runs.

// suspicion is members of some clients that together seem to break a property.
type suspicion struct {
	property history.Property
	members  map[int]member
	// last is the client whose hold is at fault, for exclusion and fencing.
	last int
}

// findings are what a search has seen on its way, apart from a failure.
type findings struct {
	overlong      bool
	evidence      stage.Evidence
	staleOverlaps int64
	// unconfirmed counts the suspicions that did not play out.
	unconfirmed int
}

// mostUnconfirmed bounds the work that is spent on suspicions that do not play out.
const mostUnconfirmed = 50

func (s *search) judge(st *state, isNew bool) (*scenario.Run, error) {
	checks := []func(*state) *suspicion{s.exclusion, s.selfEvident, s.fencing, s.deadEnd, s.fairness, s.herd}
	if !isNew {
		checks = checks[len(checks)-1:] // a herd is a matter of the step, not of the state
	}
	for _, check := range checks {
		doubt := check(st)
		if doubt != nil && s.merging {
			return nil, errImprecise
		}
		if doubt != nil && s.result.unconfirmed < mostUnconfirmed {
			if run, err := s.confirm(st, doubt); run != nil || err != nil {
				return run, err
			}
			s.result.unconfirmed++
		}
	}
	return nil, nil
}

// judgeEndless lets some states that are too deep run on, to see if they are a livelock.
func (s *search) judgeEndless(states []*state) (*scenario.Run, error) {
	if s.merging {
		return nil, errImprecise
	}
	for _, st := range states[:min(len(states), mostUnconfirmed)] {
		if run, err := s.confirm(st, &suspicion{property: history.Progress}); run != nil || err != nil {
			return run, err
		}
	}
	return nil, nil
}

// extra is how many faults a member needs beyond the least of its set.
func (v *view) extra(m member) int { return m.cost() - v.least }

// permits is how many may hold a client's lock at once.
func (s *search) permits(client int) int { return max(s.config.Recipe(client+1).Permits, 1) }

func (s *search) selfEvident(st *state) *suspicion {
	for i, v := range st.views {
		for _, shown := range v.stances {
			if shown.broken != "" {
				return &suspicion{property: shown.broken, members: map[int]member{i: shown.member}}
			}
		}
	}
	return nil
}

func (s *search) exclusion(st *state) *suspicion {
	stale := false
	// pick adds a hold of some client from i on to those so far, whose locks have at least that many permits.
	var pick func(i, slack, permits int, sum posture) map[int]member
	pick = func(i, slack, permits int, sum posture) map[int]member {
		if sum.exclusive > permits || sum.exclusive > 0 && sum.shared > 0 || permits > 1 && sum.shared > permits {
			return map[int]member{}
		}
		stale = stale || sum.stale > 0 && sum.exclusive+sum.stale > permits
		for ; i < len(st.views); i++ {
			v, fewest := st.views[i], min(permits, s.permits(i))
			for _, shown := range v.stances {
				if shown.exclusive+shown.shared+shown.stale == 0 || v.extra(shown.member) > slack || shown.fleeting && sum.fleeting {
					continue
				}
				more := posture{exclusive: sum.exclusive + shown.exclusive, shared: sum.shared + shown.shared, stale: sum.stale + shown.stale}
				more.fleeting = sum.fleeting || shown.fleeting
				if found := pick(i+1, slack-v.extra(shown.member), fewest, more); found != nil {
					found[i] = shown.member
					return found
				}
			}
		}
		return nil
	}
	found := pick(0, s.slack(st), math.MaxInt, posture{})
	if stale {
		s.result.staleOverlaps++
	}
	if found == nil || !s.property.Covers(history.Exclusion) {
		return nil
	}
	return &suspicion{property: history.Exclusion, members: found, last: s.latecomer(found)}
}

// latecomer is the holder that has to come last for the holds to conflict: one whose hold
// ends as it begins, or else the first with the fewest permits.
func (s *search) latecomer(holders map[int]member) int {
	room := func(client int) int {
		if s.tables[client].at(holders[client]).fleeting != nil {
			return 0
		}
		return s.permits(client)
	}
	return slices.MinFunc(slices.Sorted(maps.Keys(holders)), func(a, b int) int { return room(a) - room(b) })
}
