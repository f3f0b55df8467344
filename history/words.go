package history

import (
	"fmt"
	"strconv"

	"github.com/zksim/zksim/internal/names"
)

// who names a process in a sentence, where a bare number would read badly.
func who(process string) string {
	if isInteger(process) {
		return "process " + process
	}
	return process
}

// isInteger reports whether s is an integer, spelled as JSON would.
func isInteger(s string) bool {
	if s == "" || s[0] > '9' { // spares the usual name an allocated error
		return false
	}
	n, err := strconv.ParseInt(s, 10, 64)
	return err == nil && strconv.FormatInt(n, 10) == s
}

func lockName(lock string) string {
	if lock == "" {
		return "the lock"
	}
	return lock
}

// list names the processes of some events, shortened to stay on one line.
func (p *pairing) list(events []int) string {
	const most = 6
	var words []string
	for i, event := range events {
		if i == most-1 && len(events) > most {
			words = append(words, count(len(events)-i, "other"))
			break
		}
		words = append(words, who(p.events[event].Process))
	}
	return names.JoinWithAnd(words)
}

func (p *pairing) theyHold(events []int) string {
	if len(events) == 1 {
		return p.list(events) + " holds"
	}
	return p.list(events) + " hold"
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
