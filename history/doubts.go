package history

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Survey counts what a history contains, so that a user can see whether the logger wrote what it was meant to.
type Survey struct {
	// Processes and Locks count those of the acquires, and CommonLocks the locks of more than one process.
	Processes   int `json:"processes"`
	Reentries   int `json:"reentries"`
	Locks       int `json:"locks"`
	CommonLocks int `json:"common_locks"`
	// Tokens counts the holds that have one.
	Tokens int `json:"tokens"`
	// Ignored counts the events that are not judged, by their f.
	Ignored map[Func]int `json:"ignored,omitempty"`
	// Skipped counts the lines that are no events, and Retired the holders that Jepsen retired.
	Skipped int `json:"skipped,omitempty"`
	Retired int `json:"retired,omitempty"`
	// Doubts are signs of a mistake in the logger.
	Doubts []Doubt `json:"-"`
}

// Doubt is a reason to distrust a verdict.
type Doubt struct {
	// Property is the one in doubt, or empty for all.
	Property Property
	Text     string
	// BarsPass is set if the history holds evidence that a pass would be false.
	BarsPass bool
}

// Concerns reports whether the doubt bears on a verdict about p.
func (d Doubt) Concerns(p Property) bool { return d.Property == "" || p.Covers(d.Property) }

type auditor struct {
	*Outline
	*tracker
	Survey
}

// Audit is [Outline.Check] for a history whose logger may be at fault. It adds a [Survey],
// whose doubts can make a pass inconclusive, and drops a failure that the history does not prove.
// It sees most in an outline from [OutlineOfFiles].
func (o *Outline) Audit() Judgement {
	j, a := o.Check(), &auditor{Outline: o, tracker: &o.t}
	a.count(j.Holds)
	timed := slices.ContainsFunc(a.events, func(e Event) bool { return e.Time != 0 && e.Judged() })
	failed := j.Violations != nil
	if keys := a.source.LockKeys; keys != nil && !failed {
		a.doubt("", true, fmt.Sprintf(`the history fails unless %q names the lock; if it does, log it as "lock"`, strings.Join(keys, `, `)))
	}
	a.doubt("", true, a.emptyFile())
	if sign, likely := a.sharedName(); likely || !failed {
		a.doubt("", likely, sign)
	}
	a.doubt("", true, a.aliases(a.countUsers()))
	if j.Contended {
		a.doubt("", true, a.separateLogs(timed))
	} else if !failed {
		a.doubt("", true, "the processes never contended for a lock; if they did, their logs differ in the clock or in the lock's name")
	}
	a.doubt(Fencing, true, a.unreadTokens())
	j.Violations = slices.DeleteFunc(j.Violations, func(v Violation) bool { return !a.isProved(&v, timed) })
	if timed && !failed {
		// An overlap that is shorter than the clock's step cannot be seen, and a second is long enough to hide whole holds.
		tie, betweenLogs := a.tiedHandover()
		a.doubt("", betweenLogs && !slices.ContainsFunc(a.events, func(e Event) bool { return e.Time%time.Second != 0 }), tie)
	}
	survey := a.Survey // so that the judgement does not keep the auditor
	j.Survey = &survey
	return j
}

// isProved notes what may be wrong with a failure, and reports whether it stands.
func (a *auditor) isProved(v *Violation, timed bool) bool {
	if len(v.Events) > 1 && timed {
		tie, betweenLogs := a.tiedFailure(v)
		clocks := a.separateClocks(v)
		a.doubt(v.Property, betweenLogs, tie)
		if a.doubt(v.Property, true, clocks); betweenLogs || clocks != "" {
			return false
		}
	}
	if v.Property == Exclusion {
		a.doubt(Exclusion, false, a.doubtfulSuccess(v))
		a.doubt(Exclusion, false, a.lateExpiry(v))
	}
	return true
}

func (a *auditor) doubt(p Property, barsPass bool, text string) {
	if text != "" {
		a.Doubts = append(a.Doubts, Doubt{p, text, barsPass})
	}
}

func (a *auditor) count(holds int) {
	a.Ignored, a.Reentries, a.Skipped, a.Retired = map[Func]int{}, -holds, a.source.Skipped, a.source.Retired
	for i := range a.events {
		if e := &a.events[i]; !e.Judged() {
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
	first  *contender
	common bool
}

// differsInUsers reports whether the two locks are used by more than one process between them.
func (u usage) differsInUsers(other usage) bool {
	return u.common || other.common || u.first.caller != other.first.caller
}

// countUsers returns the usage of each lock.
func (a *auditor) countUsers() []usage {
	locks, counted := make([]usage, len(a.locks)), make([]bool, len(a.callers))
	for i := range a.contenders {
		s := &a.contenders[i]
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

// rivals returns the holds of a violation, except the last one to begin.
func (a *auditor) rivals(v *Violation) (holds []*hold) {
	for _, begin := range v.Events[:len(v.Events)-1] {
		i, _ := slices.BinarySearchFunc(a.holds, begin, func(h hold, begin int) int { return int(h.begin) - begin })
		holds = append(holds, &a.holds[i])
	}
	return holds
}
