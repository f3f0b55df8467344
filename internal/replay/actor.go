package replay

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// actor is the replayer's side of one client. It is a client.Host that only takes notes.
type actor struct {
	started bool
	// now is the replayer's clock, and due says when each timer runs out by it.
	now *time.Duration
	due map[int]time.Duration
	// calls are all that the client has made, and served those that the cluster has answered.
	calls  []*client.Call
	served map[int]*znode.Call
	conns  map[int]*inbox
	// lastConn is the highest key of conns.
	lastConn int
	// draws remain of the current step's. misdrawn is set if they did not suit the client.
	draws    []int64
	misdrawn bool
	// improvise, when set, makes the draws once the steps have run out.
	improvise func(kind client.DrawKind, n int64) int64
}

func (a *actor) Send(call *client.Call) { a.calls = append(a.calls, call) }
func (a *actor) Open()                  {}

func (a *actor) SetTimer(timer *client.Timer) {
	length := min(max(timer.Duration, 0), time.Hour)
	if timer.Kind == client.Backoff && a.improvise != nil {
		length = time.Duration(a.improvise(client.DrawJitter, int64(time.Second)))
	}
	a.due[timer.ID] = *a.now + length
}

func (a *actor) Draw(kind client.DrawKind, n int64) int64 {
	if a.improvise != nil {
		return a.improvise(kind, n)
	}
	if len(a.draws) == 0 || a.draws[0] < 0 || a.draws[0] >= n {
		a.misdrawn = true
		return 0
	}
	value := a.draws[0]
	a.draws = a.draws[1:]
	return value
}

// checkCall checks that the client has made the call that a step is about.
func (a *actor) checkCall(step *scenario.Step) error {
	if step.ID < 1 || step.ID > len(a.calls) {
		return fmt.Errorf("does not call %v", step.Call)
	}
	if made := &a.calls[step.ID-1].Request; !made.Equal(step.Call) {
		return fmt.Errorf("calls %v, not %v with the arguments recorded", made, step.Call)
	}
	return nil
}
