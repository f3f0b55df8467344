package engine

import (
	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario/trace"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// scene is what faults act on.
type scene struct {
	net     *ensemble.Network
	servers Servers
	clients clients
}

// clients are those of a Run or of a Service, by number, as the faults need them.
type clients interface {
	// victim is the machine of the client that a fault is about to strike, or nil if it is gone.
	victim(*faults.Fault) *ensemble.Node
	link(id int) *Link
	// drop is Library.Drop.
	drop(id int, atOnce bool)
	crash(id int)
	// claim is the node that the client has made for a lock, or "".
	claim(id int) string
	lockDirectory() string

	// spared reports whether steps no longer bring on faults.
	spared() bool
	// stretch says that a fault is due in the hold that a client has just begun.
	stretch(id int, f *faults.Fault)
	// recovered says that a fault has struck or healed at its time.
	recovered()

	// narrate tells of a fault that one client may notice, or any if id is 0.
	// The text is empty unless narrating.
	narrate(id int, text string)
	narrating() bool
	// witness is shown each fault that strikes.
	witness(*blow)
}

// hosted is the clients of a run.
type hosted struct{ *Run }

func (h hosted) victim(f *faults.Fault) *ensemble.Node {
	if host := &h.hosts[f.Client-1]; host.Process() != nil {
		return &host.Node
	}
	return nil
}

func (h hosted) link(id int) *Link        { return h.hosts[id-1].library.Link() }
func (h hosted) drop(id int, atOnce bool) { h.hosts[id-1].library.Drop(atOnce) }
func (h hosted) claim(id int) string      { return h.Stage.Claim(id) }
func (h hosted) lockDirectory() string    { return workload.LockPath }
func (h hosted) spared() bool             { return h.quiet }
func (h hosted) narrating() bool          { return h.Stage.Recording() }

func (h hosted) crash(id int) {
	h.Stage.Crash(id)
	h.hosts[id-1].powerOff()
	if h.Meter != nil {
		h.Meter.replace()
	}
}

// stretch makes a hold outlast its fault, and a redial after that, where runs are too few to leave this to chance.
func (h hosted) stretch(id int, f *faults.Fault) {
	if h.RealTime && h.regime.work.fixed == 0 {
		h.hosts[id-1].leastWork = f.At + f.For + client.ProfileOf(recipes.Go).LapPause*5/4
	}
}

func (h hosted) recovered() {
	h.unsettle()
	h.Review()
}

func (h hosted) narrate(id int, text string) {
	h.Stage.Fault(id, text)
	if h.tracing {
		h.addLine(trace.Fault, text)
	}
}
