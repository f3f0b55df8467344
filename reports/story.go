package reports

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/trace"
	"github.com/zksim/zksim/recipes/scenario"
)

// A story fits on one screen.
const (
	storyLines = 25
	storyWidth = 110
)

// weight is how much a story would lose without a phrase.
type weight uint8

const (
	// routine is the setting up of directories, and re-entry.
	routine weight = iota
	// helpful explains a decision, as a listing does.
	helpful
	needed
	// cause is a fault or the end of a session, which no cut removes.
	cause
)

// phrase is one thing that someone did.
type phrase struct {
	time   time.Duration
	who    string
	text   string
	weight weight
	// step is the index of the step that it tells of.
	step int
}

// sentence is a line of the story.
type sentence struct {
	phrase
	parts []string
}

// Story tells a run in at most one screen of lines.
func Story(steps []scenario.Step) []trace.Line {
	sentences := tell(narrate(steps))
	lines := make([]trace.Line, len(sentences))
	for i, s := range sentences {
		lines[i] = trace.Line{Time: s.time, Who: s.who, Text: names.JoinWithAnd(s.parts)}
	}
	return lines
}

// tell makes the sentences of a story. Each has the step of its last phrase.
func tell(phrases []phrase) []sentence {
	phrases = fold(phrases)
	// What led straight to the failure is never routine.
	for i := max(len(phrases)-2, 0); i < len(phrases); i++ {
		phrases[i].weight = max(phrases[i].weight, needed)
	}
	sentences := compose(phrases, helpful)
	if len(sentences) > storyLines {
		sentences = cut(compose(phrases, needed))
	}
	return sentences
}

// fold tells only the first turn of a loop, which a livelock would fill the story with.
func fold(phrases []phrase) (folded []phrase) {
	const longestTurn, fewestTurns = 6, 4
	same := func(a, b phrase) bool { return a.who == b.who && a.text == b.text }
	for len(phrases) > 0 {
		length, turns := 1, 1
		for n := 1; n <= longestTurn && turns == 1; n++ {
			again := 1
			for (again+1)*n <= len(phrases) && slices.EqualFunc(phrases[:n], phrases[again*n:(again+1)*n], same) {
				again++
			}
			if again >= fewestTurns {
				length, turns = n, again
			}
		}
		folded = append(folded, phrases[:length]...)
		if turns > 1 {
			text := "(" + prose.Count(turns-1, "more time") + ")"
			last := phrases[turns*length-1]
			folded = append(folded, phrase{time: last.time, text: text, weight: phrases[0].weight, step: last.step})
		}
		phrases = phrases[turns*length:]
	}
	return folded
}

// compose joins what one client does in quick succession into one sentence.
func compose(phrases []phrase, least weight) (sentences []sentence) {
	const together = 100 * time.Millisecond
	for _, p := range phrases {
		if p.weight < least {
			continue
		}
		p.text = shorten(p.text)
		if n := len(sentences) - 1; n >= 0 && p.who != trace.Fault {
			last := &sentences[n]
			parts := append(slices.Clip(last.parts), p.text)
			closed := strings.Contains(last.parts[len(last.parts)-1], ", ") // a clause with a comma reads best at the end
			if last.who == p.who && p.who != "" && !closed && p.time-last.time < together && len(names.JoinWithAnd(parts)) <= storyWidth {
				last.parts, last.weight, last.step = parts, max(last.weight, p.weight), p.step
				continue
			}
		}
		sentences = append(sentences, sentence{p, []string{p.text}})
	}
	return sentences
}

// cut keeps the end of a long story, and the causes before it.
func cut(sentences []sentence) []sentence {
	for start := 0; ; start++ {
		var kept []sentence
		skipping := false
		for i, s := range sentences {
			switch {
			case i >= start || s.weight == cause && len(kept) < storyLines/2:
				kept, skipping = append(kept, s), false
			case !skipping:
				kept, skipping = append(kept, sentence{phrase{time: s.time, step: s.step}, []string{"..."}}), true
			}
		}
		if len(kept) <= storyLines {
			return kept
		}
		start += max(len(kept)-2*storyLines, 0)
	}
}

var guid = regexp.MustCompile(`(?:_c_|\b)([0-9a-f]{4})(?:[0-9a-f]{28}|[0-9a-f]{4}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})`)

// shorten cuts each GUID in text to its first digits.
func shorten(text string) string { return guid.ReplaceAllString(text, "$1") }
