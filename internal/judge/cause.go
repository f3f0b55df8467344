package judge

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/recipes/scenario"
)

// cause is the part of a failure's ID after its property. It says what the lock did wrong, and not which fault or seed brought that
// out. Users keep IDs in their CI, so a cause must not be renamed. docs/reference.md lists them all.
type cause string

func (c cause) of(property history.Property) scenario.FailureID {
	return scenario.FailureID(string(property) + "/" + string(c))
}

// MayBeCovered reports whether a failure's cause is one that can also break a graver property.
func MayBeCovered(id scenario.FailureID) bool {
	switch why := cause(id.Cause()); id.Property() {
	case history.Exclusion, history.Orphan, history.Panic:
		return false
	case history.Progress:
		return slices.Contains(orphanCauses, why) || why == numbersRanOut
	default:
		return slices.Contains(slices.Concat(flaws, oversights, orphanCauses, []cause{watchesMissingNode, waitsAfterExpiry, nodeOfEarlierAcquire}), why)
	}
}

// followsDoubleHold are the properties that a client breaks in passing when it takes a lock that it should have waited for.
var followsDoubleHold = []history.Property{history.Resource, history.Fencing, history.Fairness, history.Herd}

// causeOfEvent is the cause of a failure that Breaks has found.
func (j *Judge) causeOfEvent(property history.Property, e *event.Event) cause {
	switch {
	case e.Kind == event.Silent:
		return "session-ended"
	case e.Kind == event.AlwaysLost:
		return "always-lost"
	case e.Kind == event.Spun:
		return "spins"
	case e.Kind == event.Panicked:
		return causeFromText(innermostFunction(e.Details) + " " + strings.TrimPrefix(strings.TrimPrefix(e.Text, "panics: "), "runtime error: "))
	case property == history.Resource && j.usedWithoutLock:
		return "used-without-lock"
	case property == history.Resource:
		return "stale-holder"
	case property == history.Deadline:
		return givesUpEarly
	case e.Kind == event.Lost:
		return "lost-for-no-reason"
	case e.Kind == event.AcquireFailed:
		return causeFromText("acquire " + e.Err)
	case e.Kind == event.ReleaseFailed:
		return causeFromText("release " + e.Err)
	default:
		return causeFromText("error " + e.Err)
	}
}

// innermostFunction is the bare name of the function in a stack's first frame. Its line would change with every edit.
func innermostFunction(frames []string) string {
	if len(frames) == 0 {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(frames[0], "in "), ",")
	for _, part := range slices.Backward(strings.Split(name, ".")) {
		if plainWord.MatchString(part) {
			return part
		}
	}
	return ""
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z]+$`)
	// changeable matches the parts of a message that may differ from run to run: quotes, lists, paths, and words with a digit.
	changeable = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|\S*[\d/]\S*`)
	letters    = regexp.MustCompile(`[a-z]+`)
)

// causeFromText keeps the first words of a message that are the same in every run.
func causeFromText(text string) cause {
	const mostWords = 10
	words := letters.FindAllString(strings.ToLower(changeable.ReplaceAllString(text, " ")), mostWords)
	if len(words) == 0 {
		return "no-message"
	}
	return cause(strings.Join(words, "-"))
}
