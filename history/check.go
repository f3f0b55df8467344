package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/prose"
)

// Judgement is what a history shows.
type Judgement struct {
	// Violations has the first failure of each property that fails, earliest first.
	Violations []Violation
	// Holds counts the holds, valid or stale. Re-entry does not add one.
	Holds int
	// Contended is set if some process invoked acquire while another held that lock
	// or was acquiring it.
	Contended bool
	// StaleOverlaps counts the pairs of holds that would conflict, were neither stale.
	StaleOverlaps       int
	LongestStaleOverlap time.Duration
	// Unfinished has the indexes of the acquire and release invokes that neither a
	// completion nor a crash closed.
	Unfinished []int
	// Survey is nil, unless the judgement is from [Outline.Audit].
	Survey *Survey

	fenced    bool   // some hold had a token to judge
	malformed string // why the holds could not be worked out
}

// Check judges events, which must be in time order. It does not change them.
//
// Events that the file reader would refuse, such as an acquire that succeeds without having
// been invoked, leave the holds unjudged and the verdict inconclusive.
func Check(events []Event) Judgement {
	if len(events) > shortHistory {
		return NewOutline(events).Check()
	}
	o := spareOutlines.Get().(*Outline)
	defer spareOutlines.Put(o)
	o.build(events)
	return o.Check()
}

// Check is [Check] of the outline's events.
func (o *Outline) Check() Judgement {
	j := Judgement{malformed: o.malformed}
	j.judgeHolds(&o.t)
	for i := range o.events {
		if e := &o.events[i]; e.F == Violated && e.happened() {
			summary := cmp.Or(e.Error, "reported by the recorder")
			j.add(&Violation{Property: e.Property, Summary: summary, Time: e.Time, Events: []int{i}})
		}
	}
	slices.SortStableFunc(j.Violations, func(a, b Violation) int { return a.last() - b.last() })
	return j
}

func (j *Judgement) judgeHolds(t *tracker) {
	for i := range t.holds {
		if !t.holds[i].reentry {
			j.Holds++
		}
	}
	j.Contended, j.Unfinished = t.contended, t.unfinished()
	j.StaleOverlaps, j.LongestStaleOverlap = t.staleOverlaps()
	j.add(t.exclusion())
	v, fenced := t.fencing()
	j.add(v)
	j.fenced = fenced
}

// add keeps v, which may be nil, if it is the first failure of its property.
func (j *Judgement) add(v *Violation) {
	if v == nil {
		return
	}
	i := slices.IndexFunc(j.Violations, func(old Violation) bool { return old.Property == v.Property })
	if i < 0 {
		j.Violations = append(j.Violations, *v)
	} else if v.last() < j.Violations[i].last() {
		j.Violations[i] = *v
	}
}

func (v Violation) last() int { return v.Events[len(v.Events)-1] }

// Verdict decides property p, or all of them if p is empty. Fail comes with the
// gravest violation that p covers, and Inconclusive with a reason.
func (j Judgement) Verdict(p Property) (v Verdict, violation *Violation, reason string) {
	for i := range j.Violations {
		if v := &j.Violations[i]; p.Covers(v.Property) && (violation == nil || v.Property.graverThan(violation.Property)) {
			violation = v
		}
	}
	if violation != nil {
		return Fail, violation, ""
	}
	switch {
	case j.malformed != "":
		reason = j.malformed
	case j.Holds == 0:
		reason = "no acquire succeeds, so there is no hold to judge"
	case p == Fencing && !j.fenced:
		reason = "no valid exclusive hold has a token, so this history can show exclusion but not fencing"
	case !p.Covers(Exclusion) && p != Fencing:
		reason = fmt.Sprintf("a history can show exclusion, and fencing if it has tokens, but not %s", p)
	case len(j.Unfinished) > 0:
		reason = "the history is cut off, with " + prose.Count(len(j.Unfinished), "operation") + " unfinished"
	default:
		if reason = j.reasonAgainstPass(p); reason == "" {
			return Pass, nil, ""
		}
	}
	return Inconclusive, nil, reason
}

func (j Judgement) reasonAgainstPass(p Property) string {
	if j.Survey != nil {
		for _, d := range j.Survey.Doubts {
			if d.BarsPass && d.Concerns(p) {
				return d.Text
			}
		}
	}
	return ""
}
