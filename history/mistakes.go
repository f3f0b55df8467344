package history

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/history/internal/extra"
)

// Each method here looks for one mistake in a logger, and describes its first sign or returns "".

var (
	tokenKey    = regexp.MustCompile(`(?i)fenc|token|^value$`)
	hostMember  = regexp.MustCompile(`(?i)"(host|hostname|pod|pid|thread_?(name|id)?)":[^,}]*`)
	falseMember = regexp.MustCompile(`"[^"]{1,40}":(?i:false|"false")`)
)

// separateLogs finds a point that no process's calls span, and at which no common clock shows that one side came before the other.
// That is how logs look whose times are missing, or are in different units or zones.
func (a *auditor) separateLogs(timed bool) string {
	const longestPause = 10 * time.Minute
	if timed && a.source.Zoned {
		return ""
	}
	apart := func(before, after time.Duration) bool {
		return !timed || after-before > longestPause || before > 0 && after/100 > before
	}
	lastCall := make([]int32, len(a.callers))
	for i, l := range a.links {
		if a.events[i].F.IsCall() {
			lastCall[a.contenders[l.contender].caller] = int32(i)
		}
	}
	reach := int32(none) // the last call of any process met so far
	for i, l := range a.links {
		if e := &a.events[i]; e.F.IsCall() {
			if reach != none && reach < int32(i) && apart(a.events[reach].Time, e.Time) {
				return fmt.Sprintf(`no process spans %s, so this may be two logs that ran side by side; give every event a "time" with its date and zone`,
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
	previous, unordered := make([]*Event, len(a.contenders)), make([]bool, len(a.contenders))
	for i, l := range a.links {
		if e := &a.events[i]; e.F.IsCall() {
			if p := previous[l.contender]; p != nil && cmp.Or(int(e.File-p.File), e.Line-p.Line) < 0 {
				unordered[l.contender] = true
			}
			previous[l.contender] = e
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
		return "with another host, pid or thread"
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
	nameless, hasNameless := a.lockIDs[""]
	for _, u := range locks {
		if u.first == nil {
			continue
		}
		name := strings.TrimRight(strings.ToLower(u.first.name), "/")
		if !u.common {
			name = extra.LockOf(name)
		}
		if hasNameless && name != "" && locks[nameless].first != nil && u.differsInUsers(locks[nameless]) {
			return fmt.Sprintf(`some acquires have no "lock" and others have %q, which may be the same one; name it on all or none`, u.first.name)
		}
		if old, ok := seen[name]; !ok {
			seen[name] = u
		} else if u.differsInUsers(old) {
			return fmt.Sprintf(`%q and %q are judged as two locks, and look like one; "lock" is the lock's own path, spelt one way`, old.first.name, u.first.name)
		}
	}
	return ""
}

// unreadTokens judges fencing again, with what may be tokens: one on an invoke, or a number that an acquire returns under a likely key.
func (a *auditor) unreadTokens() string {
	keys := slices.DeleteFunc(slices.Clone(a.source.ExtraKeys), func(key string) bool { return !tokenKey.MatchString(key) })
	if a.Tokens == len(a.holds) {
		return ""
	}
	var first int64
	varies := false // a constant, such as 1 for success, is no token
	tokenAt := func(ok int32) (int64, bool) {
		e, call := &a.events[ok], &a.events[a.links[ok].invoke]
		if e.HasToken {
			return e.Token, true
		} else if call.HasToken {
			varies = true
			return call.Token, true
		}
		for _, key := range keys {
			text, argument := extra.Value(e.Extra, key), extra.Value(call.Extra, key)
			if key != "value" {
				text = cmp.Or(text, argument)
			} else if text == argument {
				continue
			}
			if isInteger(text) && text != "0" {
				n, _ := strconv.ParseInt(text, 10, 64)
				first = cmp.Or(first, n)
				varies = varies || n != first || key != "value"
				return n, true
			}
		}
		return 0, false
	}
	v, _ := a.fencingBy(tokenAt)
	if v == nil || a.events[v.Events[0]].HasToken && a.events[v.Events[1]].HasToken {
		return ""
	}
	for i := 0; i < len(a.holds) && !varies; i++ {
		tokenAt(a.holds[i].begin)
	}
	if !varies {
		return ""
	}
	return fmt.Sprintf(`%s (%s), if those numbers are tokens; a token is judged only as "token" on an acquire's ok`,
		v.Summary, a.lines(int32(v.Events[0]), int32(v.Events[1])))
}

// emptyFile finds a file with no lock event, whose process may be missing from the history.
func (a *auditor) emptyFile() string {
	if len(a.source.Files) < 2 {
		return ""
	}
	used := make([]bool, len(a.source.Files))
	for i := range a.events {
		used[a.events[i].File] = used[a.events[i].File] || a.events[i].Judged() || a.events[i].Process == Nemesis
	}
	if i := slices.Index(used, false); i >= 0 {
		return a.source.Files[i] + " has no lock event; leave it out if its program took no lock"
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
