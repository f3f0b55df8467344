// Package workload is what clients do with a lock. A workload is blocking Go on a client.Scheduler,
// works with any kind of client, and tells the run's event stream what it does.
package workload

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/recipes"
)

// LockPath is where every workload keeps its lock.
const LockPath = "/locks"

// Workload is what each thread of each client does in one round.
type Workload struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Spec is what judges it.
	Spec  *judge.Spec `json:"-"`
	round func(*thread)
	// guards is set when the lock protects data, and so has to be exclusive.
	guards bool
}

// Default is the workload of a scenario that names none.
const Default = "hold"

var workloads = []Workload{
	{Name: "hold", Summary: "take the lock, keep it a while, release it", Spec: judge.Lock, round: useLock},
	{Name: "counter", Summary: "add one to a counter outside ZooKeeper, fenced if there is a token", Spec: judge.Lock, round: counter, guards: true},
	{Name: "orders", Summary: "take an item from stock, with a new lock for each order and a 3 s limit", Spec: judge.Lock, round: order, guards: true},
	{Name: "tickets", Summary: "sell a ticket, which takes 1 s, with a 3 s limit on the lock", Spec: judge.Lock, round: sellTicket, guards: true},
	{Name: "tickets-unchecked", Summary: "tickets as published: sell even if the limit ran out", Spec: judge.Lock, round: sellTicketRegardless, guards: true},
	{Name: "registry", Summary: "no lock: go on and off line in /servers and watch it, as published", Spec: judge.Registry, round: publishedRegistry},
	{Name: "registry-repaired", Summary: "registry, surviving errors and expiry", Spec: judge.Registry, round: repairedRegistry},
}

// Shows says why the workload on these recipes could never fail a property, if so.
func (w *Workload) Shows(property history.Property, all []recipes.Recipe) error {
	switch {
	case property != "" && !slices.Contains(w.Spec.Properties, property):
		return fmt.Errorf("%s tests a %s, so only %s apply", w.Name, w.Spec.Name, names.JoinWithAnd(names.Strings(w.Spec.Properties)))
	case property == history.Resource && !w.guards:
		return fmt.Errorf("%s has no data to protect; choose the workload counter, orders or tickets", w.Name)
	case property == history.Fairness && !slices.ContainsFunc(all, func(r recipes.Recipe) bool { return r.Fair }):
		return fmt.Errorf("%s does not promise to be fair", all[0].Name)
	case property == history.Deadline && !slices.ContainsFunc(all, func(r recipes.Recipe) bool { return r.Timed || r.Cancellable }):
		return fmt.Errorf("%s takes no limit", all[0].Name)
	case property == history.Herd && !slices.ContainsFunc(all, func(r recipes.Recipe) bool { return r.NoHerd }):
		return fmt.Errorf("%s does not promise to wake only one waiter", all[0].Name)
	default:
		return nil
	}
}

// Suits says why the workload cannot run on a recipe with that many threads, if so.
func (w *Workload) Suits(recipe *recipes.Recipe, threads int) error {
	switch {
	case w == Election && recipe.Workload != w.Name:
		return fmt.Errorf("%s is a lock, and not a candidate in an election", recipe.Name)
	case w.guards && recipe.Permits > 1:
		return fmt.Errorf("%s needs an exclusive lock, and %s has %d permits", w.Name, recipe.Name, recipe.Permits)
	case !w.Spec.HasHolds && threads > 1:
		return fmt.Errorf("%s runs one thread a client, not %d", w.Name, threads)
	default:
		return nil
	}
}

// All lists the workloads.
func All() []Workload { return workloads }

// Lookup finds a workload by name.
func Lookup(name string) (*Workload, error) {
	if name == Election.Name {
		return Election, nil
	}
	return names.Find("workload", name, workloads, func(w Workload) string { return w.Name })
}

// Part is one client's share of a run.
type Part struct {
	ID       int
	Name     string
	Workload *Workload
	Recipe   *recipes.Recipe
	Threads  int
	// Rounds is how many come before the last one, which waits for the faults to end.
	Rounds int
	Events *event.Stream
	Store  *Store
	// Memory may be nil.
	Memory *Memory
}

// Play runs the part on a client, as the main thread of that client's scheduler.
func (part *Part) Play(s *client.Scheduler, c client.Client) {
	for number := 1; number < part.Threads; number++ {
		s.Go(func() { part.playThread(s, c, number) })
	}
	part.playThread(s, c, 0)
}

// parked is the state of a thread that does nothing more until the faults are over.
type parked struct{}

func (part *Part) playThread(s *client.Scheduler, c client.Client, number int) {
	t := part.memory().threads.New()
	t.Part, t.scheduler, t.client, t.number, t.holds = part, s, c, number, t.fewHolds[:0]
	s.KeepState(t)
	for range part.Rounds {
		part.Workload.round(t)
	}
	t.emit(event.Event{Kind: event.RoundsDone})
	s.KeepState(parked{})
	s.Await(&s.Quiet)
	s.KeepState(t)
	part.Workload.round(t)
	t.emit(event.Event{Kind: event.Finished})
}
