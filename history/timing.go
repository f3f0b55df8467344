package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// tiedHandover finds a hold that begins at the very time when another ends, so that only the order of the lines keeps them from
// overlapping. It prefers a tie between logs, whose lines have no order.
func (a *auditor) tiedHandover() (tie string, betweenLogs bool) {
	type instant struct {
		time time.Duration
		lock int32
		mode Mode
	}
	ended := map[instant]*hold{}
	for i := range a.holds {
		h := &a.holds[i]
		if !h.admitted() {
			continue
		}
		for _, mode := range []Mode{Exclusive, Shared} {
			old := ended[instant{a.events[h.begin].Time, h.lock, mode}]
			if old != nil && old.contender != h.contender && !old.validAt(h.begin) && (mode != h.mode || h.limit != never) {
				end := min(old.stale, old.end)
				if betweenLogs = a.isTieBetweenLogs(end, h.begin); betweenLogs || tie == "" {
					tie = a.tie(end, h.begin)
				}
				if betweenLogs || len(a.source.Ties) == 0 {
					return tie, betweenLogs
				}
			}
		}
		if end := min(h.stale, h.end); int(end) < len(a.events)-1 && a.events[end].Time == a.events[end+1].Time {
			key := instant{a.events[end].Time, h.lock, h.mode}
			ended[key] = cmp.Or(ended[key], h)
		}
	}
	return tie, false
}

// tiedFailure finds two events of a violation that have the same time, so that the violation rests on the order of the lines.
func (a *auditor) tiedFailure(v *Violation) (tie string, betweenLogs bool) {
	for _, h := range a.rivals(v) {
		edge := min(h.stale, h.end)
		if v.Property == Fencing {
			edge = h.begin
		}
		if edge != never && a.events[edge].Time == v.Time {
			return a.tie(edge, int32(v.last())), a.isTieBetweenLogs(edge, int32(v.last()))
		}
	}
	return "", false
}

func (a *auditor) isTieBetweenLogs(i, j int32) bool {
	return a.source.Ties[a.events[i].Time] && (len(a.source.Files) == 1 || a.events[i].File != a.events[j].File)
}

// separateClocks finds a violation between files that start far apart, by times that may be in different zones or count from
// different moments.
func (a *auditor) separateClocks(v *Violation) string {
	const halfZoneStep = 15 * time.Minute / 2
	if a.source.Zoned || len(a.source.Files) < 2 {
		return ""
	}
	start := func(file int32) time.Duration {
		return a.events[slices.IndexFunc(a.events, func(e Event) bool { return e.File == file && e.Judged() })].Time
	}
	first, last := v.Events[0], v.last()
	if (start(a.events[first].File) - start(a.events[last].File)).Abs() <= halfZoneStep {
		return ""
	}
	return fmt.Sprintf("%s (%s) if the files share a clock, but they start far apart; log dates with a zone", v.Summary, a.lines(int32(first), int32(last)))
}

func (a *auditor) tie(i, j int32) string {
	if a.isTieBetweenLogs(i, j) {
		return a.lines(i, j) + " have the same time, in logs that may not share an order, so the holds may or may not overlap; use a finer clock"
	}
	return a.lines(i, j) + ` have the same "time", so the verdict rests on line order; if they come from different logs, use a finer clock`
}

// lateExpiry finds an earlier holder's session expiring after the overlap has begun. The expiry may only have been logged late.
func (a *auditor) lateExpiry(v *Violation) string {
	sessions, holders := map[string]bool{}, map[string]*hold{}
	for _, h := range a.rivals(v) {
		e := &a.events[h.begin]
		sessions[e.Session], holders[e.Process] = true, h
	}
	for i := int32(v.last()); int(i) < len(a.events); i++ {
		e := &a.events[i]
		h := holders[e.Process]
		switch {
		case e.F == Acquire && e.Type == OK && h != nil && h.end < i:
			delete(holders, e.Process) // it may be on a new session by now
		case e.F != Expire || !e.happened():
		case e.Session != "" && sessions[e.Session], h != nil && (e.Session == "" || a.events[h.begin].Session == ""):
			return fmt.Sprintf(`the earlier holder's session expires %.6fs later, at %s, so this may be a stale overlap whose expiry was logged late; log "lost" at a disconnect`,
				(e.Time - v.Time).Seconds(), a.Locate(int(i)))
		}
	}
	return ""
}
