package stage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
)

// blockage is waits, after the nodes that were left behind and that those do not name.
func (s *Stage) blockage() (lines []string) {
	waits := s.waits()
	for i := range s.claims {
		c := &s.claims[i]
		if s.recorder != nil && c.leftBehind() && !slices.ContainsFunc(waits, func(line string) bool { return strings.Contains(line, c.path) }) {
			lines = append(lines, c.describe(nil, 0)+" is still there")
		}
	}
	return append(lines, waits...)
}

// waits says what each thread that has not ended is waiting for.
func (s *Stage) waits() (lines []string) {
	if s.recorder == nil {
		return nil
	}
	for i := range s.members {
		m := &s.members[i]
		for id, t := range m.tasks {
			if !m.crashed && (t.State == workload.Waiting || t.State == workload.Leaving) {
				lines = append(lines, m.name(t.Thread)+" "+s.describeWait(m, id+1))
			}
		}
	}
	return lines
}

func (s *Stage) describeWait(m *member, task int) string {
	if m.tasks.At(task).State == workload.Leaving {
		return "never returns from release"
	}
	text, newest := "has no node", ""
	for i := range s.claims {
		if c := &s.claims[i]; c.member == m && c.task == task {
			text, newest = "has "+c.path, c.path
		}
	}
	switch {
	case m.process.Handle().Dead():
		return "waits on a handle whose session has expired"
	case !m.process.Idle():
		return text + " and keeps trying"
	}
	var targets []string
	for _, watch := range m.watches(task) {
		i := slices.IndexFunc(s.claims, func(c claim) bool { return c.path == watch.Path })
		switch {
		case watch.Path == newest:
		case i >= 0:
			targets = append(targets, s.claims[i].describe(m, task))
		case watch.Kind == znode.ChildWatch:
			targets = append(targets, s.describeChildren(watch.Path, newest, m, task))
		default:
			targets = append(targets, watch.Path+" (which no acquire owns now)")
		}
	}
	if len(targets) == 0 {
		return text + " and waits, but watches no other node"
	}
	return text + " and waits on " + strings.Join(targets, ", ")
}

// watches are those that an acquire waits on or, if it is not known to wait on any,
// those of its client that no other acquire does.
func (m *member) watches(task int) []znode.Watch {
	var own, others []znode.Watch
	for waiter, watch := range m.process.Handle().Awaited() {
		if waiter == task {
			own = append(own, watch)
		} else {
			others = append(others, watch)
		}
	}
	all := slices.Collect(cmp.Or(m.process.Handle().WatchList(), &znode.WatchList{}).All())
	return slices.DeleteFunc(all, func(watch znode.Watch) bool {
		return !slices.Contains(own, watch) && (len(own) > 0 || slices.Contains(others, watch))
	})
}

// describeChildren names the oldest node in a directory, which is the likeliest to
// block, unless that is the waiter's newest.
func (s *Stage) describeChildren(dir, newest string, m *member, task int) string {
	for i := range s.claims {
		if parent, _ := znode.Split(s.claims[i].path); parent == dir && s.claims[i].path != newest {
			return "the children of " + dir + ", among them " + s.claims[i].describe(m, task)
		}
	}
	return "the children of " + dir
}

func (c *claim) leftBehind() bool { return !c.member.crashed && c.member.tasks.Abandoned(c.task) }

// describe says whose node this is, to a task of a member's.
func (c *claim) describe(m *member, task int) string {
	switch owner := c.member.name(c.state().Thread); {
	case c.member == m && c.task == task:
		return c.path + " (its own)"
	case c.leftBehind():
		return c.path + " (left behind by " + owner + ")"
	default:
		return c.path + " (" + owner + "'s)"
	}
}
