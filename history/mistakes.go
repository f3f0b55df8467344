package history

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Each method here looks for one mistake in a logger, and describes its first sign or returns "".

var (
	tokenKey    = regexp.MustCompile(`(?i)fenc|lock.?token`)
	hostMember  = regexp.MustCompile(`(?i)"(host|hostname|pod|pid)":[^,}]*`)
	falseMember = regexp.MustCompile(`"[^"]{1,40}":(?i:false|"false")`)
	// lockNode matches the end of a path that the common recipes give to one contender's node.
	lockNode = regexp.MustCompile(`/[^/]*(lock-|lease-|seq-|__r?lock__|__read__|__writ__)\d{10}$`)
)

// separateLogs finds a point that no process's calls span, and at which no common clock shows that one side came before the other.
// That is how logs look whose times are missing, or are in different units or zones.
func (a *auditor) separateLogs(timed bool) string {
	const longestPause = 10 * time.Minute
	lastCall := make([]int32, len(a.callers))
	for i, l := range a.links {
		if a.events[i].F.IsCall() {
			lastCall[a.contenders[l.contender].caller] = int32(i)
		}
	}
	reach := int32(none) // the last call of any process met so far
	for i, l := range a.links {
		if e := &a.events[i]; e.F.IsCall() {
			if reach != none && reach < int32(i) && (!timed || e.Time-a.events[reach].Time > longestPause) {
				return fmt.Sprintf(`no process spans %s, so this may be two logs that ran side by side; give all events a "time" from one clock, in one unit`,
					a.lines(reach, int32(i)))
			}
			reach = max(reach, lastCall[a.contenders[l.contender].caller])
		}
	}
	return ""
}

// sharedName looks for two processes that log under one name, whose overlapping holds would look like one process's re-entry.
// It is likely if the log shows something that one process would not do.
func (a *auditor) sharedName() (sign string, likely bool) {
	const advice = `so it may be two processes; "process" must be unique across hosts and threads`
	if c := a.concurrent; c != nil {
		return fmt.Sprintf("%s has two calls open at once (%s), %s", who(a.events[c[0]].Process), a.lines(c[0], c[1]), advice), true
	}
	if len(a.reentries) == 0 {
		return "", false
	}
	// One thread writes its lines in the order of their times.
	line, unordered := make([]int, len(a.contenders)), make([]bool, len(a.contenders))
	for i, l := range a.links {
		if e := &a.events[i]; e.F.IsCall() {
			unordered[l.contender], line[l.contender] = unordered[l.contender] || e.Line < line[l.contender], e.Line
		}
	}
	for _, r := range a.reentries {
		first, second := &a.events[r.outer.begin], &a.events[r.inner]
		vouched := first.Session != "" && first.Session == second.Session
		if difference := a.difference(r, unordered[r.outer.contender] && !vouched); difference != "" {
			return fmt.Sprintf("%s re-enters %s (%s), %s", who(first.Process), difference, a.lines(r.outer.begin, r.inner), advice), true
		} else if sign == "" && (!vouched || a.hasTwoTokens(r)) {
			sign = fmt.Sprintf("%s acquires a lock that it holds (%s), which passes as one process's re-entry; if two share that name, both held at once",
				who(first.Process), a.lines(r.outer.begin, r.inner))
		}
	}
	return sign, false
}

// difference describes how the two acquires of a re-entry differ, as those of one process would not.
func (a *auditor) difference(r reentry, fromTwoLogs bool) string {
	first, second := &a.events[r.outer.begin], &a.events[r.inner]
	firstCall, secondCall := &a.events[a.links[r.outer.begin].invoke], &a.events[a.links[r.inner].invoke]
	x, y := first.Extra+firstCall.Extra, second.Extra+secondCall.Extra
	// One client may give a session up before the ensemble does, and may downgrade from a hold on such a session.
	givenUp := r.outer.mode == Exclusive && secondCall.Mode == Shared || r.outer.stale != never ||
		a.sessions[first.Session].expired || a.sessions[second.Session].expired || r.outer.end != never && a.events[r.outer.end].F != Release
	switch sessions := first.Session != "" && second.Session != ""; {
	case x != y && !slices.Equal(hostMember.FindAllString(x, -1), hostMember.FindAllString(y, -1)):
		return "with another host or pid"
	case sessions && first.Session != second.Session && !givenUp:
		return "on another session, and neither expires"
	case !sessions && a.hasTwoTokens(r):
		return "with another token"
	case fromTwoLogs:
		return "a lock, and its lines come from several logs"
	}
	return ""
}

// hasTwoTokens reports whether the acquires differ in a token that they should share. Each permit of a semaphore, and each side of a
// read-write lock, may have its own.
func (a *auditor) hasTwoTokens(r reentry) bool {
	first, second := &a.events[r.outer.begin], &a.events[r.inner]
	return first.HasToken && second.HasToken && first.Token != second.Token && r.outer.limit == 1 && a.events[a.links[r.inner].invoke].Mode == Exclusive
}

// aliases looks for one lock that different processes log under different names.
func (a *auditor) aliases(locks []usage) string {
	seen := make(map[string]usage, a.Locks)
	id, nameless := a.lockIDs[""]
	nameless = nameless && locks[id].first != nil && a.Locks == 2
	for _, u := range locks {
		if u.first == nil {
			continue
		}
		name := strings.TrimRight(strings.ToLower(u.first.name), "/")
		if nameless {
			name = ""
		} else if !u.common {
			name = lockNode.ReplaceAllLiteralString(name, "")
		}
		if old, ok := seen[name]; !ok {
			seen[name] = u
		} else if old.common || u.common || old.first.caller != u.first.caller {
			return fmt.Sprintf(`%q and %q are judged as two locks, and look like one; "lock" is the lock's own path, spelt one way`, old.first.name, u.first.name)
		}
	}
	return ""
}

// unreadToken finds a token that fencing would pass over.
func (a *auditor) unreadToken() string {
	named := slices.ContainsFunc(a.extraKeys, tokenKey.MatchString)
	for i := range a.holds {
		ok := a.holds[i].begin
		e, call := &a.events[ok], &a.events[a.links[ok].invoke]
		if !e.HasToken && (call.HasToken || named && tokenKey.MatchString(e.Extra+call.Extra)) {
			return fmt.Sprintf(`the acquire at %s seems to have a token, which is judged only as "token" on the ok`, a.Locate(int(ok)))
		}
	}
	return ""
}

// doubtfulSuccess finds an acquire in the violation that is logged as "ok" but has an error or a false value.
func (a *auditor) doubtfulSuccess(v *Violation) string {
	for _, i := range v.Events {
		sign := falseMember.FindString(a.events[i].Extra)
		if a.events[i].Error != "" {
			sign = `an "error"`
		}
		if sign != "" && a.events[i].F == Acquire {
			return fmt.Sprintf(`%s is an acquire's ok with %s; log one that did not get the lock as "fail"`, a.Locate(i), sign)
		}
	}
	return ""
}
