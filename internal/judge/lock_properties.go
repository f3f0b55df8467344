package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
)

// checkFairness checks, as a hold begins, that no acquire with an older node is still waiting.
func (l *lockRules) checkFairness(c *contender, id int) {
	holder := c.acquires.At(id)
	own := slices.IndexFunc(l.nodes, func(n node) bool { return n.acquire() == holder && n.session == holder.Session })
	if !c.Recipe.Fair || own <= 0 || c.acquires.Downgrades(id) {
		return
	}
	overtaken := 0
	for _, n := range l.nodes[:own] {
		if waiter := n.acquire(); waiter.State == Waiting && n.owner.Recipe == c.Recipe &&
			MustWaitFor(holder.Mode, waiter.Mode, l.nodes[own].path, n.path) {
			overtaken++
		}
		if overtaken == Permits(c.Recipe) {
			l.report(history.Fairness, fmt.Sprintf("%s overtakes %s, whose claim %s is older", c.thread(id), n.owner.thread(n.id), n.path), nil, n.path)
			return
		}
	}
}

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
		l.report(history.Herd, fmt.Sprintf("one release by %s wakes %d waiters (%s)",
			c.thread(id), len(woken), strings.Join(woken[:min(len(woken), shown)], ", ")), nil)
	}
}

// hasPlace is false for a waiter that has lost its node and does not know yet. The waiter behind it rightly watches the same node as it does.
func (l *lockRules) hasPlace(c *contender, id int) bool {
	a := c.acquires.At(id)
	return !a.MadeNode || slices.ContainsFunc(l.nodes, func(n node) bool { return n.acquire() == a })
}

func (n *node) leftBehind() bool { return !n.owner.crashed && n.owner.acquires.Abandoned(n.id) }

func (l *lockRules) checkOrphans() {
	for _, n := range l.nodes {
		if !n.leftBehind() {
			continue
		}
		how := "after its release"
		if n.acquire().State == GaveUp {
			how = "after its acquire failed"
		}
		if err := n.acquire().Err; err != "" {
			how += " (" + err + ")"
		}
		waits, _ := l.describeWaits()
		l.report(history.Orphan, fmt.Sprintf("%s leaves %s behind %s", n.owner.thread(n.id), n.path, how), waits, n.path)
		return
	}
}
