package model

import "github.com/zksim/zksim/internal/client"

// traits is what the passes over a set ask of each member, so that they need not load it. Many locals have the same.
type traits struct {
	summary *holdSummary
	// question is the number, from 1, of what it can ask the ensemble now.
	question uint32
	session  ordinal
	// mayCollapse is false if it is sure not to be inert, and mayExpire is set if it is using its session.
	mayCollapse, mayExpire bool
	outage, pastStepBound  bool
	// writesUnasked is set if it can make a shared write other than its next call.
	writesUnasked bool
	// awaits is set if an acquire waits on a watch.
	awaits, asleep, mustLeaveCycle bool
}

func (t *table) traitsOf(id localID) *traits {
	s := t.slot(id)
	if s.traits == 0 {
		t.findTraits(id)
	}
	return &t.traits.values[s.traits-1]
}

func (t *table) findTraits(id localID) {
	l := t.load(id)
	summary := l.holdSummary()
	_, asleep := l.asSleeper()
	r := traits{
		summary:  t.holdSummaries.get(summary, func(int) *holdSummary { return new(summary) }),
		question: t.questionOf(&l), session: l.session,
		mayCollapse: l.node == noProcess || t.mayBeInert(&l), mayExpire: l.uses(l.session) && !l.isMidStep() && !t.halted(&l),
		outage: l.outage, pastStepBound: t.isPastStepBound(&l),
		writesUnasked: l.inDoubt != nil || l.node.timerOf(client.Access) >= 0,
		awaits:        len(l.node.awaited) > 0, asleep: asleep, mustLeaveCycle: l.mustLeaveCycle(),
	}
	t.slot(id).traits = 1 + t.traits.number(r, func(uint32) traits { return r })
}
