package history_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
)

// world generates histories of a lock service that is right, except that it lets
// someone in, or repeats a token, once in a while.
type world struct {
	kind             string // mutex, read-write or semaphore
	processes, locks int
	steps            int
	oneIn            int // the odds against each mistake
	seed             uint64
}

var worlds = rapid.Custom(func(t *rapid.T) world {
	return world{
		kind:      rapid.SampledFrom([]string{"mutex", "read-write", "semaphore"}).Draw(t, "kind"),
		processes: rapid.IntRange(2, 6).Draw(t, "processes"),
		locks:     rapid.IntRange(1, 3).Draw(t, "locks"),
		steps:     rapid.SampledFrom([]int{10, 40, 200, 2500}).Draw(t, "steps"),
		oneIn:     rapid.SampledFrom([]int{3, 30, 300, 1 << 30}).Draw(t, "oneIn"),
		seed:      rapid.Uint64().Draw(t, "seed"),
	}
})

// generator plays a world. Its idea of who holds is rough, since it only has to make
// both verdicts likely.
type generator struct {
	world
	*rand.Rand
	events   []Event
	open     map[[2]string]Event
	held     []Event
	sessions map[string]int
}

func (w world) history() []Event {
	g := generator{world: w, Rand: rand.New(rand.NewPCG(w.seed, 0)), open: map[[2]string]Event{}, sessions: map[string]int{}}
	for range w.steps {
		e := Event{Process: fmt.Sprint("c", g.IntN(w.processes)), Lock: fmt.Sprint("/", g.IntN(w.locks))}
		if call, ok := g.open[[2]string{e.Process, e.Lock}]; g.IntN(25) == 0 {
			g.notice(e)
		} else if ok {
			g.complete(call)
		} else {
			g.invoke(e)
		}
	}
	return g.events
}

func (g *generator) emit(e Event) {
	e.Time = time.Duration(len(g.events) / 2) // ties must not read as concurrency
	g.events = append(g.events, e)
}

func (g *generator) session(process string, age int) string {
	if g.IntN(4) == 0 {
		return ""
	}
	return fmt.Sprint(process, "-", g.sessions[process]-age)
}

func (g *generator) invoke(e Event) {
	e.F = Acquire
	switch g.kind {
	case "read-write":
		e.Mode = Mode(g.IntN(2))
	case "semaphore":
		e.Permits = 2 + g.IntN(8)/7
	}
	if k := slices.IndexFunc(g.held, func(h Event) bool { return sameSeat(h, e) }); k >= 0 && g.IntN(5) > 0 {
		e.F, e.Mode, e.Permits = Release, g.held[k].Mode, 0
	} else if g.IntN(20) == 0 {
		e.F, e.Permits = Release, 0
	}
	g.open[[2]string{e.Process, e.Lock}] = e
	g.emit(e)
}

func (g *generator) complete(e Event) {
	delete(g.open, [2]string{e.Process, e.Lock})
	e.Type = []Type{OK, OK, OK, OK, OK, OK, Failed, Info}[g.IntN(8)]
	rivals := map[string]bool{}
	for _, h := range g.held {
		if isRival(h, e) && (h.Mode == Exclusive || e.Mode == Exclusive) {
			rivals[h.Process] = true
		}
	}
	own := slices.IndexFunc(g.held, func(h Event) bool { return sameSeat(h, e) && h.Mode == e.Mode })
	switch {
	case e.F == Release && e.Type != Failed && own >= 0:
		g.held = slices.Delete(g.held, own, own+1)
	case e.F == Release || e.Type != OK:
	case len(rivals) >= max(e.Permits, 1) && g.IntN(g.oneIn) > 0:
		e.Type = Failed
	default:
		e.Session, e.HasToken = g.session(e.Process, g.IntN(10)/9), g.IntN(5) > 0
		if e.HasToken && g.IntN(g.oneIn) > 0 {
			e.Token = int64(len(g.events))
		}
		g.held = append(g.held, e)
	}
	e.Permits = 0
	g.emit(e)
}

