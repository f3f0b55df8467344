// Package workload is what clients do with a lock. A workload is blocking Go on
// a client.Process, like the recipe that it calls, and tells the engine what it
// does through marks.
package workload

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/history"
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
	// guards is set when the lock protects data, and so has to be exclusive.
	guards bool
	// lockless is set when the recipe only lends its client profile.
	lockless bool
}

// Default is the workload of a scenario that names none.
const Default = "hold"

var workloads = []*Workload{
	{Name: "hold", Summary: "take the lock, keep it a while, release it", round: hold},
	{Name: "counter", Summary: "add one to a counter outside ZooKeeper, fenced if there is a token", round: counter, guards: true},
	{Name: "orders", Summary: "take an item from stock, with a new lock for each order and a 3 s limit", round: order, guards: true},
	{Name: "tickets", Summary: "sell a ticket, which takes 1 s, with a 3 s limit on the lock", round: sellTicket, guards: true},
	{Name: "tickets-unchecked", Summary: "tickets as published: sell even if the limit ran out", round: sellTicketRegardless, guards: true},
	{Name: "registry", Summary: "no lock: go on and off line in /servers and watch it, as published", round: publishedRegistry, lockless: true},
	{Name: "registry-repaired", Summary: "registry, surviving errors and expiry", round: repairedRegistry, lockless: true},
}

// TakesLocks is false for a workload that has no use for the recipe's lock.
func (w *Workload) TakesLocks() bool { return !w.lockless }

// Shows says why the workload on these recipes could never fail a property, if so.
func (w *Workload) Shows(property history.Property, all []recipes.Recipe) error {
	switch {
	case w.lockless && !slices.Contains([]history.Property{"", history.Progress, history.Panic}, property):
		return fmt.Errorf("%s takes no lock, so only progress and panic apply", w.Name)
	case property == history.Resource && !w.guards:
		return fmt.Errorf("%s has no data to protect; choose the workload counter, orders or tickets", w.Name)
	case property == history.Fairness && !slices.ContainsFunc(all, func(r recipes.Recipe) bool { return r.Fair }):
		return fmt.Errorf("%s does not promise to be fair", all[0].Name)
	case property == history.Herd && !slices.ContainsFunc(all, func(r recipes.Recipe) bool { return r.NoHerd }):
		return fmt.Errorf("%s does not promise to wake only one waiter", all[0].Name)
	default:
		return nil
	}
}

// Suits says why the workload cannot run on a recipe with that many threads, if so.
func (w *Workload) Suits(recipe *recipes.Recipe, threads int) error {
	switch {
	case w.guards && recipe.Permits > 1:
		return fmt.Errorf("%s needs an exclusive lock, and %s has %d permits", w.Name, recipe.Name, recipe.Permits)
	case w.lockless && threads > 1:
		return fmt.Errorf("%s runs one thread a client, not %d", w.Name, threads)
	default:
		return nil
	}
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
	Name     string
	Workload *Workload
	Recipe   *recipes.Recipe
	Threads  int
	// Rounds is how many come before the last one, which waits for the faults to end.
	Rounds int
	World  World
}

// World is the engine, as a workload sees it.
type World interface {
	// Mark must not keep its argument.
	Mark(*Mark)
	// Access applies an operation of a thread to the one Store, at once.
	Access(thread int, op StoreOp) StoreResult
}

// Play runs the part on p, as its main thread.
func (part *Part) Play(p *client.Process) {
	for thread := 1; thread < part.Threads; thread++ {
		p.Handle().Go(func() { part.playThread(p, thread) })
	}
	part.playThread(p, 0)
}

// parked is the state of a thread that does nothing more until the faults are over.
type parked struct{}

func (part *Part) playThread(p *client.Process, thread int) {
	a := &actor{Part: part, p: p, thread: thread}
	a.grips = a.fewGrips[:0]
	p.KeepState(a)
	for range part.Rounds {
		part.Workload.round(a)
	}
	a.mark(Mark{Kind: RoundsDone})
	p.KeepState(parked{})
	p.Await(&p.Quiet)
	p.KeepState(a)
	part.Workload.round(a)
	a.mark(Mark{Kind: Finished})
}
