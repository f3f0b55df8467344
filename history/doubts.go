package history

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"
)

// Survey is what an audit saw, for a reader to hold against what the logger should have written.
type Survey struct {
	// Processes and Locks count those of the acquires, and CommonLocks the locks of more than one process.
	Processes, Locks, CommonLocks int
	Reentries                     int
	// Tokens counts the holds that have one.
	Tokens int
	// Ignored counts the events that are not judged, by their f.
	Ignored map[Func]int
	// Doubts are signs of a mistake in the logger.
	Doubts []Doubt
}

// Doubt is a reason to distrust a verdict. It never turns a failure into anything else.
type Doubt struct {
	// Property is the one in doubt, or empty for all.
	Property Property
	Text     string
	// BarsPass is set if the history holds evidence that a pass would be false.
	BarsPass bool
}

// Concerns reports whether the doubt bears on a verdict about p.
func (d Doubt) Concerns(p Property) bool { return d.Property == "" || p.Covers(d.Property) }

// These match a name as [bare] leaves it.
var (
	acquireVerb = regexp.MustCompile(`^(try|re)?((r|w|read|write|get|take|obtain)?lock(ed|acquired?)?|acquired?(read|write)?(lock)?)` + verbEnding)
	releaseVerb = regexp.MustCompile(`^(try)?((r|w|read|write)?unlock(ed)?|lockreleased?|released?(read|write)?(lock)?)` + verbEnding)
	timeKey     = regexp.MustCompile(`^((event|log|wall|unix|epoch|nano|date|asc)?time(stamp)?|ts|date|created(at)?)(unix|epoch)?(utc|iso|[num]?s|sec(ond)?s?|(nano|micro|milli)s?)?$`)
	tokenKey    = regexp.MustCompile(`^(fence|fencing|(fence|fencing|lock)token)$`)
	hostKey     = regexp.MustCompile(`^(host|hostname|pod|pid)$`)
)

const verbEnding = `(read|write|shared|exclusive|interruptibly|context|async|(with)?timeout)?$`

// lockNode matches the end of a path that the common recipes give to one contender's node.
var lockNode = regexp.MustCompile(`/[^/]*(lock-|lease-|seq-|__r?lock__|__read__|__writ__)\d{10}$`)

var punctuation = strings.NewReplacer("_", "", "-", "", ".", "", " ", "", "@", "", "!", "")

// bare drops a name's letter case and punctuation.
func bare(name string) string { return punctuation.Replace(strings.ToLower(name)) }

// callMeant returns the call that a foreign verb plainly stands for, or "".
func callMeant(verb string) Func {
	switch verb = bare(verb); {
	case acquireVerb.MatchString(verb):
		return Acquire
	case releaseVerb.MatchString(verb):
		return Release
	}
	return ""
}

// layout is what only the reader of a file knows about it.
type layout struct {
	extraKeys []string
	// joins are the lines at which time steps back, as it does where one log follows another.
	joins []int
}

type auditor struct {
	*tracker
	layout
	Survey
	decoder jsontext.Decoder
	extra   strings.Reader
}

// Audit is [Outline.Check] for a history whose logger may be at fault. It adds a [Survey],
// whose doubts can make a pass inconclusive. It sees most in an outline from [ReadOutline].
func (o *Outline) Audit() Judgement {
	j, a := o.Check(), &auditor{tracker: &o.t, layout: o.layout}
	a.count(j.Holds)
	a.doubt("", true, a.namesakes())
	a.doubt("", true, a.aliases(a.countUsers()))
	a.doubt(Fencing, true, a.strayTokens())
	timed := slices.ContainsFunc(a.events, func(e Event) bool { return e.Time != 0 && isJudged(&e) })
	if !timed && a.Processes > 1 {
		a.doubt("", true, a.strayTimes())
	}
	for _, v := range j.Violations {
		if len(v.Events) > 1 && timed {
			a.doubt(v.Property, false, a.tiedFailure(&v))
		}
		if v.Property == Exclusion {
			a.doubt(Exclusion, false, a.lateExpiry(&v))
		}
	}
	if timed && !slices.ContainsFunc(j.Violations, func(v Violation) bool { return v.Property == Exclusion }) {
		a.doubt("", false, a.tiedHandover())
	}
	survey := a.Survey // so that the judgement does not keep the auditor
	j.Survey = &survey
	return j
}

func (a *auditor) doubt(p Property, barsPass bool, text string) {
	if text != "" {
		a.Doubts = append(a.Doubts, Doubt{p, text, barsPass})
	}
}

func (a *auditor) count(holds int) {
	a.Ignored, a.Reentries = map[Func]int{}, -holds
	for i := range a.events {
		if e := &a.events[i]; !isJudged(e) {
			a.Ignored[e.F]++
		} else if e.F == Acquire && e.Type == OK {
			a.Reentries++
		}
	}
	for i := range a.holds {
		if h := &a.holds[i]; !h.reentry && a.events[h.begin].HasToken {
			a.Tokens++
		}
	}
}

