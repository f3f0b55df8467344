// Package story tells the steps of a run in plain words, and in one screen of them.
package story

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
)

// A story fits on one screen.
const (
	MostLines = 25
	width     = 110
)

// weight is how important a phrase is. A story that is too long loses its least important phrases.
type weight uint8

const (
	// routine is the setting up of directories, and a client's watch on its own node.
	routine weight = iota
	// helpful explains a decision, as a listing does.
	helpful
	needed
	// cause is a fault or the end of a session. It is kept when the start of a long story is cut.
	cause
)

// Phrase is one thing that someone did.
type Phrase struct {
	trace.Line
	weight weight
	// First and Step are the indexes of the first and the last step that it tells of.
	First, Step int
}

// Lines tells a run in at most one screen of lines.
func Lines(steps []scenario.Step) []Phrase { return Tell(Narrate(steps)) }

// Tell joins phrases into the sentences of a story that fits on one screen. Each has the time of its first phrase,
// but the last has that of its last, which is the time of the failure.
func Tell(phrases []Phrase) []Phrase {
	folded := fold(phrases)
	if len(compose(folded, helpful)) > MostLines {
		folded = fold(skipRetries(phrases))
	}
	sentences := fit(folded)
	if len(sentences) > 0 {
		sentences[len(sentences)-1].Time = phrases[len(phrases)-1].Time
	}
	return sentences
}

func fit(phrases []Phrase) []Phrase {
	// What led straight to the failure is never routine.
	for i := max(len(phrases)-2, 0); i < len(phrases); i++ {
		phrases[i].weight = max(phrases[i].weight, needed)
	}
	sentences := compose(phrases, helpful)
	if len(sentences) <= MostLines {
		return sentences
	}
	// A long story loses detail from its start, since the calls that bear on a failure are mostly the last ones.
	var brief []Phrase
	for detailed := MostLines - 1; detailed >= MostLines/2; detailed -= 4 {
		end, lastBrief := sentences[len(sentences)-detailed:], sentences[len(sentences)-detailed-1].Step
		start := phrases[:slices.IndexFunc(phrases, func(p Phrase) bool { return p.Step > lastBrief || p == phrases[len(phrases)-1] })]
		if brief = append(compose(start, needed), end...); len(brief) <= MostLines {
			break
		}
	}
	return cut(brief)
}

// fold keeps only the first iteration of a repeating sequence of phrases, since a livelock would fill the story with them.
func fold(phrases []Phrase) (folded []Phrase) {
	const longestTurn, fewestTurns = 6, 4
	same := func(a, b Phrase) bool { return a.Who == b.Who && a.Text == b.Text }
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
			folded = append(folded, Phrase{Line: trace.Line{Time: last.Time, Text: text}, weight: phrases[0].weight, First: phrases[length].Step, Step: last.Step})
		}
		phrases = phrases[turns*length:]
	}
	return folded
}

// skipRetries drops each long stretch in which nothing is said that has not been said since the last cause. Unlike fold, it
// needs no fixed order, which clients that poll side by side do not keep, and it allows for a new random name in each try.
func skipRetries(phrases []Phrase) (kept []Phrase) {
	const shortest, keptAtEnd = 2 * MostLines, 3
	said := map[trace.Line]bool{}
	isOld := func(p Phrase) bool {
		if p.weight == cause {
			clear(said)
		}
		line := trace.Line{Who: p.Who, Text: randomName.ReplaceAllString(p.Text, "")}
		old := said[line]
		said[line] = true
		return old
	}
	for len(phrases) > 0 {
		old := 0
		for old < len(phrases) && isOld(phrases[old]) {
			old++
		}
		end, skipped := min(old+1, len(phrases)), 0
		if old >= shortest {
			skipped = old - keptAtEnd
			last := phrases[skipped-1]
			kept = append(kept, Phrase{Line: trace.Line{Time: last.Time, Text: "(and so on, again and again)"}, weight: needed, First: phrases[0].First, Step: last.Step})
		}
		kept, phrases = append(kept, phrases[skipped:end]...), phrases[end:]
	}
	return kept
}

// randomName matches a GUID, or the text of crypto/rand.
var randomName = regexp.MustCompile(guid.String() + `|[A-Z2-7]{26}`)

// compose joins what one client does in quick succession into one sentence.
func compose(phrases []Phrase, least weight) (sentences []Phrase) {
	const together = 100 * time.Millisecond
	var parts []string // of the last sentence
	for _, p := range phrases {
		if p.weight < least {
			continue
		}
		p.Text = Shorten(p.Text)
		if n := len(sentences) - 1; n >= 0 && p.Who != trace.Fault {
			last := &sentences[n]
			closed := strings.Contains(parts[len(parts)-1], ", ") // a clause with a comma reads best at the end
			parts = append(parts, p.Text)
			if text := names.JoinWithAnd(parts); last.Who == p.Who && p.Who != "" && !closed && p.Time-last.Time < together && len(text) <= width {
				last.Text, last.weight, last.Step = text, max(last.weight, p.weight), p.Step
				continue
			}
		}
		sentences, parts = append(sentences, p), []string{p.Text}
	}
	return sentences
}

// cut keeps the end of a long story, and the causes before it.
func cut(sentences []Phrase) []Phrase {
	for start := 0; ; start++ {
		var kept []Phrase
		skipping := false
		for i, s := range sentences {
			switch {
			case i >= start || s.weight == cause && len(kept) < MostLines/2:
				kept, skipping = append(kept, s), false
			case !skipping:
				kept, skipping = append(kept, Phrase{Line: trace.Line{Time: s.Time, Text: "..."}, First: s.First, Step: s.Step}), true
			}
		}
		if len(kept) <= MostLines {
			return kept
		}
		start += max(len(kept)-2*MostLines, 0)
	}
}

var guid = regexp.MustCompile(`(?:_c_|\b)([0-9a-f]{4})(?:[0-9a-f]{28}|[0-9a-f]{4}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})`)

// Shorten cuts each GUID in text to its first digits.
func Shorten(text string) string { return guid.ReplaceAllString(text, "$1") }
