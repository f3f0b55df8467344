// Package reports turns results into text, JSON and HTML pages. It depends on no engine.
package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// terminalText collects the lines of a report for the terminal.
type terminalText struct{ strings.Builder }

// line adds a line. Control characters in it, which can only have come from a
// user's names or errors, are shown and not obeyed.
func (p *terminalText) line(format string, args ...any) {
	p.WriteString(prose.Printable(strings.TrimRight(fmt.Sprintf(format, args...), " ")))
	p.WriteByte('\n')
}

// block adds lines that share a label, which is padded to width.
func (p *terminalText) block(label string, width int, lines []string) {
	for _, line := range lines {
		p.line("  %-*s %s", width, label, line)
		label = ""
	}
}

// Headline says in one line which property failed in a run, and how.
func Headline(run *scenario.Run) string {
	return prose.Printable(string(run.Property) + ": " + story.Shorten(run.Summary))
}

// Files say where a failure has been saved, and Again is the command that replays it. Any of them may be empty.
type Files struct{ Counterexample, Page, Again string }

// Report is a result with the files of its failures.
type Report struct {
	*scenario.Result
	// Files has those of each failure. Under the empty ID are those of a run that is shown though it has not failed.
	Files map[scenario.FailureID]Files
	// Told are the failures that have been shown already, by [Report.Failure]. Text leaves them out.
	Told scenario.FailureIDs
}

// newReport gives files to the run that a result shows.
func newReport(result *scenario.Result, files Files) *Report {
	r := &Report{Result: result}
	r.Files = map[scenario.FailureID]Files{r.shownID(): files}
	return r
}

func (r *Report) shownID() scenario.FailureID {
	if r.Verdict == history.Fail {
		return r.Run.ID
	}
	return ""
}

// Text is the result as the terminal shows it. again, if not empty, is the
// command that replays its Run.
func Text(result *scenario.Result, again string) string {
	return newReport(result, Files{Again: again}).Text()
}

// Failure is the text of one failure, with its story. It needs no more of the result than its scenario and its shard.
func (r *Report) Failure(f scenario.Finding) string {
	var p terminalText
	word, files := "FAIL", r.Files[f.ID]
	if f.Accepted {
		word = "ACCEPTED"
	}
	p.trace(f.Run)
	p.line("%s  %s        %s, %s", word, Headline(f.Run), r.subject(), origin(r.Showing(f)))
	p.story(f.Run)
	p.line("")
	p.line("  id:     %s", f.ID)
	if files.Again != "" {
		p.line("  again:  %s", files.Again)
	}
	if files.Page != "" {
		p.line("  page:   %s", files.Page)
	}
	return p.String()
}

// Text has each failure, and then what the result says of them all.
func (r *Report) Text() string {
	var p terminalText
	for _, f := range r.Failures {
		if slices.Contains(r.Told, f.ID) {
			continue
		}
		if len(r.Told) > 0 || p.Len() > 0 {
			p.line("")
		}
		p.WriteString(r.Failure(f))
	}
	notes := slices.Clone(r.Notes)
	if r.Verdict == history.Fail {
		p.search(r.Result)
		if r.Reason != "" {
			notes = append(notes, r.Reason)
		}
	} else {
		if len(r.Failures) > 0 {
			p.line("")
		}
		r.writeNoFailure(&p)
	}
	p.onReal(r.Failures)
	if r.Replayed == scenario.Live && r.Run != nil {
		notes = append(notes, "the servers were made to take these steps in order; the times and the faults are those of the saved run")
	}
	if unmet := r.NeverMet(); len(unmet) > 0 && r.Explored != nil {
		notes = append(notes, "an exhaustive check accepts no failure, since it stops at the first")
	} else if len(unmet) > 0 {
		notes = append(notes, "accepted, but never met: "+unmet.String())
	}
	for _, note := range notes {
		p.line("")
		p.line("  note:    %s", note)
	}
	if again := r.Files[""].Again; again != "" {
		p.line("")
		p.line("  again:  %s", again)
	}
	return p.String()
}

func (r *Report) subject() string {
	recipes := strings.Join(r.Scenario.Recipes, ",")
	if r.Part != nil {
		recipes += ", shard " + r.Part.Shard.String()
	}
	return recipes
}

// writeNoFailure gives a verdict of pass or inconclusive, with what was covered.
func (r *Report) writeNoFailure(p *terminalText) {
	if r.Run != nil {
		p.trace(r.Run)
	}
	if r.Verdict == history.Inconclusive {
		p.line("INCONCLUSIVE  %s: %s", r.subject(), r.Reason)
	} else {
		p.line("PASS  %s: no %s in %s", r.subject(), Sought(r.Result), extent(r.Result))
	}
	switch {
	case r.Replayed != "" && r.Run != nil:
		p.story(r.Run)
		p.search(r.Result)
	case r.Explored != nil:
		p.explored(r.Result)
	case r.Replayed == scenario.FromFaults && r.Runs > 0, r.Replayed == "" && (r.Real == nil || r.Runs > 0):
		p.coverage(r.Result)
	}
}

// Sought names what a result that passes has none of, such as "new orphan failure".
func Sought(result *scenario.Result) string {
	sought := spaced(result.Scenario.Property) + "failure"
	if len(result.Failures) > 0 {
		return "new " + sought
	}
	return sought
}