// usage is who acquires a lock.
type usage struct {
	first  *seat
	common bool
}

// countUsers returns the usage of each lock.
func (a *auditor) countUsers() []usage {
	locks, counted := make([]usage, len(a.locks)), make([]bool, len(a.callers))
	for i := range a.seats {
		s := &a.seats[i]
		if !s.acquires {
			continue
		}
		if !counted[s.caller] {
			counted[s.caller], a.Processes = true, a.Processes+1
		}
		if u := &locks[s.lock]; u.first == nil {
			u.first, a.Locks = s, a.Locks+1
		} else if !u.common {
			u.common, a.CommonLocks = true, a.CommonLocks+1
		}
	}
	return locks
}

// aliases finds one lock that different processes know by different names.
func (a *auditor) aliases(locks []usage) string {
	seen, nameless := make(map[string]usage, a.Locks), false
	if id, ok := a.lockIDs[""]; ok {
		nameless = locks[id].first != nil && a.Locks == 2
	}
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
		switch old, ok := seen[name]; {
		case !ok:
			seen[name] = u
		case !old.common && !u.common && old.first.caller == u.first.caller:
		case nameless:
			return fmt.Sprintf(`some acquires have no "lock" and the rest have %q, which makes two locks; name it on all or none`, old.first.name+u.first.name)
		default:
			return fmt.Sprintf(`%q and %q are judged as two locks, and look like one; "lock" is the lock's own path, spelt one way`, old.first.name, u.first.name)
		}
	}
	return ""
}

// namesakes finds a process that is really two, whose overlapping holds would pass for re-entry.
func (a *auditor) namesakes() string {
	say := func(first, second int32, what string) string {
		return fmt.Sprintf(`%s %s (%s), so it may be two processes; "process" must be unique across hosts and threads`,
			who(a.events[first].Process), what, a.lines(first, second))
	}
	for i := range a.events {
		if e, l := &a.events[i], a.links[i]; e.F == Acquire && e.Type == Invoke && l.doubled {
			return say(l.below, int32(i), "has two acquires of "+lockName(e.Lock)+" open at once")
		}
	}
	if a.Reentries == 0 {
		return ""
	}
	hosts, next := a.keysLike(hostKey), 0
	tops := make([][2]*hold, len(a.seats))
	crossings := map[int32][2]int32{} // by seat: a hold's beginning, and a re-entry of it from another log
	for i := range int32(len(a.events)) {
		e, l := &a.events[i], a.links[i]
		if e.F == Release && e.Type == Invoke {
			// Logs that follow one another in time, as rotated ones do, never come back to the first.
			if c, ok := crossings[l.seat]; ok && a.log(i) == a.log(c[0]) {
				return say(c[0], c[1], "holds "+lockName(a.seats[l.seat].name)+" in two of the joined logs at once")
			}
		}
		if e.F != Acquire || e.Type != OK {
			continue
		}
		top := &tops[l.seat][a.events[l.invoke].Mode]
		for *top != nil && (*top).end < i {
			*top = (*top).under
		}
		outer := *top
		if next < len(a.holds) && a.holds[next].begin == i {
			*top, next = &a.holds[next], next+1
		}
		if outer == nil || !outer.validAt(i) {
			continue
		}
		if a.onTwoSessions(outer, e) {
			return say(outer.begin, i, "re-enters on another session, and neither expires")
		}
		for _, key := range hosts {
			if x, y := a.member(outer.begin, key), a.member(i, key); x != y && x != "" && y != "" {
				return say(outer.begin, i, fmt.Sprintf("re-enters with another %q", key))
			}
		}
		if first, second := a.log(outer.begin), a.log(i); first != second && second == a.log(l.invoke) && first == a.log(a.links[outer.begin].invoke) {
			crossings[l.seat] = [2]int32{outer.begin, i}
		}
	}
	return ""
}

// onTwoSessions allows for a client that gives a session up before the ensemble does.
func (a *auditor) onTwoSessions(outer *hold, reentry *Event) bool {
	first, second := a.events[outer.begin].Session, reentry.Session
	return first != second && first != "" && second != "" && !a.sessions[first].expired && !a.sessions[second].expired &&
		outer.stale == never && (outer.end == never || a.events[outer.end].F == Release)
}

