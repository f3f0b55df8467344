package history

import (
	"cmp"
	"slices"
	"time"
)

// holdSet summarizes the holds of one lock in one mode, so that overlaps can be counted without visiting each pair.
type holdSet struct {
	holds, processes int32
	// The two holds, of different processes, that end last. They may have ended.
	last, runnerUp *hold
}

// join adds h. own counts the holds that its process has in the set.
func (c *holdSet) join(h *hold, own *int32) {
	c.holds++
	*own++
	if *own == 1 {
		c.processes++
	}
	switch {
	case c.last == nil || h.end > c.last.end:
		if c.last != nil && c.last.contender != h.contender {
			c.runnerUp = c.last
		}
		c.last = h
	case h.contender != c.last.contender && (c.runnerUp == nil || h.end > c.runnerUp.end):
		c.runnerUp = h
	}
}

func (c *holdSet) leave(own *int32) {
	c.holds--
	*own--
	if *own == 0 {
		c.processes--
	}
}

// lastBeside returns when the last hold of another process than h's ends.
func (c *holdSet) lastBeside(h *hold) int32 {
	if c.last.contender != h.contender {
		return c.last.end
	}
	return c.runnerUp.end
}

// Each lock and mode has two sets of holds.
const (
	standing  = iota // every hold that has not ended
	staleOnly        // those of them that are stale
)

// change is a hold joining or leaving a set.
type change struct {
	at      int32
	holdSet uint8
	joins   bool
	hold    *hold
}

// changes lists in order how the sets change. It returns nil if no hold is ever stale.
func changes(holds []hold) (list []change) {
	if !slices.ContainsFunc(holds, func(h hold) bool { return h.stale != never }) {
		return nil
	}
	list = make([]change, 0, 2*len(holds)+8)
	for i := range holds {
		h := &holds[i]
		list = append(list, change{h.begin, standing, true, h}, change{h.end, standing, false, h})
		if h.stale != never {
			list = append(list, change{h.stale, staleOnly, true, h}, change{h.end, staleOnly, false, h})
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
	holdSets := make([][2][2]holdSet, len(t.locks)) // by lock, mode and kind
	owns := make([][2][2]int32, len(t.contenders))  // by contender, mode and kind
	for _, c := range list {
		h := c.hold
		lock, own := &holdSets[h.lock], &owns[h.contender]
		if !c.joins {
			lock[h.mode][c.holdSet].leave(&own[h.mode][c.holdSet])
			continue
		}
		lock[h.mode][c.holdSet].join(h, &own[h.mode][c.holdSet])
		if c.holdSet != standing || h.reentry {
			continue
		}
		kind := staleOnly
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
