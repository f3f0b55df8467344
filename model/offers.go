package model

import "slices"

// offer is a member of a client, and how many waiters of some kind it has.
type offer struct {
	client int
	member member
	count  int
}

// withOffer adds an offer, unless it is empty or its client has as good a one.
func withOffer(offers []offer, o offer) []offer {
	if o.count == 0 || slices.ContainsFunc(offers, func(known offer) bool {
		return known.client == o.client && known.count >= o.count && known.member.cost() <= o.member.cost()
	}) {
		return offers
	}
	return append(offers, o)
}

// gather picks at most one offer of each client, so that they have the waiters wanted and need no
// more faults than slack. It returns nil if there is no way to. A client's offers must stand together.
func gather(st *state, offers []offer, wanted, slack int) map[int]member {
	if slack < 0 {
		return nil
	} else if wanted <= 0 {
		return map[int]member{}
	}
	for n, o := range offers {
		rest := offers[n:]
		for len(rest) > 0 && rest[0].client == o.client {
			rest = rest[1:]
		}
		if found := gather(st, rest, wanted-o.count, slack-st.views[o.client].extra(o.member)); found != nil {
			found[o.client] = o.member
			return found
		}
	}
	return nil
}
