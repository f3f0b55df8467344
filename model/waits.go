package model

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/client"
)

// wait is where one choice of a step's draws has led, and the total length of the lock's own timers there.
type wait struct {
	to     node
	length time.Duration
}

func (x *execution) waitLength() (total time.Duration) {
	for _, t := range x.process.Timers() {
		if t.Kind == client.Exact {
			total += t.Duration
		}
	}
	return total
}

// joinWait returns the node of an earlier choice of the same step's draws, if all that is seen to differ is the length of a timer.
// A loop with a random back-off would otherwise branch in each lap.
func (a *automaton) joinWait(n *shape, length time.Duration) (known node, joined bool) {
	first := slices.IndexFunc(a.waits, func(w wait) bool { return w.to.shape == n })
	sameLength := func(w wait) bool { return w.to.shape == n && w.length == length }
	if first < 0 || a.assumed.falseWaits || a.assumed.readsClock || slices.ContainsFunc(a.waits, sameLength) {
		return known, false
	}
	return a.waits[first].to, true
}
