package history

import "fmt"

// fencing returns the first token that fails to rise, or nil, and whether any hold
// had a token to judge.
func (t *tracker) fencing() (v *Violation, judged bool) {
	return t.fencingBy(func(ok int32) (int64, bool) { return t.events[ok].Token, t.events[ok].HasToken })
}

// fencingBy is fencing, given a way to find the token of an acquire's OK.
func (t *tracker) fencingBy(tokenAt func(ok int32) (int64, bool)) (v *Violation, judged bool) {
	type fence struct {
		hold  *hold
		token int64
	}
	var latest []fence // by lock
	for i := range t.holds {
		h := &t.holds[i]
		token, found := tokenAt(h.begin)
		if !found || h.limit != 1 || !h.admitted() {
			continue
		}
		if latest == nil {
			latest = make([]fence, len(t.locks))
		}
		if before := latest[h.lock]; before.hold != nil && token <= before.token {
			e, prior := &t.events[h.begin], &t.events[before.hold.begin]
			return &Violation{
				Property: Fencing,
				Summary: fmt.Sprintf("%s holds %s with token %d, after %s held it with token %d",
					who(e.Process), lockName(t.contenders[h.contender].name), token, who(prior.Process), before.token),
				Time:   e.Time,
				Events: []int{int(before.hold.begin), int(h.begin)},
			}, true
		}
		latest[h.lock] = fence{h, token}
	}
	return nil, latest != nil
}
