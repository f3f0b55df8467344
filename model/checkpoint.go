package model

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/recipes"
)

// mergeAtCheckpoint returns the known node that has the fingerprint of the new step, if there is one. It turns checkpoints off
// if two paths with one fingerprint are seen to differ in their calls, timers or trace.
func (x *execution) mergeAtCheckpoint(n *shape) (known node, merged bool) {
	// When no thread is inside the recipe, only the workload has local variables, so the checker can take a checkpoint itself.
	if state, ok := x.process.Checkpoint(); ok && n.failure == nil && !x.assumed.falseCheckpoints {
		x.fingerprint(0, state)
	}
	id, merged := x.checkpoints[string(x.checkpoint)]
	if !merged {
		return known, false
	}
	known = x.node(id)
	sameCall := func(a, b *call) bool { return a.request.Equal(&b.request) }
	if known.trace != n.trace || !slices.Equal(known.timers, n.timers) || !slices.EqualFunc(known.calls, n.calls, sameCall) {
		x.found.falseCheckpoints = true
	}
	x.merges++
	return known, true
}

func (x *execution) noteCheckpoint(state client.Checkpoint, complete bool) {
	place, kind := client.FindCheckpoint()
	// The fingerprint reaches a lock only while the workload still refers to it, and a read lock only until its release begins.
	readerHidden := slices.ContainsFunc(x.done.acquires, func(t judge.Acquire) bool {
		return t.Mode == history.Shared && (t.State == judge.Releasing || kind == client.InThreadBody && t.Over())
	})
	if kind == client.InThreadBody {
		state.Live = append(slices.Clip(state.Live), x.built)
	}
	obstacle := ""
	switch {
	case kind == client.InHelper:
		obstacle = "it is not called directly from Acquire, Release or a function given to Go"
	case !complete:
		obstacle = "another thread is always inside the lock"
	case readerHidden:
		obstacle = "it comes after the release of a read side has begun"
	case !x.fingerprint(place, state):
		obstacle = "the lock or a live variable holds a map, a channel or a closure"
	}
	x.hints.note(place, obstacle)
}

// fingerprint encodes all that the process's future depends on. It fails if some value, such as a map, cannot be encoded.
func (x *execution) fingerprint(place uintptr, state client.Checkpoint) (ok bool) {
	// It is written beside the step's earlier fingerprint, which has to stand if this one is opaque.
	e := encoder{key: x.keys[0][:0], spans: x.spans[:0], constants: &x.constants}
	for _, n := range [...]int64{int64(place), int64(x.done.trace), x.done.acquireLimit} {
		e.number(uint64(n))
	}
	for i := 0; i < len(x.done.acquires) && x.done.trace != noTrace; i++ {
		e.flag(x.done.acquires[i].MadeNode)
	}
	e.flag(x.done.isReleasing())
	for _, t := range state.Timers {
		e.flag(x.isLong(t))
		if x.assumed.readsClock {
			e.number(uint64(t.Duration))
		}
	}
	x.encodeProcess(&e, &state)
	if x.spans = e.spans; !e.opaque && !x.config.Spec().KeepsWatching {
		x.checkpoint, x.hinted, x.keys = e.key, place != 0, [2][]byte{x.keys[1], e.key}
	}
	return !e.opaque
}

// encodeProcess writes what can be seen of a process. Of several watchers of one node, it leaves out those that nobody can hear,
// or a loop that sets its watch anew would never come round to the same state.
func (x *execution) encodeProcess(e *encoder, state *client.Checkpoint) {
	e.number(uint64(x.guids))
	e.number(uint64(x.clock))
	e.value(reflect.ValueOf(state).Elem())
	x.watched = x.watched[:0]
	for watch, signal := range state.Handle.Watchers() {
		next := reflect.ValueOf(signal)
		if heard := e.hasSeen(next); heard || !slices.Contains(x.watched, watch) {
			x.watched = append(x.watched, watch)
			e.number(uint64(watch.Kind) + 1)
			e.text(watch.Path)
			if e.flag(heard); heard {
				e.value(next)
			}
		}
	}
	e.number(0)
}

// hints has, for each place where the recipe has called Checkpoint, what has always kept it from being used, or "".
type hints map[uintptr]string

func (h hints) note(place uintptr, obstacle string) {
	if earlier, known := h[place]; !known || obstacle == "" && earlier != "" {
		h[place] = obstacle
	}
}

// uselessHints tells of the recipes' own checkpoints that have had no effect.
func (c *checker) uselessHints() (notes []string) {
	if c.assumed.falseCheckpoints && c.uses(Checkpoints) {
		return []string{"no Checkpoint has any effect, since two paths through one went on differently; name every live variable"}
	}
	all := hints{}
	for _, a := range c.automata {
		for place, obstacle := range a.hints {
			all.note(place, obstacle)
		}
	}
	for _, place := range slices.Sorted(maps.Keys(all)) {
		// A place is the address of the call, and FramesAt takes the one after that.
		if frame := client.FramesAt([]uintptr{place + 1})[0]; all[place] != "" && frame.Package() != reflect.TypeFor[recipes.Node]().PkgPath() {
			notes = append(notes, fmt.Sprintf("the Checkpoint at %s:%d has no effect, since %s", filepath.Base(frame.File), frame.Line, all[place]))
		}
	}
	return notes
}
