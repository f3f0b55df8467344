package reports

import (
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// watch is one that a thread has set on a node that is not its own. Its bar lasts as long as the thread waits on it.
type watch struct {
	bar
	on znode.Watch
	// owner is the thread that made the node, if that is known.
	owner string
}

func (c *chart) followWatches(s *scenario.Step) {
	lane := clientName(s.Client)
	end := func(ends func(*watch) bool) {
		for i := range c.watches {
			if w := &c.watches[i]; w.to == unending && w.lane == lane && ends(w) {
				w.to = c.now()
			}
		}
	}
	switch s.Kind {
	case scenario.Reply:
		on, set := znode.WatchSetBy(s.Call, s.Outcome.Err)
		if !set {
			return
		}
		w := watch{bar: bar{lane: lane, kind: watchBar, from: c.now(), to: unending, who: story.Subject(s), about: on.Path}, on: on}
		if node, stands := c.nodes[on.Path]; stands {
			w.owner = c.bars[node].who
		}
		if w.owner != w.who {
			end(func(earlier *watch) bool { return earlier.on == on && earlier.who == w.who })
			c.watches = append(c.watches, w)
		}
	case scenario.Event:
		end(func(w *watch) bool { return w.on.Hears(*s.Event) })
	case scenario.Expired, scenario.Crash:
		end(func(*watch) bool { return true })
	case scenario.Did:
		if s.Did.F == history.Acquire && s.Did.Type != history.Invoke.String() {
			end(func(w *watch) bool { return w.who == s.Did.Process || w.who == lane })
		}
	}
}

// cycle tells of threads that wait for each other's nodes in a ring as a hang ends, or is empty.
func (c *chart) cycle() string {
	awaited := map[string]string{}
	for _, w := range c.watches {
		if _, stands := c.nodes[w.about]; stands && w.to == unending && slices.Contains(c.run.Blamed.Threads, w.who) {
			awaited[w.who] = w.owner
		}
	}
	for _, start := range c.run.Blamed.Threads {
		var ring []string
		for next := awaited[start]; next != "" && !slices.Contains(ring, next); next = awaited[next] {
			ring = append(ring, next)
		}
		if c.run.Property == history.Progress && slices.Contains(ring, start) {
			return start + " waits for " + strings.Join(ring, ", which waits for ") + "."
		}
	}
	return ""
}