// strayTokens judges fencing again, with the tokens that are on an invoke or under another key.
func (a *auditor) strayTokens() string {
	keys := a.keysLike(tokenKey)
	v, _ := a.fencingBy(func(ok int32) (int64, bool) {
		if e := &a.events[ok]; e.HasToken {
			return e.Token, true
		}
		invoke := a.links[ok].invoke
		for _, key := range keys {
			if token, found := wholeNumber([]byte(cmp.Or(a.member(ok, key), a.member(invoke, key)))); found {
				return token, true
			}
		}
		return a.events[invoke].Token, a.events[invoke].HasToken
	})
	if v == nil || a.events[v.Events[0]].HasToken && a.events[v.Events[1]].HasToken {
		return ""
	}
	return fmt.Sprintf(`%s (%s), but a token is judged only as "token" on an acquire's ok; put it there`,
		v.Summary, a.lines(int32(v.Events[0]), int32(v.Events[1])))
}

// strayTimes finds a time under another key that contradicts the order of the lines.
func (a *auditor) strayTimes() string {
	for _, key := range a.keysLike(timeKey) {
		before, latest := int32(none), 0.0
		for i := range int32(len(a.events)) {
			if e := &a.events[i]; !isJudged(e) || e.F.isCall() && (e.F == Acquire) == (e.Type == Invoke) {
				continue // it neither starts nor ends a hold
			}
			now, ok := moment(a.member(i, key))
			if ok && before != none && now < latest {
				return fmt.Sprintf(`%q goes backwards (%s), but only "time" orders events; write it as "time", in whole nanoseconds`, key, a.lines(before, i))
			} else if ok {
				before, latest = i, now
			}
		}
	}
	return ""
}

// moment turns a number or a date into something that rises with it.
func moment(text string) (float64, bool) {
	if x, err := strconv.ParseFloat(text, 64); err == nil {
		return x, true
	}
	for _, format := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.TimeOnly} {
		if t, err := time.Parse(format, strings.Replace(text, " ", "T", 1)); err == nil {
			return float64(t.UnixMicro()), true
		}
	}
	return 0, false
}

// tiedHandover finds two holds that only the order of the lines keeps apart.
func (a *auditor) tiedHandover() string {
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
			if old != nil && old.seat != h.seat && !old.validAt(h.begin) && (mode != h.mode || h.limit != never) {
				return a.tie(min(old.stale, old.end), h.begin)
			}
		}
		if end := min(h.stale, h.end); int(end) < len(a.events)-1 && a.events[end].Time == a.events[end+1].Time {
			key := instant{a.events[end].Time, h.lock, h.mode}
			ended[key] = cmp.Or(ended[key], h)
		}
	}
	return ""
}

// tiedFailure finds a hold that only the order of the lines keeps in the way of the last, or before it.
func (a *auditor) tiedFailure(v *Violation) string {
	for _, h := range a.rivals(v) {
		edge := min(h.stale, h.end)
		if v.Property == Fencing {
			edge = h.begin
		}
		if edge != never && a.events[edge].Time == v.Time {
			return a.tie(edge, int32(v.last()))
		}
	}
	return ""
}

func (a *auditor) tie(i, j int32) string {
	return a.lines(i, j) + ` have the same "time", so the verdict rests on line order; if they come from different logs, use a finer clock`
}

// lateExpiry finds the end of an earlier holder's session, after the overlap has begun.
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
			return fmt.Sprintf(`the earlier holder's session expires %s, so this may be a stale overlap whose expiry was logged late; log "lost" at a disconnect`,
				a.after(int32(v.last()), i))
		}
	}
	return ""
}

// rivals are the holds of a violation, but for the one that made it certain.
func (a *auditor) rivals(v *Violation) (holds []*hold) {
	for _, begin := range v.Events[:len(v.Events)-1] {
		i, _ := slices.BinarySearchFunc(a.holds, begin, func(h hold, begin int) int { return int(h.begin) - begin })
		holds = append(holds, &a.holds[i])
	}
	return holds
}

// log numbers the joined log that an event is in.
func (a *auditor) log(event int32) int {
	n, _ := slices.BinarySearch(a.joins, a.events[event].Line+1)
	return n
}

func (a *auditor) keysLike(pattern *regexp.Regexp) []string {
	return slices.DeleteFunc(slices.Clone(a.extraKeys), func(key string) bool { return !pattern.MatchString(bare(key)) })
}

// member returns the value of one of an event's extra keys, without its quotes, or "".
func (a *auditor) member(event int32, key string) string {
	extra := a.events[event].Extra
	if !strings.Contains(extra, key) {
		return ""
	}
	a.extra.Reset(extra)
	a.decoder.Reset(&a.extra, jsontext.AllowDuplicateNames(true))
	for _, err := a.decoder.ReadToken(); err == nil && a.decoder.PeekKind() == '"'; err = a.decoder.SkipValue() {
		if name, _ := a.decoder.ReadValue(); string(name[1:len(name)-1]) == key { // it has been parsed already
			value, _ := a.decoder.ReadValue()
			return strings.Trim(string(value), `"`)
		}
	}
	return ""
}
