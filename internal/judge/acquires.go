package judge

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// The rules in this file look at acquires alone, so that the model checker can apply them to its states too.

// Acquire is how far one acquire, and the hold that came of it, has got.
type Acquire struct {
	event.Acquire
	Thread  int
	Session znode.SessionID
	State   State
	// Lost is set once the lost signal has ended the hold, ahead of its release.
	Lost bool
	// MadeNode is set once the acquire has created an ephemeral node.
	MadeNode bool
	// Err is why the acquire or its release failed.
	Err string
}

// State is a stage in the life of an Acquire.
type State uint8

// The states.
const (
	Waiting State = iota
	Holding
	Releasing
	GaveUp
	Released
)

// Over reports whether the acquire has failed, or its release has returned.
func (a *Acquire) Over() bool { return a.State >= GaveUp }

// Acquires are those of one client, in the order of their IDs.
type Acquires []Acquire

// At is the acquire with that ID.
func (as Acquires) At(id int) *Acquire { return &as[id-1] }

var stateAfter = [...]State{
	event.Acquiring: Waiting, event.Acquired: Holding, event.AcquireFailed: GaveUp,
	event.Releasing: Releasing, event.Released: Released, event.ReleaseFailed: Released, event.Lost: Holding,
}

// Apply follows an event of the client's.
func (as *Acquires) Apply(e *event.Event) {
	if int(e.Kind) >= len(stateAfter) {
		return
	}
	if e.Kind == event.Acquiring {
		*as = append(*as, Acquire{Thread: e.Thread})
	}
	a := as.At(e.Acquire.ID)
	a.Acquire, a.Session, a.State, a.Err, a.Lost = e.Acquire, e.Session, stateAfter[e.Kind], e.Err, a.Lost || e.Kind == event.Lost
}

// Abandoned is the rule of orphan. It reports whether nobody holds or waits with the node that an acquire made.
//
// A later acquire of the same thread that has made no node may have taken that one over. That does not count
// if the try before it failed too, or the verdict would depend on whether the run happens to end during a try.
func (as Acquires) Abandoned(id int) bool {
	own, failing := as.At(id), false
	for _, later := range as[id:] {
		if later.Thread != own.Thread {
			continue
		}
		if !later.Over() && !later.MadeNode && (later.State != Waiting || !failing) {
			return false
		}
		failing = later.State == GaveUp
	}
	return own.Over()
}

// Downgrades reports whether an acquire's thread was already holding when it began. Fairness does not apply to it.
func (as Acquires) Downgrades(id int) bool {
	for _, earlier := range slices.Backward(as[:id-1]) {
		if earlier.Thread == as.At(id).Thread && !earlier.Reentry {
			return earlier.State == Holding
		}
	}
	return false
}

// Permits is how many may hold a recipe's lock at once.
func Permits(recipe *recipes.Recipe) int { return max(recipe.Permits, 1) }

// MustWaitFor is the rule of fairness. It reports whether a holder that came after a waiter should have let it go first.
// A reader may pass a reader, and a semaphore may let in several at once, in any order:
// so fairness fails only when too few permits are left for the waiters that have been overtaken.
func MustWaitFor(holder, waiter history.Mode) bool {
	return holder == history.Exclusive || waiter == history.Exclusive
}

// Notices is the other half of the rule of orphan. It reports whether a request lists, reads or collides with the node at path.
func Notices(request *znode.Request, path string) bool {
	if request.Op == znode.GetChildren {
		if dir, _ := znode.Split(path); request.Path == dir {
			return true
		}
	}
	return request.Path == path || slices.ContainsFunc(request.Ops, func(op znode.Request) bool { return op.Path == path })
}

// ManyLeftovers is how many of its acquires must have left something behind, for a thread to count as leaving more and more.
const ManyLeftovers = 3

// Occupancy counts the threads that hold a lock, and those that wait for it, by mode.
type Occupancy struct{ Holders, Waiters [2]int }

// Occupancy counts the holds and waits among the acquires, apart from re-entries.
// It reports false if a release is under way, since that is about to change the count.
func (as Acquires) Occupancy() (o Occupancy, steady bool) {
	for i := range as {
		switch a := &as[i]; {
		case a.State == Releasing:
			return o, false
		case a.State == Holding && !a.Reentry:
			o.Holders[a.Mode]++
		case a.State == Waiting && !a.Reentry:
			o.Waiters[a.Mode]++
		}
	}
	return o, true
}

// With adds two counts together.
func (o Occupancy) With(other Occupancy) Occupancy {
	for mode := range o.Holders {
		o.Holders[mode] += other.Holders[mode]
		o.Waiters[mode] += other.Waiters[mode]
	}
	return o
}

// LeavesRoom is the rule of progress for waiters that sleep. It reports whether one of them could hold beside the holders.
func (o Occupancy) LeavesRoom(permits int) bool {
	writers, readers := o.Holders[history.Exclusive], o.Holders[history.Shared]
	if o.Waiters[history.Exclusive] > 0 { // readers may rightly queue behind a writer
		return readers == 0 && writers < permits
	}
	return o.Waiters[history.Shared] > 0 && writers == 0 && (permits == 1 || readers < permits)
}

// HerdSize is the rule of herd: a change for which ReleasesExclusively holds must not wake this many acquires for which WaitsExclusively does.
const HerdSize = 2

// ReleasesExclusively reports whether the acquire is an exclusive one whose release has begun.
func (a *Acquire) ReleasesExclusively() bool {
	return a.Mode == history.Exclusive && (a.State == Releasing || a.State == Released)
}

// WaitsExclusively reports whether the acquire is an exclusive one that has yet to return.
func (a *Acquire) WaitsExclusively() bool { return a.Mode == history.Exclusive && a.State == Waiting }
