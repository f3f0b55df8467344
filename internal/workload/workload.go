// Package workload is what clients do with a lock. A workload is blocking Go on
// a client.Process, like the recipe that it calls, and tells the engine what it
// does through marks.
package workload

import (
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/recipes"
)

// LockPath is where every workload keeps its lock.
const LockPath = "/locks"

// Workload is what each thread of each client does in one round.
type Workload struct {
	Name    string
	Summary string
	round   func(*actor)
}

var workloads = []*Workload{
	{Name: "hold", Summary: "take the lock, keep it a while, release it", round: hold},
}

// All lists the workloads.
func All() []*Workload { return workloads }

// Lookup finds a workload by name.
func Lookup(name string) (*Workload, error) {
	known := make([]string, len(workloads))
	for i, w := range workloads {
		known[i] = w.Name
	}
	i, err := names.Index("workload", name, known)
	if err != nil {
		return nil, err
	}
	return workloads[i], nil
}

// Part is one client's share of a run.
type Part struct {
	Workload *Workload
	Recipe   *recipes.Recipe
	Threads  int
	// Rounds is how many come before the last one, which waits for the faults to end.
	Rounds int
	World  World
}

// World is the engine, as a workload sees it.
type World interface {
	Mark(Mark)
}

// Play runs the part on p, as its main thread.
func (part *Part) Play(p *client.Process) {
	for thread := 1; thread < part.Threads; thread++ {
		p.Handle().Go(func() { part.playThread(p, thread) })
	}
	part.playThread(p, 0)
}

func (part *Part) playThread(p *client.Process, thread int) {
	a := &actor{Part: part, p: p, thread: thread}
	for range part.Rounds {
		part.Workload.round(a)
	}
	a.mark(Mark{Kind: RoundsDone})
	p.Await(&p.Quiet)
	part.Workload.round(a)
	a.mark(Mark{Kind: Finished})
}
