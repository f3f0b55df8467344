package history

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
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

// Leadership is the name of the lock whose holder is the leader of an election.
const Leadership = "leadership"

func lockName(lock string) string { return cmp.Or(lock, "the lock") }

// list names the processes of some events, shortened to stay on one line.
func (p *pairing) list(events []int) string {
	const most = 6
	var words []string
	for i, event := range events {
		if i == most-1 && len(events) > most {
			words = append(words, prose.Count(len(events)-i, "other"))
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

// Locate names an event by its line or, if it came from no file, by its number from 1.
func (o *Outline) Locate(i int) string {
	if line := o.events[i].Line; line != 0 {
		return o.source.Locate(o.events[i].File, line)
	}
	return fmt.Sprint("event ", i+1)
}

// lines is Locate for two events.
func (o *Outline) lines(i, j int32) string {
	switch x, y := o.events[i].Line, o.events[j].Line; {
	case len(o.source.Files) > 1:
		return o.Locate(int(i)) + " and " + o.Locate(int(j))
	case x != 0:
		return fmt.Sprintf("lines %d and %d", min(x, y), max(x, y))
	}
	return fmt.Sprintf("events %d and %d", min(i, j)+1, max(i, j)+1)
}
