package model

import (
	"math/bits"
	"math/rand/v2"
)

// A recipe may make a name of its own from Rand, in any spelling. Such draws are told by their effect on its calls, and then treated as GUIDs.

// nameTrials is how many sets of values must all give different calls. A name with under a thousand values is unlikely to manage that.
const nameTrials = 96

// widths is a set of bounds of draws, each known by its number of bits.
type widths uint64

func widthOf(bound int64) widths { return 1 << bits.Len64(uint64(bound)) }

// scattered is a value below n, which has nothing in common with that of another seed.
func scattered(seed, stream uint64, n int64) int64 {
	return rand.New(rand.NewPCG(seed, stream)).Int64N(n)
}

// noteSampled counts the draws that follow one input as wide if they are so together, as the letters of a name are.
// If they are also too many to try in each combination, they are taken for a name at once.
func (x *execution) noteSampled(bound int64) {
	const mostTried = 6
	x.sampledBounds = append(x.sampledBounds, bound)
	width, values, count := widthOf(bound), 1.0, 0
	for _, n := range x.sampledBounds {
		if widthOf(n) == width {
			values, count = values*float64(n), count+1
		}
	}
	if values >= wideBound {
		if x.wide |= width; count > mostTried {
			x.found.addName(width)
		}
	}
}

func (a *assumptions) addName(width widths) { a.names, a.Identity = a.names|width, true }

// findNames sees whether the calls after a step have names that come from the wide draws so far. The search then starts again.
func (a *automaton) findNames(last step, wide widths) {
	path := append(a.pathTo(nil, last.from), last)
	for ; wide != 0; wide &= wide - 1 {
		if width := wide & -wide; a.callsAlwaysDiffer(path, width) {
			a.found.addName(width)
		}
	}
}

// callsAlwaysDiffer plays a path again and again, with other values for its draws of one width.
func (a *automaton) callsAlwaysDiffer(path []step, width widths) bool {
	seen := map[string]bool{}
	for trial := range uint64(nameTrials) {
		x := a.begin(path[0].from.life)
		x.varied, x.variation = width, trial<<32
		t := transcript{sited: true}
		played := x.transcribe(&t, path[:len(path)-1])
		t.key = t.key[:0]
		played = played && x.transcribe(&t, path[len(path)-1:])
		if x.end(); !played || seen[string(t.key)] {
			return false
		}
		seen[string(t.key)] = true
	}
	return true
}
