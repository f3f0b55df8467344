package reports

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// Check is the judgement of a recorded history.
type Check struct {
	// Name says which files the events came from.
	Name      string
	Outline   *history.Outline
	Judgement history.Judgement
	Property  history.Property
	// PagePath is where its page is saved, if it is.
	PagePath string
}

// Text is the judgement as the terminal shows it.
func (c *Check) Text() string {
	var p terminalText
	j, events := &c.Judgement, c.Outline.Events()
	switch verdict, violation, reason := j.Verdict(c.Property); verdict {
	case history.Fail:
		p.line("FAIL  %s: %s        %s", violation.Property, violation.Summary, c.Name)
		p.line("")
		for _, i := range violation.Events {
			p.line("  %s:  %s", c.Outline.Locate(i), describe(&events[i]))
		}
	case history.Inconclusive:
		p.line("INCONCLUSIVE  %s: %s", c.Name, reason)
	default:
		p.line("PASS  %s: no %sfailure", c.Name, spaced(c.Property))
	}
	p.line("")
	for _, note := range c.notes() {
		p.line("  note:    %s", note)
	}
	p.line("  work:    %s in %s", prose.Count(j.Holds, "hold"), prose.Count(c.eventCount(), "event"))
	if j.Survey != nil {
		p.survey(j.Survey, c.Outline.Source())
	}
	if len(events) > 0 && !slices.ContainsFunc(events, func(e history.Event) bool { return e.Time != 0 }) {
		p.line(`  order:   that of the lines, since no "time" tells the events apart`)
	}
	p.staleOverlaps(int64(j.StaleOverlaps), j.LongestStaleOverlap, lockWords)
	return p.String()
}

// eventCount leaves out the events that no line has.
func (c *Check) eventCount() int { return len(c.Outline.Events()) - c.Outline.Source().Retired }

// notes are the doubts about the verdict, but for one that is its reason.
func (c *Check) notes() (notes []string) {
	_, violation, reason := c.Judgement.Verdict(c.Property)
	property := c.Property
	if violation != nil {
		property = violation.Property
	}
	if violation != nil && property == history.Exclusion {
		notes = failedReleases(c.Outline, violation)
	}
	if c.Judgement.Survey == nil {
		return notes
	}
	for _, d := range c.Judgement.Survey.Doubts {
		if d.Concerns(property) && d.Text != reason {
			notes = append(notes, d.Text)
		}
	}
	return notes
}

func (p *terminalText) survey(s *history.Survey, source *history.Source) {
	p.line("  seen:    %s, %s, %s with a token", prose.CountAs(s.Processes, "process", "processes"),
		prose.CountAs(s.Reentries, "re-entry", "re-entries"), prose.Count(s.Tokens, "hold"))
	p.line("  locks:   %s, with %s used by more than one process", prose.Number(s.Locks), prose.Number(s.CommonLocks))
	var ignored []string
	for _, f := range slices.Sorted(maps.Keys(s.Ignored)) {
		ignored = append(ignored, fmt.Sprintf("%s (%s)", f, prose.Number(s.Ignored[f])))
	}
	if ignored != nil {
		p.line("  ignored: %s", strings.Join(ignored, ", "))
	}
	if s.Skipped > 0 {
		p.line("  skipped: %s with no event, the first at %s", prose.Count(s.Skipped, "line"), source.FirstSkipped)
	}
	if s.Retired > 0 {
		p.line("  retired: %s, whose holds end at their last :info", prose.CountAs(s.Retired, "process", "processes"))
	}
}

func describe(e *history.Event) string {
	if e.F == history.Violated {
		return "the recorder reports it"
	}
	text := strings.Join(strings.Fields("process "+e.Process+" "+string(e.F)+" "+e.Type.String()+" "+e.Lock), " ")
	if e.HasToken {
		text += ", token " + prose.Number(e.Token)
	}
	if at := time.Unix(0, int64(e.Time)).UTC(); at.Year() > 2000 {
		text += ", at " + at.Format(time.RFC3339Nano)
	} else if e.Time != 0 {
		text += fmt.Sprintf(", at %.6fs", e.Time.Seconds())
	}
	return text
}

// JSON is the judgement as one object.
func (c *Check) JSON() (string, error) {
	type evidence struct {
		File    string `json:"file,omitempty"`
		Line    int    `json:"line,omitempty"`
		Process string `json:"process,omitempty"`
	}
	j, events := &c.Judgement, c.Outline.Events()
	verdict, violation, reason := j.Verdict(c.Property)
	object := struct {
		verdictJSON
		*history.Survey
		Notes    []string      `json:"notes,omitempty"`
		Events   int           `json:"events"`
		Evidence []evidence    `json:"evidence,omitempty"`
		Page     string        `json:"page,omitempty"`
		Failures []failureJSON `json:"failures,omitempty"`
	}{Survey: j.Survey, Notes: c.notes(), Events: c.eventCount(), Page: c.PagePath, verdictJSON: verdictJSON{
		Verdict: verdict, Reason: reason, StaleOverlaps: int64(j.StaleOverlaps),
		holdsJSON: &holdsJSON{int64(j.Holds), j.LongestStaleOverlap.Seconds()},
	}}
	for _, v := range j.Violations {
		if c.Property.Covers(v.Property) {
			object.Failures = append(object.Failures, failureJSON{Property: v.Property, Summary: v.Summary, ID: scenario.Unclassified(v.Property)})
		}
	}
	if violation != nil {
		object.Property, object.Summary = violation.Property, violation.Summary
		files := c.Outline.Source().Files
		object.Evidence = xslices.Map(violation.Events, func(i int) evidence {
			e := evidence{Line: events[i].Line, Process: events[i].Process}
			if len(files) > 1 {
				e.File = files[events[i].File]
			}
			return e
		})
	}
	return prose.JSON(object)
}
