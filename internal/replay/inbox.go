package replay

import (
	"slices"

	"github.com/zksim/zksim/internal/zk/znode"
)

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
