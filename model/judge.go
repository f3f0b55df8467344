package model

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/recipes/scenario"
)

// suspicion is a choice of members, by client, that together seem to violate a property.
type suspicion struct {
	property history.Property
	members  map[int]member
	// last is the client whose hold is at fault, for exclusion and fencing.
	last int
	// unlikely is set if the path that was found cannot show the failure, though another to the same state might.
	unlikely bool
	// stands is set if the members fail by staying as they are. limit is then the index of the timer that client last ignores, or -1.
	stands bool
	limit  int
}

// findings are what a search has seen on its way, apart from a failure.
type findings struct {
	pastStepBound bool
	// waitsWithoutNode is set once the fairness check has met a waiter that it cannot place.
	waitsWithoutNode bool
	evidence         judge.Evidence
	staleOverlaps    int64
	// unconfirmed counts the suspicions that did not fail when replayed.
	unconfirmed int
	// doubted is the property of the first of them.
	doubted history.Property
}

// maxUnconfirmed bounds how many suspicions are replayed in vain.
const maxUnconfirmed = 50

// check searches a state for members that break one of its properties, by the rules that package judge exports.
type check struct {
	find       func(*search, *state) *suspicion
	properties []history.Property
	// onWrite is set for a check that depends on the write that led to a state, and so is made in known states too.
	onWrite bool
}

var checks = []check{
	{find: (*search).exclusion, properties: []history.Property{history.Exclusion}},
	{find: (*search).localViolation, properties: []history.Property{history.Resource, history.LossNotice, history.Panic, history.Progress, history.Deadline}},
	{find: (*search).fencing, properties: []history.Property{history.Fencing}},
	{find: (*search).deadEnd, properties: []history.Property{history.LossNotice, history.Orphan, history.Progress}},
	{find: (*search).ignoredLimit, properties: []history.Property{history.Deadline}},
	{find: (*search).needlessWait, properties: []history.Property{history.Progress}},
	{find: (*search).fairness, properties: []history.Property{history.Fairness}},
	{find: (*search).herd, properties: []history.Property{history.Herd}, onWrite: true},
}

// leftToRuns are the properties that the model cannot judge: it has no time, and too few rounds for watches to pile up. A result says so.
var leftToRuns = []history.Property{history.LateNotice, history.Leak}

// unchecked returns a property that a search must decide and that no check looks for, if there is one. It is never proved.
func unchecked(setup *judge.Setup) history.Property {
	for _, property := range setup.Spec.Properties {
		if setup.Property.Covers(property) && !slices.Contains(leftToRuns, property) && !slices.ContainsFunc(checks, func(c check) bool { return slices.Contains(c.properties, property) }) {
			return property
		}
	}
	return ""
}

// judge runs the checks on a state. They only raise suspicions: the verdict comes from replaying one with the real code,
// under the same judge as every other run.
func (s *search) judge(st *state, isNew bool) (*scenario.Run, error) {
	for _, check := range checks {
		if !isNew && !check.onWrite {
			continue
		}
		suspect := check.find(s, st)
		if suspect == nil {
			continue
		}
		if s.merging {
			return nil, errImprecise
		}
		s.result.doubted = cmp.Or(s.result.doubted, suspect.property)
		if suspect.unlikely { // it bars a proof, but is not worth a replay
			s.result.unconfirmed = max(s.result.unconfirmed, 1)
		} else if s.result.unconfirmed < maxUnconfirmed {
			if run, err := s.confirm(st, suspect); run != nil || err != nil {
				return run, err
			}
			s.result.unconfirmed++
		}
	}
	return nil, nil
}

// checkLivelock replays some states that have passed the depth bound and lets them run on, to see whether they are a livelock.
func (s *search) checkLivelock(states []*state) (*scenario.Run, error) {
	if s.merging {
		return nil, errImprecise
	}
	for _, st := range states[:min(len(states), maxUnconfirmed)] {
		if run, err := s.confirm(st, &suspicion{property: history.Progress}); run != nil || err != nil {
			return run, err
		}
	}
	return nil, nil
}

// extraFaults is how many more faults a member needs than the cheapest member of its set.
func (v *closure) extraFaults(m member) int { return m.cost() - v.least }

// permits is how many may hold a client's lock at once.
func (s *search) permits(client int) int { return judge.Permits(s.config.Recipe(client + 1)) }

// localViolation looks for a member that has violated a property on its own, such as by a panic.
func (s *search) localViolation(st *state) *suspicion {
	for i, v := range st.closures {
		for _, summary := range v.summaries {
			if summary.violated != "" {
				return &suspicion{property: summary.violated, members: map[int]member{i: summary.member}}
			}
		}
	}
	return nil
}

// exclusion looks for members that together have more valid holds than the lock allows. It also counts overlaps with stale holds.
func (s *search) exclusion(st *state) *suspicion {
	stale := false
	// pick tries to add a hold of client i or a later one to sum. permits is the fewest permits among the locks in sum.
	var pick func(i, spareFaults, permits int, sum holdSummary) map[int]member
	pick = func(i, spareFaults, permits int, sum holdSummary) map[int]member {
		if history.Conflict(sum.exclusive, sum.shared, permits) {
			return map[int]member{}
		}
		if sum.shared > 1 {
			s.result.evidence |= judge.SawReadersShare
		}
		if sum.exclusive+sum.shared >= permits {
			s.result.evidence |= judge.SawAllPermits
		}
		stale = stale || sum.stale > 0 && sum.exclusive+sum.stale > permits
		for ; i < len(st.closures); i++ {
			v, fewest := st.closures[i], min(permits, s.permits(i))
			for _, summary := range v.summaries {
				if summary.exclusive+summary.shared+summary.stale == 0 || v.extraFaults(summary.member) > spareFaults || summary.instantHold && sum.instantHold {
					continue
				}
				more := holdSummary{exclusive: sum.exclusive + summary.exclusive, shared: sum.shared + summary.shared, stale: sum.stale + summary.stale}
				more.instantHold = sum.instantHold || summary.instantHold
				if found := pick(i+1, spareFaults-v.extraFaults(summary.member), fewest, more); found != nil {
					found[i] = summary.member
					return found
				}
			}
		}
		return nil
	}
	found := pick(0, s.spareFaults(st), math.MaxInt, holdSummary{})
	if stale {
		s.result.staleOverlaps++
	}
	if found == nil || !s.property.Covers(history.Exclusion) {
		return nil
	}
	return &suspicion{property: history.Exclusion, members: found, last: s.lastHolder(found)}
}

// lastHolder picks the client that must acquire last for the judge to see the conflict: one with an instant hold, or else the
// first with the fewest permits.
func (s *search) lastHolder(holders map[int]member) int {
	room := func(client int) int {
		if s.tables[client].at(holders[client]).instantHold != nil {
			return 0
		}
		return s.permits(client)
	}
	return slices.MinFunc(slices.Sorted(maps.Keys(holders)), func(a, b int) int { return room(a) - room(b) })
}
