package history_test

import (
	"slices"
	"time"

	. "github.com/zksim/zksim/history"
)

// naive is Check's twin. It shares no code with it, keeps one flat list of holds
// and compares them pair by pair. It needs every event to name its lock and mode,
// and a process to have one operation open on a lock at a time.
type naive struct {
	events   []Event
	standing []*naiveHold
	waiting  []int // open invokes
	expired  []string
	fenced   []*naiveHold
	overlaps [][2]*naiveHold

	holds              int
	admitted           int // holds that began valid, up to the first conflict
	contended          bool
	exclusion, fencing []int
}

type naiveHold struct {
	Event
	begin, end, depth int
	stale             bool
}

func judgeNaively(events []Event) *naive {
	n := &naive{events: events}
	for i, e := range events {
		switch {
		case e.Type == Invoke:
			n.invoke(i, e)
		case e.F == Acquire || e.F == Release:
			k := slices.IndexFunc(n.waiting, func(w int) bool { return sameSeat(events[w], e) })
			e.Permits = events[n.waiting[k]].Permits
			n.waiting = slices.Delete(n.waiting, k, k+1)
			if e.F == Acquire && e.Type == OK {
				n.acquire(i, e)
			}
		case e.F == Expire:
			n.expired = append(n.expired, e.Session)
			for _, h := range n.standing {
				h.stale = h.stale || e.Session != "" && h.Session == e.Session ||
					h.Process == e.Process && (e.Session == "" || h.Session == "")
			}
		case e.F == Crash:
			n.waiting = slices.DeleteFunc(n.waiting, func(w int) bool { return events[w].Process == e.Process })
			fallthrough
		default:
			n.end(i, func(h *naiveHold) bool { return h.Process == e.Process && (e.Lock == "" || e.Lock == h.Lock) })
		}
	}
	return n
}

func sameSeat(a, b Event) bool { return a.Process == b.Process && a.Lock == b.Lock }

func isRival(a, b Event) bool { return a.Process != b.Process && a.Lock == b.Lock }

func (n *naive) end(i int, ends func(*naiveHold) bool) {
	for _, h := range n.standing {
		if ends(h) {
			h.end = i
		}
	}
	n.standing = slices.DeleteFunc(n.standing, ends)
}

func (n *naive) own(e Event) (holds []*naiveHold) {
	for _, h := range n.standing {
		if sameSeat(h.Event, e) && h.Mode == e.Mode {
			holds = append(holds, h)
		}
	}
	return holds
}

func (n *naive) invoke(i int, e Event) {
	n.waiting = append(n.waiting, i)
	if e.F == Acquire {
		n.contended = n.contended ||
			slices.ContainsFunc(n.standing, func(h *naiveHold) bool { return isRival(h.Event, e) }) ||
			slices.ContainsFunc(n.waiting, func(w int) bool { return n.events[w].F == Acquire && isRival(n.events[w], e) })
		return
	}
	for _, later := range n.events[i+1:] {
		if later.Process == e.Process && (later.F == Crash || later.F == Release && later.Lock == e.Lock) {
			if later.Type == Failed {
				return
			}
			break
		}
	}
	if own := n.own(e); len(own) > 0 {
		own[len(own)-1].depth--
		n.end(i, func(h *naiveHold) bool { return h.depth == 0 })
	}
}

func (n *naive) acquire(i int, e Event) {
	own := n.own(e)
	if len(own) > 0 {
		if top := own[len(own)-1]; e.Session == "" && !top.stale || e.Session != "" && e.Session == top.Session {
			top.depth++
			return
		}
	}
	h := &naiveHold{Event: e, begin: i, end: len(n.events) - 1, depth: 1}
	h.stale = e.Session != "" && slices.Contains(n.expired, e.Session)
	if !slices.ContainsFunc(own, func(o *naiveHold) bool { return !o.stale }) {
		n.begin(h)
	}
	n.standing = append(n.standing, h)
}

func (n *naive) begin(h *naiveHold) {
	n.holds++
	for _, other := range n.blockers(h, true) {
		if h.stale || other.stale {
			n.overlaps = append(n.overlaps, [2]*naiveHold{other, h})
		}
	}
	if h.stale {
		return
	}
	if n.exclusion == nil {
		n.admitted++
		if len(n.blockers(h, false)) > 0 {
			n.exclusion = []int{h.begin}
		}
	}
	if h.HasToken && h.Mode == Exclusive && h.Permits <= 1 {
		for _, before := range n.fenced {
			if n.fencing == nil && before.Lock == h.Lock && before.Token >= h.Token {
				n.fencing = []int{h.begin}
			}
		}
		n.fenced = append(n.fenced, h)
	}
}

// blockers lists the holds that should have kept h out.
func (n *naive) blockers(h *naiveHold, staleToo bool) (list []*naiveHold) {
	var peers []*naiveHold
	processes := map[string]bool{}
	for _, other := range n.standing {
		switch {
		case !isRival(other.Event, h.Event) || other.stale && !staleToo:
		case other.Mode != h.Mode:
			list = append(list, other)
		default:
			peers, processes[other.Process] = append(peers, other), true
		}
	}
	if (h.Mode == Exclusive || h.Permits > 1) && len(processes) >= max(h.Permits, 1) {
		list = append(list, peers...)
	}
	return list
}

func (n *naive) longestOverlap() (longest time.Duration) {
	for _, pair := range n.overlaps {
		longest = max(longest, n.events[min(pair[0].end, pair[1].end)].Time-pair[1].Time)
	}
	return longest
}
