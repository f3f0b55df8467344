package history

import "fmt"

// fencing returns the first token that fails to rise, or nil, and whether any hold
// had a token to judge.
func (t *tracker) fencing() (v *Violation, judged bool) {
	var latest []*hold // by lock
	for i := range t.holds {
		h := &t.holds[i]
		e := &t.events[h.begin]
		if !e.HasToken || h.limit != 1 || !h.admitted() {
			continue
		}
		if latest == nil {
			latest = make([]*hold, len(t.locks))
		}
		if before := latest[h.lock]; before != nil && e.Token <= t.events[before.begin].Token {
			prior := &t.events[before.begin]
			return &Violation{
				Property: Fencing,
				Summary: fmt.Sprintf("%s holds %s with token %d, after %s held it with token %d",
					who(e.Process), lockName(t.contenders[h.contender].name), e.Token, who(prior.Process), prior.Token),
				Time:   e.Time,
				Events: []int{int(before.begin), int(h.begin)},
			}, true
		}
		latest[h.lock] = h
	}
	return nil, latest != nil
}
