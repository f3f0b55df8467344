package model

import "slices"

// candidate is one member of a client's set, and how many of its waiters count towards a herd or a fairness violation.
type candidate struct {
	client int
	member member
	count  int
}

// withCandidate adds a candidate, unless it has no waiters, or its client already has one with as many waiters at no greater cost.
func withCandidate(candidates []candidate, o candidate) []candidate {
	if o.count == 0 || slices.ContainsFunc(candidates, func(known candidate) bool {
		return known.client == o.client && known.count >= o.count && known.member.cost() <= o.member.cost()
	}) {
		return candidates
	}
	return append(candidates, o)
}

// pickCandidates picks at most one candidate per client, so that together they have the wanted number of waiters and need at most
// spareFaults more faults. It returns nil if that is impossible. Each client's candidates must be adjacent.
func pickCandidates(st *state, candidates []candidate, wanted, spareFaults int) map[int]member {
	if spareFaults < 0 {
		return nil
	} else if wanted <= 0 {
		return map[int]member{}
	}
	for n, o := range candidates {
		rest := candidates[n:]
		for len(rest) > 0 && rest[0].client == o.client {
			rest = rest[1:]
		}
		if found := pickCandidates(st, rest, wanted-o.count, spareFaults-st.closures[o.client].extraFaults(o.member)); found != nil {
			found[o.client] = o.member
			return found
		}
	}
	return nil
}
