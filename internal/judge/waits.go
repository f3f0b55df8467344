package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// explainHang lists the nodes that were left behind and that nobody is said to wait on, and then what each thread waits for.
func (l *lockRules) explainHang() (lines []string, blame scenario.Blame) {
	waits, named := l.describeWaits()
	for i := range l.nodes {
		n := &l.nodes[i]
		if n.leftBehind() && !named[n] {
			lines = append(lines, n.describe(nil)+" is still there")
		}
		if n.leftBehind() || named[n] {
			blame.Nodes = append(blame.Nodes, n.path)
		}
	}
	for i := range l.contenders {
		c := &l.contenders[i]
		for _, a := range c.acquires {
			if a.State == Waiting || a.State == Releasing {
				blame.Threads = append(blame.Threads, c.thread(a.ID))
			}
		}
	}
	return append(lines, waits...), blame
}

// describeWaits says what each thread that is inside the lock is waiting for, and which nodes it has named in doing so.
func (l *lockRules) describeWaits() (lines []string, named map[*node]bool) {
	named = map[*node]bool{}
	for i := range l.contenders {
		c := &l.contenders[i]
		for _, a := range c.acquires {
			switch a.State {
			case Releasing:
				lines = append(lines, c.thread(a.ID)+" never returns from release")
			case Waiting:
				lines = append(lines, c.thread(a.ID)+" "+l.describeWait(c, a.ID, named))
			}
		}
	}
	return lines, named
}

func (l *lockRules) describeWait(c *contender, id int, named map[*node]bool) string {
	waiter, text, newest := c.acquires.At(id), "has no node", ""
	for _, n := range l.nodes {
		if n.acquire() == waiter {
			text, newest = "has "+n.path, n.path
		}
	}
	switch {
	case c.handleDead:
		return "waits on a handle whose session has expired"
	case !c.idle:
		return text + " and keeps trying"
	}
	var targets []string
	for _, watch := range c.watchesOf(id) {
		// Of a directory's children, the oldest that is not the waiter's own is the likeliest to block it.
		i := slices.IndexFunc(l.nodes, func(n node) bool {
			parent, _ := znode.Split(n.path)
			return n.path == watch.Path || watch.Kind == znode.ChildWatch && parent == watch.Path && n.path != newest
		})
		switch {
		case watch.Path == newest:
			continue
		case i >= 0 && l.nodes[i].path == watch.Path:
			targets = append(targets, l.nodes[i].describe(waiter))
		case i >= 0:
			targets = append(targets, "the children of "+watch.Path+", among them "+l.nodes[i].describe(waiter))
		case watch.Kind == znode.ChildWatch:
			targets = append(targets, "the children of "+watch.Path)
		default:
			targets = append(targets, watch.Path+" (which no acquire owns now)")
		}
		if i >= 0 {
			named[&l.nodes[i]] = true
		}
	}
	if len(targets) == 0 {
		return text + " and waits, but watches no other node"
	}
	return text + " and waits on " + strings.Join(targets, ", ")
}

// watchesOf lists the watches that an acquire waits on. If it is not known to wait on any, they are those that no acquire does.
func (c *contender) watchesOf(id int) []znode.Watch {
	var own, unclaimed znode.WatchList
	for i := range c.watches {
		switch w := &c.watches[i]; c.awaitedBy(w) {
		case id:
			own.Add(w.Watch)
		case 0:
			if !c.isLeftOver(w, id) {
				unclaimed.Add(w.Watch)
			}
		}
	}
	if watches := slices.Collect(own.All()); len(watches) > 0 {
		return watches
	}
	return slices.Collect(unclaimed.All())
}

// describe says whose node this is, from the point of view of a waiter, which may be nil.
func (n *node) describe(waiter *Acquire) string {
	switch owner := n.owner.thread(n.id); {
	case n.acquire() == waiter:
		return n.path + " (its own)"
	case n.leftBehind():
		return n.path + " (left behind by " + owner + ")"
	default:
		return n.path + " (" + owner + "'s)"
	}
}

// needlessWaiter names a thread that waits although the holders leave room for a waiter, or is empty.
// Clients of different recipes are not compared, since they may count permits differently.
func (l *lockRules) needlessWaiter() (thread string) {
	var occupancy Occupancy
	recipe := l.contenders[0].Recipe
	for i := range l.contenders {
		c := &l.contenders[i]
		own, steady := c.acquires[c.over:].Occupancy()
		if c.Recipe != recipe || !steady {
			return ""
		}
		occupancy = occupancy.With(own)
		if first := slices.IndexFunc(c.waiting, func(id int) bool { return !c.acquires.At(id).Reentry }); first >= 0 {
			thread = cmp.Or(thread, c.thread(c.waiting[first]))
		}
	}
	if !occupancy.LeavesRoom(Permits(recipe)) {
		return ""
	}
	return thread
}

// checkStill looks for a waiter that sleeps beside a free permit, at a moment when nothing is on its way to wake it.
func (l *lockRules) checkStill() {
	if waiter := l.needlessWaiter(); waiter != "" && !l.checkOrphans() {
		for i := range l.contenders {
			l.contenders[i].idle = true
		}
		l.reportHang(waiter+" sleeps though the lock has room for it, and nothing is on its way to wake it", nil, true)
	}
}
