package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// checkHerd counts the waiters that a change wakes, if the change is part of a release.
func (l *lockRules) checkHerd(c *contender, id int, change znode.Event) {
	if !c.Recipe.NoHerd || !c.acquires.At(id).ReleasesExclusively() {
		return
	}
	woken := make([]string, 0, HerdSize)
	for i := range l.contenders {
		other := &l.contenders[i]
		for _, waiter := range other.waiting {
			if other.Recipe == c.Recipe && other.alive() && other.acquires.At(waiter).WaitsExclusively() &&
				other.isWokenBy(waiter, change) && l.hasPlace(other, waiter) {
				woken = append(woken, other.thread(waiter))
			}
		}
	}
	if len(woken) >= HerdSize {
		const shown = 4
		why := cause("wakes-several")
		if l.renumbering {
			why = numbersRanOut
		} else if l.anyWaitsWithEarlierNode() {
			why = nodeOfEarlierAcquire
		}
		l.report(why.of(history.Herd), fmt.Sprintf("one release by %s wakes %d waiters (%s)",
			c.thread(id), len(woken), strings.Join(woken[:min(len(woken), shown)], ", ")), scenario.Blame{Threads: woken, Nodes: []string{change.Path}})
	}
}

// hasPlace is false for a waiter that has lost its node and does not know yet. The waiter behind it rightly watches the same node as it does.
func (l *lockRules) hasPlace(c *contender, id int) bool {
	a := c.acquires.At(id)
	return !a.MadeNode || slices.ContainsFunc(l.nodes, func(n node) bool { return n.acquire() == a })
}
