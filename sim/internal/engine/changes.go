package engine

import (
	"cmp"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// This file has what a caller needs in order to change some of a run's choices and keep the rest.

func roleOf(source *choice.Source, client int) int {
	role, _ := source.Changed(rolesStream, client)
	return cmp.Or(int(role), client)
}

// Role is the number of the client whose choices a client makes. It is the client's own unless a change says otherwise.
func (c Case) Role(client int) int { return roleOf(&choice.Source{Changes: c.Changes}, client) }

// Cast is the change that gives a client a role. A role above the number of clients has choices that no client has made yet.
func Cast(client, role int) scenario.Choice {
	return scenario.Choice{Stream: rolesStream, Index: client, Value: int64(role)}
}

// Matters reports whether a change can have an effect on the case: not if it is for a client, or a role, that the case lacks.
func (c Case) Matters(change scenario.Choice) bool {
	if change.Stream == rolesStream {
		return change.Index <= c.Config.Fresh() && int64(change.Index) != change.Value
	}
	for client := 1; client <= c.Config.Fresh(); client++ {
		if first := firstStreamOf(c.Role(client)); first <= change.Stream && change.Stream < firstStreamOf(c.Role(client)+1) {
			return true
		}
	}
	return change.Stream < firstClientStream
}

// Round is the start of a round of one of a client's threads.
type Round struct {
	Client int
	Time   time.Duration
	// Skips are the changes with which the client begins with the choices of this round.
	Skips []scenario.Choice
}

// Rounds lists those that began in a run that kept its steps, in order.
func (r *Report) Rounds() []Round { return r.run.rounds }

func (m *Machine) markRound() {
	if r := m.run; r.source.Taken != nil {
		r.rounds = append(r.rounds, Round{m.ID, r.Now(), []scenario.Choice{m.choices.workload.Skip(), m.choices.stalls.Skip()}})
	}
}

// Counts reports whether a request counts towards the Nth of a fault's step of that kind.
func Counts(kind faults.Call, request *znode.Request) bool {
	return matches(kind, &znode.Call{Request: *request})
}
