package story

import (
	"path"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
)

func (n *narrator) write(call *znode.Request, outcome *scenario.Outcome) {
	s := n.step
	lost := ""
	if n.failed[callID{s.Client, s.ID}] {
		lost = " (the failed call, late; the reply is lost)"
	} else if heard, over := n.heard[callID{s.Client, s.ID}]; over && !heard {
		lost = " (the reply is lost)"
	}
	switch {
	case call.Op == znode.CreateSession:
		n.sessions[s.Session] = &sessionStory{client: s.Client}
	case call.Op == znode.CloseSession:
		n.endSession()
	case outcome.Err != znode.OK && s.Client == 0:
	case outcome.Err == znode.NoNode && call.Op == znode.Create:
		n.sayOfCall(n.weightOfCallOn(path.Dir(call.Path)), "cannot create %s (%v)", call.Path, outcome.Err)
	case outcome.Err != znode.OK && call.Op == znode.Create && !call.Ephemeral():
		n.sayOfCall(n.weightOfCallOn(call.Path), "cannot create %s (%v)", call.Path, outcome.Err)
	case outcome.Err != znode.OK && call.Op == znode.Multi:
		n.sayOfCall(helpful, "cannot commit %s: %v", n.describeMulti(call, nil), outcome.Err)
	case outcome.Err != znode.OK:
		n.sayOfCall(helpful, "cannot %s %s (%v)", verb(call.Op), n.whose(call.Path), outcome.Err)
	case s.Client == 0:
		n.interference(call)
	case call.Op == znode.Create && !call.Ephemeral() && !call.Sequential():
		n.made[outcome.Path] = len(n.phrases)
		n.sayOfCall(n.weightOfCallOn(call.Path), "creates %s%s", outcome.Path, lost)
	case call.Op == znode.Create:
		n.track(call, outcome.Path)
		n.made[outcome.Path] = len(n.phrases)
		n.sayOfCall(needed, "creates %s%s", outcome.Path, lost)
	case call.Op == znode.Delete:
		n.sayOfCall(needed, "deletes %s%s", n.whose(call.Path), lost)
		n.forget(call.Path)
	case call.Op == znode.Multi:
		paths := MultiPaths(call, outcome)
		n.sayOfCall(needed, "commits %s%s", n.describeMulti(call, paths), lost)
		for i, path := range paths {
			n.track(&call.Ops[i], path)
		}
	default:
		n.sayOfCall(needed, "commits %v%s", call, lost)
	}
}

func verb(op znode.Op) string {
	if op == znode.SetData {
		return "set"
	}
	return op.String()
}

// whose names a node, and its maker if that is known to be someone else.
func (n *narrator) whose(path string) string {
	creator, s := n.creators[path], n.step
	if creator == nil || creator.Client == s.Client && (s.Process == "" || creator.Process == "" || creator.Process == s.Process) {
		return base(path)
	}
	return Subject(creator) + "'s " + base(path)
}

// MultiPaths is the node that each operation of a multi acted on.
func MultiPaths(call *znode.Request, outcome *scenario.Outcome) []string {
	paths, created := make([]string, len(call.Ops)), outcome.Children
	for i, op := range call.Ops {
		paths[i] = op.Path
		if op.Op == znode.Create && len(created) > 0 {
			paths[i], created = created[0], created[1:]
		}
	}
	return paths
}

// describeMulti takes the names of new nodes from paths, if the multi made any.
func (n *narrator) describeMulti(call *znode.Request, paths []string) string {
	parts := make([]string, len(call.Ops))
	for i, op := range call.Ops {
		switch {
		case op.Op != znode.Create:
			op.Path = n.whose(op.Path)
		case paths != nil:
			op.Path = paths[i]
		}
		parts[i] = verb(op.Op) + " " + op.Path
	}
	return "a multi (" + strings.Join(parts, ", ") + ")"
}

// track follows the ephemeral nodes through a client's write to path.
func (n *narrator) track(op *znode.Request, path string) {
	switch session := n.sessions[n.step.Session]; {
	case op.Op == znode.Delete:
		n.forget(path)
	case op.Op == znode.Create && op.Ephemeral() && session != nil:
		session.nodes = append(session.nodes, path)
		n.creators[path] = n.step
	}
}

func (n *narrator) interference(call *znode.Request) {
	if call.Op != znode.SetCounter {
		defer n.forget(call.Path)
	}
	switch call.Op {
	case znode.SweepContainer:
		n.sayAs("", helpful, "the leader removes the empty container %s", call.Path)
	case znode.SetCounter:
		n.sayAs(trace.Fault, cause, "the sequence numbers of %s reach %d", call.Path, call.Version)
	case znode.Create:
		n.sayAs(trace.Fault, cause, "someone else creates %s", call.Path)
	default:
		n.sayAs(trace.Fault, cause, "someone else deletes %s", n.whose(call.Path))
	}
}

func (n *narrator) forget(path string) {
	n.removed[path] = true
	delete(n.made, path)
	for _, session := range n.sessions {
		session.nodes = slices.DeleteFunc(session.nodes, func(node string) bool { return node == path })
	}
}
