package shrink

import (
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// failure is a run that fails, with what the passes need to know about it.
type failure struct {
	engine.Case
	size    size
	steps   []scenario.Step
	chances []scenario.Choice
	rounds  []engine.Round
	// parties is how many clients the violation itself is about, such as the two of a double hold.
	parties int
}

func (f *failure) end() time.Duration { return f.steps[len(f.steps)-1].Time }

// names reports whether a fault is about a client.
func (f *failure) names(client int) bool {
	return slices.ContainsFunc(f.Config.Plan, func(fault faults.Fault) bool {
		return fault.Client == client || fault.Step != nil && fault.Step.Client == client
	})
}

// count counts a client's steps of one kind up to a moment. Those before its first ephemeral
// node are counted apart, since they set up the lock's directory whichever round comes first.
func (f *failure) count(client int, kind faults.Call, moment time.Duration) (setUp, later int) {
	counter := &setUp
	for i := 0; i < len(f.steps) && f.steps[i].Time <= moment; i++ {
		switch step := &f.steps[i]; {
		case step.Client != client:
		case step.Kind == scenario.Reply:
			if step.Call.Unguarded().Ephemeral() && step.Outcome.Err != znode.NoNode {
				counter = &later
			}
			if engine.Counts(kind, step.Call) {
				*counter++
			}
		case kind == faults.Hold && beginsHold(step):
			later++
		}
	}
	return setUp, later
}

// plainEffects lists, in order, a drop for the first call that failed on each connection, and an expiry for each session that ended.
func (f *failure) plainEffects() (plan faults.Plan) {
	type call struct{ client, id int }
	served, owners := map[call]bool{}, map[znode.SessionID]int{}
	// last is each client's latest step, and failing is set from its first failed call until it reconnects.
	last, holds, failing := map[int]*faults.Step{}, map[int]int{}, map[int]bool{}
	for i := range f.steps {
		if step := &f.steps[i]; step.Kind == scenario.Serve {
			served[call{step.Client, step.ID}] = true
		}
	}
	for i := range f.steps {
		step := &f.steps[i]
		id := step.Client
		switch {
		case step.Kind == scenario.Connected:
			owners[step.Session], failing[id] = id, false
		case beginsHold(step):
			holds[id]++
			last[id] = &faults.Step{Client: id, Call: faults.Hold, Nth: holds[id]}
		case step.Kind == scenario.Reply && step.Outcome.Err.Answered():
			last[id] = &faults.Step{Client: id, Call: faults.AnyCall, Nth: step.ID}
		case step.Kind == scenario.Reply && !failing[id]:
			last[id], failing[id] = &faults.Step{Client: id, Call: faults.AnyCall, Nth: step.ID, When: faults.Before}, true
			if served[call{id, step.ID}] {
				last[id].When = faults.Committed
			}
			plan = append(plan, faults.Fault{Kind: faults.Drop, Client: id, Step: last[id]})
		case step.Kind == scenario.Serve && id == 0 && step.Call.Op == znode.CloseSession && last[owners[step.Session]] != nil:
			plan = append(plan, faults.Fault{Kind: faults.Expire, Client: owners[step.Session], Step: last[owners[step.Session]]})
		}
	}
	return plan
}

func beginsHold(step *scenario.Step) bool {
	return step.Kind == scenario.Did && step.Did.F == history.Acquire && step.Did.Type == history.OK.String() && !step.Did.Reentry
}
