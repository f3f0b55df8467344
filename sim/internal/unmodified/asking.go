package unmodified

import (
	"fmt"
	"runtime/pprof"
	"strings"
	"sync/atomic"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/sim/internal/engine"
)

// A lock may find out whether it still holds by asking the servers. While go-zookeeper has no connection it keeps
// such a call in a queue, where nothing on the wire shows it. Only the stacks of the client's goroutines do.

// labelKey is that of the profiler label which a client's goroutines inherit. lastLabel makes its values unique.
const labelKey = "zksim.client"

var lastLabel atomic.Int64

// reportAsking tells the judge, before a new hold begins, which earlier holders are silent because they wait for an answer.
func (r *run) reportAsking() {
	for _, t := range r.threads {
		if t.loss != nil && !t.loss.Fired() && !t.Muted && t.holds() > 0 {
			t.reportIfAsking()
		}
	}
}

// reportIfAsking does not count a lock that is still asking after two laps of the servers,
// since by then the library has failed its first call and it could have given its signal.
func (c *goClient) reportIfAsking() {
	if c.Link().State != engine.Connected && int(c.dials.Load()) <= 2*len(c.ring) && c.isInCall() {
		c.World.Events.Emit(event.Event{Kind: event.Asking, Client: c.ID})
	}
}

func (c *goClient) isInCall() bool {
	var stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a Builder never fails
	label := fmt.Sprintf("%q:%q", labelKey, c.label)
	for stack := range strings.SplitSeq(stacks.String(), "\n\n") {
		if strings.Contains(stack, label) && strings.Contains(stack, ".(*Conn).request+") {
			return true
		}
	}
	return false
}
