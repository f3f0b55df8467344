package escape

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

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

// Guard checks the recipes of one search or replay.
type Guard struct {
	names string
	// sources are those of the recipes that are not built in.
	sources []*source
	peeks   atomic.Int32
	// The first escape ends every Run.
	once    sync.Once
	escaped chan struct{}
	err     *Error
}

// NewGuard returns an [*Error] for a recipe whose source shows an escape.
func NewGuard(all ...recipes.Recipe) (*Guard, error) {
	g := &Guard{escaped: make(chan struct{})}
	var names []string
	for _, recipe := range all {
		names = append(names, recipe.Name)
		if s := inspect(recipe); s != nil && len(s.escapes) > 0 {
			return nil, &Error{Recipe: recipe.Name, Causes: s.escapes}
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
	var causes []Cause
	for _, s := range g.sources {
		causes = append(causes, s.suspects...)
	}
	for _, s := range g.sources {
		causes = append(causes, Cause{File: s.at.File, Line: s.at.Line, Text: "in the code that this New reaches, look for map order (sort the keys), " +
			"the real clock (use Client.Now), other randomness (" + useRand + ") and shared state (" + useLock + ")"})
	}
	return &Error{Recipe: g.names, Symptom: symptom, Causes: causes}
}

func (g *Guard) report(symptom string, causes []Cause) {
	g.once.Do(func() {
		g.err = &Error{Recipe: g.names, Symptom: symptom, Causes: causes}
		close(g.escaped)
	})
}

// Run calls work on a goroutine of its own, and returns its error, or an
// [*Error] as soon as a recipe escapes. Go cannot end a goroutine, so work is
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
