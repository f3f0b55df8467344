package story

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/zk/znode"
)

func (n *narrator) reply() {
	s := n.step
	call, served := s.Call, n.served[callID{s.Client, s.ID}]
	if !s.Outcome.Err.Answered() {
		n.failed[callID{s.Client, s.ID}], n.unsure[s.Client] = true, true
	}
	switch {
	case !s.Outcome.Err.Answered() && call.Op == znode.Multi:
		n.sayOfCall(needed, "gets %v from %s", s.Outcome.Err, n.describeMulti(call, nil))
	case !s.Outcome.Err.Answered():
		n.sayOfCall(needed, "gets %v from %v %s", s.Outcome.Err, call.Op, base(call.Path))
	case call.Op == znode.Sync:
		n.sayOfCall(helpful, "syncs with the leader")
	case call.Op.IsWrite() || served == nil:
	case s.Outcome.Err.IsRefusal():
		n.sayOfCall(needed, "gets %v from %v %s", s.Outcome.Err, call.Op, base(call.Path))
	case call.Op == znode.AddWatch:
		n.sayOfCall(needed, "sets a persistent watch on %s", call.Path)
	case call.Op > znode.AddWatch:
		n.sayOfCall(helpful, "calls %v", call)
	case s.Outcome.Err != znode.OK && call.Watch:
		n.sayOfCall(needed, "finds %s gone", base(call.Path))
	case s.Outcome.Err != znode.OK && call.Op == znode.GetChildren:
		n.sayOfCall(helpful, "finds no %s to list", base(call.Path))
	case s.Outcome.Err != znode.OK:
		n.sayOfCall(n.weightOfCallOn(call.Path), "finds no %s", base(call.Path))
	case call.Op == znode.GetChildren:
		n.sayOfCall(helpful, "lists %s", describeListing(served.Outcome.Children))
		if call.Watch {
			n.say(needed, "watches the children of %s", call.Path)
		}
	case call.Watch:
		n.sayOfCall(n.unlessOwn(call.Path, needed), "watches %s", base(call.Path))
	case n.unsure[s.Client]:
		// After a failed call, this is how a lock learns whether the call took effect, so it is worth telling.
		n.sayOfCall(helpful, "finds %s there", n.whose(call.Path))
	case call.Op == znode.GetData:
		n.sayOfCall(n.weightOfCallOn(call.Path), "reads %s", n.whose(call.Path))
	default:
		n.sayOfCall(n.weightOfCallOn(call.Path), "finds %s there", n.whose(call.Path))
	}
}

// describeListing shows sequential nodes by their numbers alone.
func describeListing(children []string) string {
	const shown = 6
	short := make([]string, len(children))
	for i, name := range children {
		short[i] = name
		if digits := znode.SequenceDigits(name); digits != "" {
			short[i] = "#" + cmp.Or(strings.TrimLeft(digits, "0"), "0")
		}
	}
	slices.SortFunc(short, names.CompareNumbered)
	if len(short) > shown {
		short = append(short[:shown], "...")
	}
	return "[" + strings.Join(short, " ") + "]"
}

func describeEvent(event *znode.Event) string {
	what := [...]string{
		znode.NodeCreated: "was created", znode.NodeDeleted: "was deleted",
		znode.NodeDataChanged: "has changed", znode.NodeChildrenChanged: "has other children",
	}
	return "that " + base(event.Path) + " " + what[event.Type]
}

// unlessOwn returns w, or the lowest weight if the node is of the client's own session, since watching that is routine.
func (n *narrator) unlessOwn(path string, w weight) weight {
	if creator := n.creators[path]; creator != nil && n.sessions[creator.Session] == n.current[n.step.Client] {
		return routine
	}
	return w
}
