package replay

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// host is the replayer's side of one client. It is a client.Host that only takes notes.
type host struct {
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