func (g *generator) notice(e Event) {
	e.Type, e.F = Info, []Func{Expire, Expire, Lost, Crash}[g.IntN(4)]
	if e.F != Lost || g.IntN(2) == 0 {
		e.Lock = ""
	}
	if e.F == Expire {
		e.Session = g.session(e.Process, 0)
		g.sessions[e.Process]++
	}
	g.held = slices.DeleteFunc(g.held, func(h Event) bool {
		return h.Process == e.Process && (e.Lock == "" || e.Lock == h.Lock) &&
			(e.Session == "" || h.Session == "" || e.Session == h.Session)
	})
	for seat := range g.open {
		if e.F == Crash && seat[0] == e.Process {
			delete(g.open, seat)
		}
	}
	g.emit(e)
}

// agree compares Check with its twin, and returns the twin.
func agree(t rapid.TB, events []Event) *naive {
	j, n := Check(events), judgeNaively(events)
	certain := func(p Property) []int {
		if _, v, _ := j.Verdict(p); v != nil {
			return []int{v.Events[len(v.Events)-1]}
		}
		return nil
	}
	const format = "exclusion %v, fencing %v, holds %v, contended %v, overlaps %v, longest %v, unfinished %v"
	got := fmt.Sprintf(format, certain(Exclusion), certain(Fencing), j.Holds, j.Contended,
		j.StaleOverlaps, j.LongestStaleOverlap, j.Unfinished)
	want := fmt.Sprintf(format, n.exclusion, n.fencing, n.holds, n.contended,
		len(n.overlaps), n.longestOverlap(), n.waiting)
	if got != want {
		t.Fatalf("\nCheck: %s\nnaive: %s", got, want)
	}
	return n
}

func TestCheckAgreesWithItsTwin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { agree(t, worlds.Draw(t, "world").history()) })
}

// The seeds are fixed here, so that what they must reach is reached every time.
func TestTheTwinsAgreeOnEveryKindOfOutcome(t *testing.T) {
	seen := map[string]int{}
	for seed := range 600 {
		w := worlds.Example(seed)
		n := agree(t, w.history())
		seen[fmt.Sprint(w.kind, " conflict=", n.exclusion != nil, " chunks=", n.admitted > ChunkSize)]++
		seen[fmt.Sprint("fencing=", n.fencing != nil)]++
		seen[fmt.Sprint(w.kind, " overlaps=", n.overlaps != nil)]++
	}
	if want := 3*2*2 + 2 + 3*2; len(seen) != want {
		t.Errorf("%d of %d outcomes occur: %v", len(seen), want, seen)
	}
}

func TestHoldersAreCarriedAcrossChunks(t *testing.T) {
	take := func(process string, mode Mode) []Event {
		return []Event{{Process: process, F: Acquire, Mode: mode}, {Process: process, Type: OK, F: Acquire}}
	}
	visit := append(take("b", Shared), Event{Process: "b", Type: Info, F: Lost})
	for visits := range 3 * ChunkSize {
		// The last chunk of this legal twin differs only in what it carries over, and must not answer for it.
		if twin := Check(slices.Concat(slices.Repeat(visit, visits+1), take("c", Exclusive))); len(twin.Violations) > 0 {
			t.Fatalf("after %d visits alone: got %v", visits, twin.Violations)
		}
		events := slices.Concat(take("a", Shared), slices.Repeat(visit, visits), take("c", Exclusive))
		if _, v, _ := Check(events).Verdict(""); v == nil || !slices.Equal(v.Events, []int{1, len(events) - 1}) {
			t.Fatalf("after %d visits: got %v", visits, v)
		}
	}
}

func TestGeneratedHistoriesSurviveAFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { roundTrip(t, worlds.Draw(t, "world").history()) })
}

func roundTrip(t rapid.TB, events []Event) {
	var file bytes.Buffer
	if err := Write(&file, events); err != nil {
		t.Fatal(err)
	}
	again, err := historyfile.Read("h", &file)
	if err != nil || !slices.EqualFunc(again, events, func(a, b Event) bool { a.Line = b.Line; return a == b }) {
		t.Fatalf("%v:\n got %+v\nwant %+v", err, again, events)
	}
}
