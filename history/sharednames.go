package history

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/history/internal/vocabulary"
)

// sharedNames looks for two processes that log under one name, whose overlapping holds would look like one process's re-entry.
// evidence is a sign that this has happened. Without one, note describes the first re-entry that no session id shows to be genuine.
func (a *auditor) sharedNames() (evidence, note string) {
	if evidence := a.overlappingCalls(); evidence != "" {
		return evidence, ""
	}
	hosts := a.keysLike(vocabulary.IsHostKey)
	crossings := map[int32]nesting{} // by contender: a re-entry that spans two logs
	for i, outer := range a.walkHolds {
		e, contender := &a.events[i], a.links[i].contender
		if e.F == Release {
			// Logs that follow one another in time, as rotated ones do, never come back to the first.
			if n, ok := crossings[contender]; ok && a.log(i) == a.log(n.outer.begin) {
				return a.suspect(n.outer.begin, n.inner, "holds "+a.lockAt(i)+" in two of the joined logs at once"), ""
			}
			continue
		}
		n := nesting{outer, i}
		vouched, difference := a.compare(n, hosts)
		if difference != "" {
			return a.suspect(outer.begin, i, "re-enters "+difference), ""
		}
		if !vouched && note == "" {
			note = fmt.Sprintf("%s acquires %s while it holds it (%s), which passes as one process's re-entry; if two share that name, both held at once",
				who(e.Process), a.lockAt(i), a.lines(outer.begin, i))
		}
		if first, second := a.log(outer.begin), a.log(i); first != second && second == a.log(a.links[i].invoke) && first == a.log(a.links[outer.begin].invoke) {
			crossings[contender] = n
		}
	}
	return "", note
}

func (a *auditor) suspect(first, second int32, what string) string {
	return fmt.Sprintf(`%s %s (%s), so it may be two processes; "process" must be unique across hosts and threads`,
		who(a.events[first].Process), what, a.lines(first, second))
}

func (a *auditor) lockAt(event int32) string {
	return lockName(a.contenders[a.links[event].contender].name)
}

// overlappingCalls finds two calls of one contender and mode that are open at once, which one thread cannot do.
func (a *auditor) overlappingCalls() string {
	// Both count events from 1, so that zero is none.
	open, crashed := make([][2]int32, len(a.contenders)), make([]int32, len(a.callers))
	for i := range int32(len(a.events)) {
		switch e, l := &a.events[i], a.links[i]; {
		case e.F == Crash && e.happened():
			crashed[a.contenders[l.contender].caller] = i + 1
		case !e.F.IsCall() || !e.Judged():
		case e.Type == Invoke:
			if earlier := open[l.contender][e.Mode]; earlier > crashed[a.contenders[l.contender].caller] {
				return a.suspect(earlier-1, i, "has two calls on "+a.lockAt(i)+" open at once")
			}
			open[l.contender][e.Mode] = i + 1
		case l.invoke != none:
			open[l.contender][a.events[l.invoke].Mode] = 0
		}
	}
	return ""
}

// nesting is an acquire's OK, and the valid hold that its process already has on that lock.
type nesting struct {
	outer *hold
	inner int32
}

// walkHolds yields the inner event and outer hold of each nesting, and the invoke of each release with nil.
func (a *auditor) walkHolds(yield func(int32, *hold) bool) {
	tops, next := make([][2]*hold, len(a.contenders)), 0
	for i := range int32(len(a.events)) {
		e, l := &a.events[i], a.links[i]
		if e.F == Release && e.Type == Invoke && !yield(i, nil) {
			return
		} else if e.F != Acquire || e.Type != OK {
			continue
		}
		var outer *hold
		mode := a.events[l.invoke].Mode
		for _, m := range [...]Mode{mode.other(), mode} {
			top := &tops[l.contender][m]
			for *top != nil && (*top).end < i {
				*top = (*top).under
			}
			if *top != nil && (*top).validAt(i) {
				outer = *top
			}
		}
		if next < len(a.holds) && a.holds[next].begin == i {
			tops[l.contender][mode], next = &a.holds[next], next+1
		}
		if outer != nil && !yield(i, outer) {
			return
		}
	}
}

// compare reports whether a common session shows that a re-entry is one process's own. Otherwise it may return a difference between
// the two acquires that one process would not show.
func (a *auditor) compare(n nesting, hostKeys []string) (vouched bool, difference string) {
	for _, key := range hostKeys {
		if x, y := a.callMember(n.outer.begin, key), a.callMember(n.inner, key); x != y && x != "" && y != "" {
			return false, fmt.Sprintf("with another %q", key)
		}
	}
	first, second := &a.events[n.outer.begin], &a.events[n.inner]
	mode := a.events[a.links[n.inner].invoke].Mode
	downgrade := n.outer.mode == Exclusive && mode == Shared
	// Each permit of a semaphore, and each side of a read-write lock, may have a token of its own.
	twoTokens := first.HasToken && second.HasToken && first.Token != second.Token && n.outer.limit == 1 && mode == Exclusive
	switch sessions := first.Session != "" && second.Session != ""; {
	case sessions && first.Session == second.Session && !twoTokens:
		return true, ""
	// A run can save a downgrade from a hold whose session had ended, with no expire for it.
	case sessions && first.Session != second.Session && !downgrade && a.neitherExpires(n):
		return false, "on another session, and neither expires"
	case !sessions && twoTokens:
		return false, "with another token"
	default:
		return false, ""
	}
}

// neitherExpires reports whether both sessions stay alive. If one ends, a single client may have given it up before the ensemble
// did.
func (a *auditor) neitherExpires(n nesting) bool {
	return !a.sessions[a.events[n.outer.begin].Session].expired && !a.sessions[a.events[n.inner].Session].expired &&
		n.outer.stale == never && (n.outer.end == never || a.events[n.outer.end].F == Release)
}

// log numbers the joined log that an event is in.
func (a *auditor) log(event int32) int {
	n, _ := slices.BinarySearch(a.Joins, a.events[event].Line+1)
	return n
}
