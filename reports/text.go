// Package reports turns results into text, JSON and HTML pages. It depends on no engine.
package reports

import (
	"fmt"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/story"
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

// Text is the result as the terminal shows it. again, if not empty, is the
// command that replays the run.
func Text(result *scenario.Result, again string) string {
	var p terminalText
	run := result.Run
	if run != nil && len(run.Trace) > 0 {
		for _, line := range run.Trace {
			p.line("%v", line)
		}
		p.line("")
	}
	recipes := strings.Join(result.Scenario.Recipes, ",")
	if result.Part != nil {
		recipes += ", shard " + result.Part.Shard.String()
	}
	switch result.Verdict {
	case history.Fail:
		p.line("FAIL  %s        %s, %s", Headline(run), recipes, origin(result))
	case history.Inconclusive:
		p.line("INCONCLUSIVE  %s: %s", recipes, result.Reason)
	default:
		p.line("PASS  %s: no %sfailure in %s", recipes, spaced(result.Scenario.Property), extent(result))
	}
	if run != nil && (result.Verdict == history.Fail || result.Replayed != "") {
		p.story(run)
	}
	if result.Explored != nil && result.Verdict != history.Fail {
		p.explored(result)
	} else if result.Replayed == "" && result.Verdict != history.Fail && (result.Real == nil || result.Runs > 0) {
		p.coverage(result)
	} else if result.StaleOverlaps > 0 {
		p.line("")
		p.line("  search:  %s", prose.Count(result.Runs, "run"))
		p.staleOverlaps(result.StaleOverlaps, result.LongestStaleOverlap)
	}
	if result.Replayed == scenario.Live && run != nil {
		p.line("")
		p.line("  note:    the servers were made to take these steps in order; the times and the faults are those of the saved run")
	}
	if result.Verdict == history.Fail && result.Reason != "" {
		p.line("")
		p.line("  note:    %s", result.Reason)
	}
	if again != "" {
		p.line("")
		p.line("  again:  %s", again)
	}
	return p.String()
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
	case result.Real != nil:
		return prose.Count(result.Runs, "run") + " on real ZooKeeper"
	default:
		return prose.Count(result.Runs, "run")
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
