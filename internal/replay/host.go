package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// host is the replayer's side of one client. It is a client.Host that only takes notes.
type host struct {
	// now is the replayer's clock, and due says when each timer runs out by it.
	now *time.Duration
	due map[int]time.Duration
	// calls are all that the client has made, and served those that the cluster has answered.
	calls  []*client.Call
	served map[int]*znode.Call
	conns  map[int]*inbox
	// lastConn is the highest key of conns.
	lastConn int
	// draws remain of the current step's. drawsDiffer is set if they did not suit the client.
	draws       []int64
	drawsDiffer bool
	// improvise, when set, makes the draws once the steps have run out.
	improvise func(kind client.DrawKind, n int64) int64
}

func (h *host) Send(call *client.Call) { h.calls = append(h.calls, call) }
func (h *host) Open()                  {}

func (h *host) SetTimer(timer *client.Timer) {
	length := min(max(timer.Duration, 0), time.Hour)
	if timer.Kind == client.Backoff && h.improvise != nil {
		length = time.Duration(h.improvise(client.DrawJitter, int64(time.Second)))
	}
	h.due[timer.ID] = *h.now + length
}

func (h *host) Draw(kind client.DrawKind, n int64) int64 {
	if h.improvise != nil {
		return h.improvise(kind, n)
	}
	if len(h.draws) == 0 || h.draws[0] < 0 || h.draws[0] >= n {
		h.drawsDiffer = true
		return 0
	}
	value := h.draws[0]
	h.draws = h.draws[1:]
	return value
}

// checkCall checks that the client has made the call that a step is about.
func (h *host) checkCall(step *scenario.Step) error {
	if step.ID < 1 || step.ID > len(h.calls) {
		return fmt.Errorf("does not call %v", step.Call)
	}
	if made := &h.calls[step.ID-1].Request; !made.Equal(step.Call) {
		return fmt.Errorf("calls %v, not %v with the arguments recorded", made, step.Call)
	}
	return nil
}

// guarded fits a step to a write that the client now makes behind a version check, though it was saved without one.
// So a saved run goes on showing a lock's other bugs once the lock has been made safe from the leader's race.
func (h *host) guarded(step *scenario.Step) *scenario.Step {
	if step.ID < 1 || step.ID > len(h.calls) {
		return step
	}
	made := &h.calls[step.ID-1].Request
	if made.Op == step.Call.Op || !made.Unguarded().Equal(step.Call) {
		return step
	}
	fitted := *step
	if fitted.Call = made; step.Outcome != nil && step.Outcome.Path != "" {
		fitted.Outcome = &scenario.Outcome{Children: []string{step.Outcome.Path}}
	}
	return &fitted
}

// inbox is a connection whose events are taken in order, apart from those of one
// session's end. A real server removes that session's nodes in the hash-set
// order of their whole paths, which changes with the root that a run is under.
type inbox struct {
	Conn
	// batches have left the connection. Within one, any event may come first.
	batches [][]znode.Event
	// lacksWatches is set from the resumption of a session that has watches until they are set again.
	lacksWatches bool
}

// collect takes the events that have arrived, as one batch or each as its own.
func (in *inbox) collect(together bool) {
	events, size := in.TakeEvents(), 1
	if together {
		size = max(len(events), 1)
	}
	in.batches = slices.AppendSeq(in.batches, slices.Chunk(events, size))
}

func (in *inbox) NextEvent() (znode.Event, bool) {
	if in.collect(false); len(in.batches) == 0 {
		return znode.Event{}, false
	}
	event := in.batches[0][0]
	return event, in.take(event)
}

// take removes an event, and reports whether it could come next.
func (in *inbox) take(want znode.Event) bool {
	if in.collect(false); len(in.batches) == 0 || !slices.Contains(in.batches[0], want) {
		return false
	}
	i := slices.Index(in.batches[0], want)
	in.batches[0] = slices.Delete(in.batches[0], i, i+1)
	if len(in.batches[0]) == 0 {
		in.batches = in.batches[1:]
	}
	return true
}
