package history

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/names"
)

// Verdict is the outcome of a check. Running out of evidence is never a pass.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// Property is something that a lock must do. The empty Property stands for all of them.
type Property string

// The properties, each described by how it fails.
const (
	Exclusion  Property = "exclusion"   // valid holds conflict
	Resource   Property = "resource"    // the data that the lock protects goes wrong
	Fencing    Property = "fencing"     // tokens do not rise between valid exclusive holds
	Orphan     Property = "orphan"      // an acquire's node outlives its use, in a live session
	Progress   Property = "progress"    // once faults stop, someone never finishes, or sleeps beside a free permit
	LossNotice Property = "loss-notice" // a lost signal stays silent after the session or the node has gone
	Fairness   Property = "fairness"    // a newcomer overtakes a waiter
	Herd       Property = "herd"        // one release wakes several exclusive waiters
	LateNotice Property = "late-notice" // a holder with no token is told too late that it may have lost the lock
	Deadline   Property = "deadline"    // an acquire ignores its limit, or times out before it
	Leak       Property = "leak"        // a session leaves more watches on the servers with every acquire
	Panic      Property = "panic"       // a panic, or an error that no fault or timeout explains
)

// Properties lists every property, the gravest first. A panic or an orphan stands
// before the hang that it causes.
func Properties() []Property {
	return []Property{Exclusion, Resource, Fencing, LossNotice, LateNotice, Panic, Orphan, Progress, Deadline, Fairness, Herd, Leak}
}

func (p Property) graverThan(other Property) bool {
	return slices.Index(Properties(), p) < slices.Index(Properties(), other)
}

// Covers reports whether a search for p counts a failure of other.
func (p Property) Covers(other Property) bool { return p == "" || p == other }

// UnmarshalText accepts a property's name in any letter case.
func (p *Property) UnmarshalText(text []byte) error {
	i, err := names.Index("property", string(text), names.Strings(Properties()))
	if err == nil {
		*p = Properties()[i]
	}
	return err
}

// Violation is one failure of a property.
type Violation struct {
	Property Property
	// Summary is one line, such as "c1 and c3 both hold /locks".
	Summary string
	// Time is when the failure became certain.
	Time time.Duration
	// Events are the indexes of the events that show it, oldest first. The last
	// is the one that made it certain.
	Events []int
}
