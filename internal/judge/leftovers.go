package judge

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// leftBehind reports whether a node has outlasted its acquire, in a process that lives.
func (n *node) leftBehind() bool {
	return n.id > n.owner.beforeCrash && (n.superseded || n.owner.acquires.Abandoned(n.id))
}

// isNoticed reports whether a node is in a place that other clients look at. An acquire that has lost its connection may list
// any directory in search of its own node, so its calls count only if no other client has taken the lock without such trouble.
func (l *lockRules) isNoticed(n *node) bool {
	untroubled := l.anyOther(n.owner, func(c *contender) bool {
		return slices.ContainsFunc(c.attempts, func(t attempt) bool { return t.heldFrom > 0 && !t.lostPlace })
	})
	return l.anyOther(n.owner, func(c *contender) bool {
		return slices.ContainsFunc(c.calls, func(call *znode.Call) bool {
			id := call.Caller.Acquire
			mayBeSearching := call.Op == znode.GetChildren && id != 0 && c.attempt(id).lostPlace
			return Notices(&call.Request, n.path) && (!untroubled || !mayBeSearching)
		})
	})
}

// isHarmless reports whether another client has taken the lock, and none has had anything to do with the node.
// One that has died first, or is stuck on something else, counts too, since that is no fault of the node's.
func (l *lockRules) isHarmless(n *node) bool {
	hadItsChance := func(c *contender) bool {
		return c.crashed || len(c.waiting) > 0 && len(c.calls) > 0 || slices.ContainsFunc(c.attempts, func(t attempt) bool { return t.heldFrom > 0 })
	}
	blocksItsOwner := slices.ContainsFunc(n.owner.calls, func(call *znode.Call) bool {
		return call.Watch && slices.Contains(n.owner.waiting, call.Caller.Acquire) && Notices(&call.Request, n.path)
	})
	return l.anyOther(n.owner, hadItsChance) && !blocksItsOwner && !l.isNoticed(n) && !l.pilesUp(n)
}

func (l *lockRules) anyOther(than *contender, is func(*contender) bool) bool {
	for i := range l.contenders {
		if c := &l.contenders[i]; c != than && is(c) {
			return true
		}
	}
	return false
}

// pilesUp reports whether the thread that has left a node behind has done so in many of its acquires.
func (l *lockRules) pilesUp(n *node) bool {
	acquires := map[int]bool{}
	for _, other := range l.nodes {
		if other.session == n.session && other.acquire().Thread == n.acquire().Thread && other.leftBehind() {
			acquires[other.id] = true
		}
	}
	return len(acquires) >= ManyLeftovers
}

// checkOrphans reports whether it has found one.
func (l *lockRules) checkOrphans() (found bool) {
	for i := range l.nodes {
		n := &l.nodes[i]
		if !n.leftBehind() || l.isHarmless(n) || l.election && !l.blocksElection(n) {
			continue
		}
		found = true
		id := l.whyLeftBehind(n).of(history.Orphan)
		if l.reported(id) {
			continue
		}
		how := "after its release"
		if n.acquire().State == GaveUp {
			how = "after its acquire failed"
		} else if n.superseded {
			how = "as it queues again"
		}
		if err := n.acquire().Err; err != "" {
			how += " (" + err + ")"
		}
		waits, _ := l.describeWaits()
		l.report(id, fmt.Sprintf("%s leaves %s behind %s", n.owner.thread(n.id), n.path, how), scenario.Blame{Nodes: []string{n.path}}, waits...)
	}
	return found
}

// manyNumberedLeftovers takes the place of ManyLeftovers for watches on sequential nodes that have gone. A number
// never comes back, so two show that the count only grows, and few runs are long enough for three.
const manyNumberedLeftovers = 2

func (l *lockRules) exists(path string) bool {
	return slices.Contains(l.persistent, path) || slices.ContainsFunc(l.nodes, func(n node) bool { return n.path == path })
}

// checkLeaks looks for a thread that has left a watch on a new name in many of its acquires. A name that is made
// again and again does not count, since its watch is used up each time. Nor does an acquire that a fault has upset.
func (l *lockRules) checkLeaks() {
	for i := range l.contenders {
		c := &l.contenders[i]
		for thread := 0; thread < len(c.Threads) && len(c.watches) >= manyNumberedLeftovers; thread++ {
			var paths []string
			enough := manyNumberedLeftovers
			acquires := map[int]bool{}
			for _, w := range c.watches {
				if s := c.session(w.session); s != nil && s.ended { // a client that closes its session is not told that it has expired
					continue
				}
				if w.acquire == 0 || c.acquires.At(w.acquire).Thread != thread || slices.Contains(paths, w.Path) || l.triesToCreate(w.Path) > 1 {
					continue
				}
				if paths = append(paths, w.Path); c.acquires.At(w.acquire).Over() && !c.attempt(w.acquire).lostPlace {
					if acquires[w.acquire] = true; znode.SequenceDigits(w.Path) == "" || l.exists(w.Path) {
						enough = ManyLeftovers
					}
				}
			}
			if len(acquires) >= enough {
				l.report(l.whyWatchesStay(paths).of(history.Leak), fmt.Sprintf("%s has left a watch on the servers in %d of its acquires, and they stay until its session ends",
					c.Threads[thread], len(acquires)), scenario.Blame{Threads: c.Threads[thread : thread+1], Nodes: paths}, "it still watches "+names.JoinWithAnd(paths))
			}
		}
	}
}

func (l *lockRules) whyWatchesStay(paths []string) cause {
	if i := slices.IndexFunc(l.nodes, func(n node) bool { return slices.Contains(paths, n.path) && n.leftBehind() }); i >= 0 {
		return l.whyLeftBehind(&l.nodes[i])
	}
	if slices.ContainsFunc(l.removed, func(n node) bool { return slices.Contains(paths, n.path) }) {
		return watchesMissingNode
	}
	return "watches-stay"
}

// triesToCreate counts the acquires that have asked for a node with exactly that name.
func (l *lockRules) triesToCreate(path string) (count int) {
	creates := func(r znode.Request) bool { return r.Op == znode.Create && r.Path == path }
	for i := range l.contenders {
		last := -1
		for _, call := range l.contenders[i].calls {
			if call.Caller.Acquire != last && (creates(call.Request) || slices.ContainsFunc(call.Ops, creates)) {
				count, last = count+1, call.Caller.Acquire
			}
		}
	}
	return count
}

func (l *lockRules) countCosts() {
	l.counts.NodesLeft = int64(len(l.persistent))
	for i := range l.contenders {
		c := &l.contenders[i]
		for n := range c.acquires {
			if a := &c.acquires[n]; a.Lost && !a.Reentry && a.Session != 0 && c.isValid(a) {
				l.counts.HoldsGivenUp++
			}
		}
	}
}
