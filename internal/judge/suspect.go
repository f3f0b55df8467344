package judge

import "slices"

// The situations in this file break no property, but a lock that is in one is often about to. A search pays them more attention.

// Suspect reports whether a client has a node of an earlier session or of an acquire that is over, or has lost the node of one that goes on.
func (j *Judge) Suspect(id int) bool {
	l, isLock := j.rules.(*lockRules)
	if !isLock {
		return false
	}
	c := &l.contenders[id-1]
	for i := range l.nodes {
		if n := &l.nodes[i]; n.owner == c && (n.session != c.current || n.acquire().Over()) {
			return true
		}
	}
	return slices.ContainsFunc(c.acquires[c.over:], func(a Acquire) bool { return a.State <= Holding && a.MadeNode && !l.hasCurrentNode(c) })
}

// HoldsWithoutNode reports whether a client has a valid hold, and no node in the session on which that rests.
func (j *Judge) HoldsWithoutNode(id int) bool {
	if l, isLock := j.rules.(*lockRules); isLock {
		c := &l.contenders[id-1]
		for a := range c.holds {
			if c.isValid(a) && !slices.ContainsFunc(l.nodes, func(n node) bool { return n.session == a.Session }) {
				return true
			}
		}
	}
	return false
}

func (l *lockRules) hasCurrentNode(c *contender) bool {
	return slices.ContainsFunc(l.nodes, func(n node) bool { return n.session == c.current })
}
