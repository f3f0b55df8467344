package escape

import (
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/zksim/zksim/internal/client"
)

// Watch is how a guarded goroutine tells its watchdog that it is making progress.
type Watch struct {
	guard  *Guard
	strict bool
	// asked is set by the watchdog at each tick and cleared by Beat, so nearly every Beat costs only a load.
	asked atomic.Bool

	// Only the watchdog uses these: the goroutine's id, and the number of ticks since its last Beat.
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
	if w.strict && !onEngineGoroutine() {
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
	runtime.Gosched() // a worker that is only waiting for a processor gets to run first
	if w.asked.Swap(true) {
		w.silent++
	} else {
		w.silent = 0
	}
	// The engine itself can be silent for long while it judges a large run, so dump only at powers of two.
	overdue := w.silent >= stallTicks && w.silent&(w.silent-1) == 0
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

// explain turns the runtime's state of a stuck thread into advice.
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
