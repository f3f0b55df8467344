package history

import (
	"slices"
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
	// Doubts are signs of a mistake in the logger.
	Doubts []Doubt `json:"-"`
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

type auditor struct {
	*Outline
	*tracker
	Survey
}

// Audit is [Outline.Check] for a history whose logger may be at fault. It adds a [Survey],
// whose doubts can make a pass inconclusive. It sees most in an outline from [OutlineOfFile].
func (o *Outline) Audit() Judgement {
	j, a := o.Check(), &auditor{Outline: o, tracker: &o.t}
	a.count(j.Holds)
	timed := slices.ContainsFunc(a.events, func(e Event) bool { return e.Time != 0 && e.Judged() })
	if sign, likely := a.sharedName(); likely || j.Violations == nil {
		a.doubt("", likely, sign)
	}
	a.doubt("", true, a.aliases(a.countUsers()))
	if !j.Contended && j.Violations == nil {
		a.doubt("", true, "the processes never contended for a lock; if they did, their logs differ in the clock or in the lock's name")
	}
	if j.Contended {
		a.doubt("", true, a.separateLogs(timed))
	}
	a.doubt(Fencing, true, a.unreadToken())
	for _, v := range j.Violations {
		if len(v.Events) > 1 && timed {
			a.doubt(v.Property, false, a.tiedFailure(&v))
		}
		if v.Property == Exclusion {
			a.doubt(Exclusion, false, a.doubtfulSuccess(&v))
			a.doubt(Exclusion, false, a.lateExpiry(&v))
		}
	}
	if timed && j.Violations == nil {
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
