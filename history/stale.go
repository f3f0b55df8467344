package history

import (
	"cmp"
	"slices"
	"time"
)

// crowd sums up a set of holds on one lock and in one mode, so that overlaps are
// counted without visiting each pair.
type crowd struct {
	holds, processes int32
	// The two holds, of different processes, that end last. They may have ended.
	last, runnerUp *hold
}

// join adds h. own counts the holds that its process has in the crowd.
func (c *crowd) join(h *hold, own *int32) {
	c.holds++
	*own++
	if *own == 1 {
		c.processes++
	}
	switch {
	case c.last == nil || h.end > c.last.end:
		if c.last != nil && c.last.seat != h.seat {
			c.runnerUp = c.last
		}
		c.last = h
	case h.seat != c.last.seat && (c.runnerUp == nil || h.end > c.runnerUp.end):
		c.runnerUp = h
	}
}

func (c *crowd) leave(own *int32) {
	c.holds--
	*own--
	if *own == 0 {
		c.processes--
	}
}

// lastBeside returns when the last hold of another process than h's ends.
func (c *crowd) lastBeside(h *hold) int32 {
	if c.last.seat != h.seat {
		return c.last.end
	}
	return c.runnerUp.end
}

// The two crowds of a lock and mode.
const (
	standing = iota // every hold that has not ended
	spoiled         // those of them that are stale
)

// change is a hold joining or leaving a crowd.
type change struct {
	at    int32
	crowd uint8
	joins bool
	hold  *hold
}

// changes lists how the crowds change, in order, or nothing if no hold is ever stale.
func changes(holds []hold) (list []change) {
	if !slices.ContainsFunc(holds, func(h hold) bool { return h.stale != never }) {
		return nil
	}
	list = make([]change, 0, 2*len(holds)+8)
	for i := range holds {
		h := &holds[i]
		list = append(list, change{h.begin, standing, true, h}, change{h.end, standing, false, h})
		if h.stale != never {
			list = append(list, change{h.stale, spoiled, true, h}, change{h.end, spoiled, false, h})
		}
	}
	slices.SortFunc(list, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	return list
}

// staleOverlaps counts the pairs in which a hold begins beside another that would
// have kept it out, and one of the two is stale. It also returns the longest.
func (t *tracker) staleOverlaps() (pairs int, longest time.Duration) {
	list := changes(t.holds)
	if list == nil {
		return 0, 0
	}
	crowds := make([][2][2]crowd, len(t.locks)) // by lock, mode and kind
	owns := make([][2][2]int32, len(t.seats))   // by seat, mode and kind
	for _, c := range list {
		h := c.hold
		lock, own := &crowds[h.lock], &owns[h.seat]
		if !c.joins {
			lock[h.mode][c.crowd].leave(&own[h.mode][c.crowd])
			continue
		}
		lock[h.mode][c.crowd].join(h, &own[h.mode][c.crowd])
		if c.crowd != standing || h.reentry {
			continue
		}
		kind := spoiled
		if h.stale == h.begin {
			kind = standing
		}
		for _, mode := range []Mode{Exclusive, Shared} {
			rivals := &lock[mode][kind]
			n := rivals.holds - own[mode][kind]
			if n == 0 || mode == h.mode && lock[mode][standing].processes <= h.limit {
				continue
			}
			pairs += int(n)
			end := min(h.end, rivals.lastBeside(h), int32(len(t.events)-1))
			longest = max(longest, t.events[end].Time-t.events[h.begin].Time)
		}
	}
	return pairs, longest
}
