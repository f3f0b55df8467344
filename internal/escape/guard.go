// Package escape catches recipe code that reaches past its Client, to a bare
// goroutine, the real clock or memory that outlives a run. Left alone, such code
// hangs an engine or earns a verdict that means nothing.
//
// No one check sees every escape. A [Guard] reads the source, where there is
// any, and watches the code as it runs; and an engine that finds a run to be
// unrepeatable asks it for the likely cause.
package escape

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
)

// The watchdog counts ticks and not time, so that a suspended or overloaded machine raises no alarm.
const (
	tick = 125 * time.Millisecond
	// stallTicks is how many ticks a recipe may spend on one input. It needs microseconds.
	stallTicks = 16
	// maxPeeks is how many early goroutine dumps are taken, in case one catches a short time.Sleep.
	maxPeeks = 4
)

// shownCauses bounds a list of causes in a message.
const shownCauses = 5

// What to do instead.
const (
	useGo     = "start threads with Client.Go"
	useSignal = "use a recipes.Latch or another Signal, and wait with Client.Wait"
	useSleep  = "use Client.Sleep"
	useRand   = "use Client.Rand, Client.Jitter or Client.GUID"
	useLock   = "keep state in the Lock that New returns"
)

// Guard checks the recipes of one search or replay.
type Guard struct {
	names string
	// sources are those of the recipes that are not built in.
	sources []*source
	peeks   atomic.Int32
	// The first escape ends every Run.
	once    sync.Once
	escaped chan struct{}
	err     *recipes.EscapeError
}

// NewGuard returns an [*recipes.EscapeError] for a recipe whose source shows an escape.
func NewGuard(all ...recipes.Recipe) (*Guard, error) {
	g := &Guard{escaped: make(chan struct{})}
	var names []string
	for _, recipe := range all {
		names = append(names, recipe.Name)
		if s := inspect(recipe); s != nil && len(s.escapes) > 0 {
			return nil, &recipes.EscapeError{Recipe: recipe.Name, Causes: s.escapes}
		} else if s != nil {
			g.sources = append(g.sources, s)
		}
	}
	g.names = strings.Join(names, ",")
	return g, nil
}

// Trusted reports whether every recipe is built in, and so known to be repeatable.
func (g *Guard) Trusted() bool { return len(g.sources) == 0 }

// Workers is how many of the wanted workers may run at once: only one, if runs would race on a recipe's variables.
func (g *Guard) Workers(wanted int) int {
	if slices.ContainsFunc(g.sources, func(s *source) bool { return s.races }) {
		return 1
	}
	return wanted
}

// Unrepeatable is the error for something, such as a seed, that has given two different runs.
func (g *Guard) Unrepeatable(what string) error {
	symptom := what + " ran differently the second time"
	if g.Trusted() {
		return fmt.Errorf("%s: %s", g.names, symptom)
	}
	var causes []recipes.EscapeCause
	for _, s := range g.sources {
		causes = append(causes, s.suspects...)
	}
	for _, s := range g.sources {
		causes = append(causes, recipes.EscapeCause{File: s.at.File, Line: s.at.Line, Text: "in the code that this New reaches, look for map order (sort the keys), " +
			"the real clock (use Client.Now), other randomness (" + useRand + ") and shared state (" + useLock + ")"})
	}
	return &recipes.EscapeError{Recipe: g.names, Symptom: symptom, Causes: causes}
}

func (g *Guard) report(symptom string, causes []recipes.EscapeCause) {
	g.once.Do(func() {
		g.err = &recipes.EscapeError{Recipe: g.names, Symptom: symptom, Causes: causes}
		close(g.escaped)
	})
}

// Run calls work on a goroutine of its own, and returns its error, or an
// [*recipes.EscapeError] as soon as a recipe escapes. Go cannot end a goroutine, so work is
// then abandoned, and the caller must not touch anything that work writes to.
func (g *Guard) Run(work func(*Watch) error) error {
	unread := slices.ContainsFunc(g.sources, func(s *source) bool { return !s.read })
	return g.run(&Watch{guard: g, strict: unread}, work)
}

// RunStrictly is Run, but checks on which goroutine every Client call is made.
// That is slow, so Run only does it for a recipe whose source is not there.
func (g *Guard) RunStrictly(work func(*Watch) error) error {
	return g.run(&Watch{guard: g, strict: true}, work)
}

func (g *Guard) run(w *Watch, work func(*Watch) error) error {
	worker, done := make(chan string, 1), make(chan error, 1)
	go func() {
		var err error
		returned := false
		defer func() {
			if value := recover(); value != nil {
				panic(value) // a bug in the engine, since a recipe's panic is caught in its thread
			} else if !returned {
				g.report("a thread ends its goroutine, as t.Fatal and runtime.Goexit do; return an error, or panic", nil)
			}
			done <- err
		}()
		worker <- parseGoroutine(dump(false)).id
		err, returned = work(w), true
	}()
	w.worker = <-worker

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			w.tick()
		case <-g.escaped:
			return g.err
		case err := <-done:
			select {
			case <-g.escaped:
				return g.err
			default:
				return err
			}
		}
	}
}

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
