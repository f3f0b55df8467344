package model

import "slices"

// candidate is a member of a client, and how many waiters of some kind it has.
type candidate struct {
	client int
	member member
	count  int
}

// withCandidate adds an offer, unless it is empty or its client has as good a one.
func withCandidate(candidates []candidate, o candidate) []candidate {
	if o.count == 0 || slices.ContainsFunc(candidates, func(known candidate) bool {
		return known.client == o.client && known.count >= o.count && known.member.cost() <= o.member.cost()
	}) {
		return candidates
	}
	return append(candidates, o)
}

// pickCandidates picks at most one offer of each client, so that they have the waiters wanted and need no
// more faults than slack. It returns nil if there is no way to. A client's offers must stand together.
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