// search sums up the runs behind the stories, if there is anything to add to those.
func (p *terminalText) search(result *scenario.Result) {
	if len(result.Failures) < 2 && result.StaleOverlaps == 0 {
		return
	}
	p.line("")
	if len(result.Failures) < 2 {
		p.line("  search:  %s", prose.Count(result.Runs, "run"))
	} else {
		p.line("  search:  %s, with %s", prose.Count(result.Runs, "run"), prose.Count(len(result.Failures), "distinct failure"))
		p.block("", 8, xslices.Map(result.Failures, func(f scenario.Finding) string {
			if f.Accepted {
				return string(f.ID) + " (accepted)"
			}
			return string(f.ID)
		}))
	}
	if result.StaleOverlaps > 0 {
		p.staleOverlaps(result.StaleOverlaps, result.LongestStaleOverlap, wordsFor(&result.Scenario))
	}
}

// onReal says how each failure has fared on real servers, if it has been tried there.
func (p *terminalText) onReal(failures []scenario.Finding) {
	var lines []string
	for _, f := range failures {
		if real := f.OnReal; real != nil && real.Verdict == history.Inconclusive {
			lines = append(lines, fmt.Sprintf("%s is undecided on real ZooKeeper: %s", f.ID, real.Reason))
		} else if real != nil {
			lines = append(append(lines, fmt.Sprintf("%s %s", f.ID, cameBack(real))), xslices.Map(real.Notes, func(note string) string { return "  " + note })...)
		}
	}
	if len(lines) > 0 {
		p.line("")
		p.block("real:", 8, lines)
	}
}

func cameBack(result *scenario.Result) string {
	return fmt.Sprintf("came back in %d of %s", result.Reproduced, prose.Count(result.Attempts, "repeat")) + ifReal(result)
}

func ifReal(result *scenario.Result) string {
	if result.Real != nil {
		return " on real ZooKeeper"
	}
	return ""
}

func (p *terminalText) trace(run *scenario.Run) {
	for _, line := range run.Trace {
		p.line("%v", line)
	}
	if len(run.Trace) > 0 {
		p.line("")
	}
}

func spaced(property history.Property) string {
	if property == "" {
		return ""
	}
	return string(property) + " "
}

func extent(result *scenario.Result) string {
	switch {
	case result.Explored != nil:
		return "any interleaving within the bounds"
	case result.Replayed == scenario.Live:
		return attempts(result)
	case result.Replayed == scenario.FromFaults:
		return prose.Count(result.Runs, "repeat") + " of the saved run" + ifReal(result)
	default:
		return prose.Count(result.Runs, "run") + ifReal(result)
	}
}

func attempts(result *scenario.Result) string {
	return fmt.Sprintf("%d of %s on real ZooKeeper", result.Reproduced, prose.Count(result.Attempts, "attempt"))
}

// origin says where a failure came from.
func origin(result *scenario.Result) string {
	if result.Replayed == scenario.Live {
		return "reproduced in " + attempts(result)
	}
	if result.Replayed == scenario.FromFaults {
		return cameBack(result)
	}
	if result.Replayed != "" {
		return "reproduced from its " + string(result.Replayed)
	}
	if result.Explored != nil {
		size := result.Run.Size()
		return fmt.Sprintf("explored with %s, and needs %s", prose.Count(size.Clients, "client"), prose.Count(size.Faults, "fault"))
	}
	text := fmt.Sprintf("seed %d", result.FailedSeed)
	if result.Real != nil {
		return text + " on real ZooKeeper"
	}
	if size := result.Run.Size(); result.Run.Shrunk {
		text += fmt.Sprintf(", shrunk to %s and %s", prose.Count(size.Clients, "client"), prose.Count(size.Faults, "fault"))
	}
	if result.Attempts > 0 {
		text += fmt.Sprintf("; fails in %d of %s", result.Reproduced, prose.Count(result.Attempts, "repeat"))
	}
	return text
}

func (p *terminalText) story(run *scenario.Run) {
	p.line("")
	lines, width := story.Lines(run.Steps), 2
	for _, line := range lines {
		width = max(width, len(line.Who))
	}
	for _, line := range lines {
		p.line("%s", line.Format(3, width))
	}
	const shown = 8
	for i, detail := range run.Details[:min(len(run.Details), shown)] {
		if i == 0 {
			p.line("")
		}
		p.line("  %s", story.Shorten(detail))
	}
	if len(run.Details) > shown {
		p.line("  and %d more", len(run.Details)-shown)
	}
}

func size(s *scenario.Scenario) string {
	return fmt.Sprintf("%s of %s, %s, workload %s", prose.Count(s.Clients, "client"), prose.Count(s.Threads, "thread"), prose.Count(s.Rounds, "round"), s.Workload)
}

// Stopped is the verdict on work that was interrupted before it had covered anything.
type Stopped struct{ Subject, Reason string }

// Text is the verdict as the terminal shows it.
func (s Stopped) Text() string {
	var p terminalText
	p.line("INCONCLUSIVE  %s: %s", s.Subject, s.Reason)
	return p.String()
}

// JSON is the verdict as one object.
func (s Stopped) JSON() (string, error) {
	return prose.JSON(verdictJSON{Verdict: history.Inconclusive, Reason: s.Reason})
}
