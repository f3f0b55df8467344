package escape

import (
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/zksim/zksim/internal/client"
)

// Watch is the line between a guarded goroutine and its watchdog.
type Watch struct {
	guard  *Guard
	strict bool
	// asked is set by the watchdog and cleared by Beat, which so needs only a load nearly every time.
	asked atomic.Bool

	// The rest is the watchdog's: the goroutine's id, and how many ticks it has let pass.
	worker string
	silent int
}

// Beat implements client.Watchdog.
func (w *Watch) Beat() {
	if w.asked.Load() {
		w.asked.Store(false)
	}
}

// Enter implements client.Watchdog.
func (w *Watch) Enter() {
	if w.strict && !onEngine() {
		w.Stray()
	}
}

// Stray implements client.Watchdog. It parks the goroutine, since a panic on one
// that the recipe started would end the program.
func (w *Watch) Stray() {
	caller := parseGoroutine(dump(false))
	frames := client.InRecipe(append(caller.stack, caller.origin))
	w.guard.report("its Client is called from outside its threads", blame(frames, client.StrayAdvice))
	select {}
}

func (w *Watch) tick() {
	runtime.Gosched() // go behind a worker that is only waiting for a processor
	if w.asked.Swap(true) {
		w.silent++
	} else {
		w.silent = 0
	}
	// The engine itself may be silent for long, as it judges a large run, so the dumps thin out.
	overdue := w.silent >= patience && w.silent&(w.silent-1) == 0
	if !overdue && (w.guard.Trusted() || w.guard.peeks.Add(1) > maxPeeks) {
		return
	}
	switch state, frames := findRecipe(w.worker); {
	case state == "sleep":
		w.guard.report("", blame(frames, "sleeps in real time; "+useSleep))
	case overdue && state != "" && !strings.HasPrefix(state, "GC ") && w.asked.Load():
		w.guard.report("a thread has not come back to the engine", blame(frames, explain(state)))
	}
}

// explain says what a thread that is stuck in a state of the runtime's is doing.
func explain(state string) string {
	switch {
	case strings.HasPrefix(state, "chan "), strings.HasPrefix(state, "select"):
		return "waits on a channel; " + useSignal
	case strings.Contains(state, "Mutex"):
		return "waits for a sync mutex, which another thread keeps across a blocking call; use a recipes.Mutex"
	case strings.HasPrefix(state, "sync."):
		return "waits in " + state + "; " + useSignal
	case strings.HasPrefix(state, "runn"), state == "preempted":
		return "loops, and nothing changes until it blocks; wait with Client.Wait or Client.Sleep"
	default:
		return "waits for something outside (" + state + "); block only in the methods of Client"
	}
}
