package judge

import (
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// Spec is what is required of one kind of subject, beyond what is required of any client: that it
// does not panic, and that it finishes once the faults are over. Each workload names the Spec that judges it.
type Spec struct {
	Name       string
	Properties []history.Property
	// HasHolds says that clients acquire and release, so that there are holds to measure and to anchor faults to.
	HasHolds bool
	// KeepsWatching says that a client still matters once it has done its rounds, since it must stay up to date.
	KeepsWatching bool

	// wording, if set, puts the sentences of its rules into the words of its subject.
	wording *strings.Replacer

	newRules func(*Judge) rules
	// untested says which property a search has had no chance to see fail, or is empty.
	untested func(s *Setup, seen Evidence, thorough bool) string
}

// rules judge one run by a Spec.
type rules interface {
	event.Subscriber
	reset()
	// tidy reports whether nothing is wrong that would be a failure if the run ended now.
	tidy() bool
	// holdsOn reports whether a client still acts on the strength of a session.
	holdsOn(client int, session znode.SessionID) bool
	// excuses reports whether an event that seems to break a property has a cause that the Spec accepts.
	excuses(*event.Event) bool
	// explainHang says what the unfinished clients are waiting for.
	explainHang() ([]string, scenario.Blame)
	// causesOfHang has at least one cause.
	causesOfHang(besidePermit bool) []cause
	// causeOf explains a failure that the history shows by itself.
	causeOf(*history.Violation) cause
}

// Setup is what a judge knows before a run begins.
type Setup struct {
	Spec *Spec
	// Property is the only one that counts, unless it is empty.
	Property history.Property
	// Clients count from client 1. The last one joins in the quiet phase.
	Clients []Client
}

// Client is one client, as a history names it.
type Client struct {
	Threads []string
	// Locks has one name, or one for each part of a multi-lock.
	Locks []string
	// Recipe has the lock's promises. Clients that use the same lock share the pointer.
	Recipe *recipes.Recipe
}

// Untested says why a search that found no failure is not a pass, or is empty. With thorough set,
// there has been so much contention that holders who may stand together would have done so.
func (s *Setup) Untested(seen Evidence, thorough bool) string {
	if s.Spec.untested == nil {
		return ""
	}
	return s.Spec.untested(s, seen, thorough)
}
