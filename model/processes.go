package model

import (
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/recipes"
)

// maxParked is how many processes an automaton keeps at the nodes that they have just reached.
// The first edge from such a node then needs no replay.
const maxParked = 12

// processes are the executions of one automaton.
type processes struct {
	watchdog client.Watchdog
	// all is those that are parked, oldest first, those that are spare, and those that are running.
	all, parked, spare []*execution
	begun              int
}

// workspace is the memory that an execution hands on to the next.
type workspace struct {
	pool   client.Pool
	memory workload.Memory
	events event.Stream
	// recipe is the client's recipe, wrapped so that it records in built each lock that it creates.
	recipe recipes.Recipe
	built  []recipes.Lock
}

func (a *automaton) newExecution() *execution {
	w := &workspace{recipe: *a.config.Recipe(a.id)}
	build := w.recipe.New
	w.recipe.New = func(handle recipes.Client, path string) (recipes.Lock, error) {
		lock, err := build(handle, path)
		w.built = append(w.built, lock)
		return lock, err
	}
	a.all = append(a.all, &execution{workspace: w})
	return a.all[len(a.all)-1]
}

// processAt returns an execution whose process is at n. The caller must end or park it.
func (a *automaton) processAt(n node) *execution {
	if i := slices.IndexFunc(a.parked, func(x *execution) bool { return x.at == n.id }); i >= 0 {
		x := a.parked[i]
		a.parked = slices.Delete(a.parked, i, i+1)
		a.limits.spend(executionWork)
		return x
	}
	a.limits.spend(executionWork + stepWork*int(n.depth))
	x := a.begin(n.life)
	x.repeat(n)
	return x
}

// begin makes a process that has yet to start.
func (a *automaton) begin(life int) *execution {
	if len(a.spare) == 0 {
		a.spare = append(a.spare, a.newExecution())
	}
	x := a.spare[len(a.spare)-1]
	a.spare, a.begun = a.spare[:len(a.spare)-1], a.begun+1
	*x = execution{automaton: a, workspace: x.workspace, serial: a.begun, clock: client.CalendarStart, guids: life * guidsPerLife, done: x.done}
	x.part = a.config.Part(a.id, &x.events, &x.data)
	x.part.Recipe, x.part.Memory, x.built = &x.recipe, &x.memory, x.built[:0]
	x.events.Reset(x, false)
	x.events.Subscribe(x)
	x.pool.Watchdog = a.watchdog
	x.pool.Recycle(false)
	x.memory.Recycle()
	x.process = client.NewProcess(a.id, client.ProfileOf(x.recipe.Profile), x, &x.pool, x.play)
	x.process.Name = x.part.Name
	return x
}

func (x *execution) play() { x.part.Play(&x.process.Scheduler, x.process) }

func (x *execution) park(at node) {
	if len(x.parked) == maxParked {
		x.parked[0].end()
		x.parked = slices.Delete(x.parked, 0, 1)
	}
	x.at, x.parked = at.id, append(x.parked, x)
}

func (x *execution) end() {
	x.found.add(assumptions{Looks: x.process.Looks})
	x.outcome, x.transcript, x.process.OnCheckpoint = nil, nil, nil
	x.process.Stop()
	x.spare = append(x.spare, x)
}

// endAll ends the processes and their coroutines, which must not outlast the watchdog.
func (a *automaton) endAll() {
	for _, x := range a.all {
		if !slices.Contains(a.spare, x) {
			x.end()
		}
		x.pool.Close()
	}
	a.parked = nil
}
