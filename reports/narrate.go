package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/trace"
	"github.com/zksim/zksim/internal/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// narrator turns steps into phrases. It tells of a write when it commits, and
// of a read when the client gets the answer.
type narrator struct {
	phrases []phrase
	step    *scenario.Step
	index   int
	served  map[callID]*scenario.Step
	// heard has the calls whose replies reached their clients.
	heard map[callID]bool
	// failed has the calls that have so far ended without an answer, and unsure the
	// clients that have had such a call since they last held the lock.
	failed   map[callID]bool
	unsure   map[int]bool
	sessions map[znode.SessionID]*sessionStory
	// current is the session that each client last connected with.
	current map[int]*sessionStory
	// holds has, for each process that holds a lock, what it holds.
	holds map[string][]hold
	// creators has the step that made each ephemeral node.
	creators map[string]*scenario.Step
	// limitAt is how many phrases there were once a deadline or cancellation had been told.
	limitAt int
	// severalLocks is set when the lock's name is worth saying.
	severalLocks bool
	quiet        bool
}

type callID struct{ client, call int }

type hold struct {
	*scenario.Deed
	session *sessionStory
}

type sessionStory struct {
	client int
	nodes  []string
	// closed is set if its own client ended it.
	ended, closed bool
}

func narrate(steps []scenario.Step) []phrase {
	n := narrator{
		served: map[callID]*scenario.Step{}, heard: map[callID]bool{}, holds: map[string][]hold{},
		sessions: map[znode.SessionID]*sessionStory{}, current: map[int]*sessionStory{},
		creators: map[string]*scenario.Step{}, failed: map[callID]bool{}, unsure: map[int]bool{},
	}
	lock := ""
	for i := range steps {
		switch s := &steps[i]; {
		case s.Kind == scenario.Reply && s.Outcome.Err.Answered():
			n.heard[callID{s.Client, s.ID}] = true
		case s.Kind == scenario.Reply:
			n.heard[callID{s.Client, s.ID}] = false
		case s.Kind == scenario.Did && s.Deed.Lock != "":
			lock = cmp.Or(lock, s.Deed.Lock)
			n.severalLocks = n.severalLocks || s.Deed.Lock != lock
		}
	}
	for i := range steps {
		n.step, n.index = &steps[i], i
		n.tell()
	}
	return n.phrases
}

func (n *narrator) say(w weight, format string, args ...any) {
	n.sayAs(subject(n.step), w, format, args...)
}

// subject is the thread that a step is about, or else its client.
func subject(s *scenario.Step) string { return cmp.Or(s.Process, fmt.Sprintf("c%d", s.Client)) }

func (n *narrator) sayAs(who string, w weight, format string, args ...any) {
	n.phrases = append(n.phrases, phrase{n.step.Time, who, fmt.Sprintf(format, args...), w, n.index})
}

func (n *narrator) tell() {
	switch s := n.step; s.Kind {
	case scenario.Serve:
		n.served[callID{s.Client, s.ID}] = s
		if s.Call.Op.IsWrite() {
			n.write(s.Call, s.Outcome)
		}
	case scenario.Reply:
		n.reply()
	case scenario.Event:
		n.say(n.unlessOwn(s.Event.Path, helpful), "hears %s", describeEvent(s.Event))
	case scenario.Connected:
		n.connected()
	case scenario.Disconnected:
		n.say(helpful, "is disconnected")
	case scenario.Expired:
		n.say(needed, "learns that its session has expired")
	case scenario.Timer:
		if s.Text != "" {
			n.say(needed, "%s", s.Text)
			n.limitAt = len(n.phrases)
		}
	case scenario.Quiet:
		if !n.quiet {
			n.sayAs("", helpful, "(no more faults, timeouts or cancellations)")
		}
		n.quiet = true
	case scenario.Did:
		n.deed(s.Deed)
	case scenario.Fault:
		n.sayAs(trace.Fault, cause, "%s", s.Text)
	case scenario.Note:
		if s.Client == 0 && s.Process == "" {
			n.sayAs("", helpful, "%s", s.Text)
		} else {
			n.say(needed, "%s", s.Text)
		}
	default:
	}
}

// unlessOwn makes light of a client's keeping an eye on its own node.
func (n *narrator) unlessOwn(path string, w weight) weight {
	if creator := n.creators[path]; creator != nil && creator.Client == n.step.Client {
		return routine
	}
	return w
}

func base(path string) string {
	if dir, name := znode.Split(path); dir != "/" {
		return name
	}
	return path
}

func describeEvent(event *znode.Event) string {
	what := [...]string{
		znode.NodeCreated: "was created", znode.NodeDeleted: "was deleted",
		znode.NodeDataChanged: "has changed", znode.NodeChildrenChanged: "has other children",
	}
	return "that " + base(event.Path) + " " + what[event.Type]
}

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
	case outcome.Err != znode.OK && call.Op == znode.Create && (!call.Ephemeral() || outcome.Err == znode.NoNode):
		n.say(routine, "cannot create %s (%v)", call.Path, outcome.Err)
	case outcome.Err != znode.OK && call.Op == znode.Multi:
		n.say(helpful, "cannot commit %s: %v", n.describeMulti(call, nil), outcome.Err)
	case outcome.Err != znode.OK:
		n.say(helpful, "cannot %s %s (%v)", verb(call.Op), n.whose(call.Path), outcome.Err)
	case s.Client == 0:
		n.interference(call)
	case call.Op == znode.Create && !call.Ephemeral() && !call.Sequential():
		n.say(routine, "creates %s%s", outcome.Path, lost)
	case call.Op == znode.Create:
		n.track(call, outcome.Path)
		n.say(needed, "creates %s%s", outcome.Path, lost)
	case call.Op == znode.Delete:
		n.say(needed, "deletes %s%s", n.whose(call.Path), lost)
		n.forget(call.Path)
	case call.Op == znode.Multi:
		paths := multiPaths(call, outcome)
		n.say(needed, "commits %s%s", n.describeMulti(call, paths), lost)
		for i, path := range paths {
			n.track(&call.Ops[i], path)
		}
	default:
		n.say(needed, "commits %v%s", call, lost)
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
	return subject(creator) + "'s " + base(path)
}

// multiPaths is the node that each operation of a multi acted on.
func multiPaths(call *znode.Request, outcome *scenario.Outcome) []string {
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
	defer n.forget(call.Path)
	switch call.Op {
	case znode.SweepContainer:
		n.sayAs("", helpful, "the leader removes the empty container %s", call.Path)
	case znode.SetCounter:
		n.sayAs(trace.Fault, cause, "the sequence numbers of %s reach %d", call.Path, call.Version)
	default:
		n.sayAs(trace.Fault, cause, "someone else deletes %s", n.whose(call.Path))
	}
}

func (n *narrator) forget(path string) {
	for _, session := range n.sessions {
		session.nodes = slices.DeleteFunc(session.nodes, func(node string) bool { return node == path })
	}
}

func (n *narrator) endSession() {
	session := n.sessions[n.step.Session]
	if session == nil {
		return
	}
	session.ended, session.closed = true, n.step.Client != 0
	text := fmt.Sprintf("c%d's session expires", session.client)
	if n.step.Client != 0 {
		text = fmt.Sprintf("c%d closes its session", session.client)
	} else if n.current[session.client] != session {
		text = fmt.Sprintf("c%d's old session expires", session.client)
	}
	for _, node := range session.nodes {
		text += "; " + base(node) + " is deleted"
	}
	// The injected fault and its effect are one line.
	forced := fmt.Sprintf("the leader ends c%d's session", session.client)
	n.phrases = slices.DeleteFunc(n.phrases, func(p phrase) bool { return p.text == forced })
	n.sayAs(trace.Fault, cause, "%s", text)
}

func (n *narrator) connected() {
	previous, session := n.current[n.step.Client], n.sessions[n.step.Session]
	n.current[n.step.Client] = session
	switch {
	case previous == nil:
	case previous == session:
		n.say(helpful, "reconnects")
	case previous.ended:
		n.say(needed, "opens a new session")
	default:
		n.say(cause, "opens a new session while its old one lives on")
	}
}

func (n *narrator) reply() {
	s := n.step
	call, served := s.Call, n.served[callID{s.Client, s.ID}]
	if !s.Outcome.Err.Answered() {
		n.failed[callID{s.Client, s.ID}], n.unsure[s.Client] = true, true
	}
	switch {
	case !s.Outcome.Err.Answered() && call.Op == znode.Multi:
		n.say(helpful, "gets %v from %s", s.Outcome.Err, n.describeMulti(call, nil))
	case !s.Outcome.Err.Answered():
		n.say(helpful, "gets %v from %v %s", s.Outcome.Err, call.Op, base(call.Path))
	case call.Op == znode.Sync:
		n.say(helpful, "syncs with the leader")
	case call.Op.IsWrite() || served == nil:
	case s.Outcome.Err != znode.OK && call.Watch:
		n.say(needed, "finds %s gone", base(call.Path))
	case s.Outcome.Err != znode.OK:
		n.say(routine, "finds no %s", base(call.Path))
	case call.Op == znode.GetChildren:
		n.say(helpful, "lists %s", describeListing(served.Outcome.Children))
		if call.Watch {
			n.say(needed, "watches the children of %s", call.Path)
		}
	case call.Watch:
		n.say(n.unlessOwn(call.Path, needed), "watches %s", base(call.Path))
	case n.unsure[s.Client]:
		// This is how a lock finds out what became of a call, and may be misled.
		n.say(helpful, "finds %s there", n.whose(call.Path))
	default:
		n.say(routine, "calls %v", call)
	}
}

// describeListing shows sequential nodes by their numbers alone.
func describeListing(children []string) string {
	const digits, shown = 10, 6
	short := make([]string, len(children))
	for i, name := range children {
		short[i] = name
		if suffix := name[max(len(name)-digits, 0):]; len(suffix) == digits && strings.Trim(suffix, "0123456789") == "" {
			short[i] = "#" + cmp.Or(strings.TrimLeft(suffix, "0"), "0")
		}
	}
	slices.SortFunc(short, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	if len(short) > shown {
		short = append(short[:shown], "...")
	}
	return "[" + strings.Join(short, " ") + "]"
}

func (n *narrator) deed(d *scenario.Deed) {
	what := "the lock"
	if n.severalLocks {
		what = d.Lock
	}
	if d.Shared {
		what += " as a reader"
	}
	drop := func() {
		n.holds[d.Process] = slices.DeleteFunc(n.holds[d.Process], func(h hold) bool {
			return h.Lock == d.Lock && h.Shared == d.Shared
		})
	}
	switch kind := string(d.F) + " " + d.Type; {
	case kind == "acquire ok" && d.Reentry:
		n.sayAs(d.Process, helpful, "re-enters")
	case kind == "acquire ok":
		n.sayAs(d.Process, needed, "holds %s%s", what, n.rivals(d))
		delete(n.unsure, n.step.Client)
		n.holds[d.Process] = append(n.holds[d.Process], hold{d, n.current[n.step.Client]})
	case kind == "acquire fail":
		// A limit that is heeded at once goes without saying.
		if last := len(n.phrases) - 1; last >= 0 && n.limitAt == last+1 && n.phrases[last].who == d.Process {
			n.phrases, n.limitAt = n.phrases[:last], 0
		}
		n.sayAs(d.Process, needed, "fails to acquire: %s", d.Error)
	case kind == "release invoke" && d.Reentry:
		n.sayAs(d.Process, helpful, "releases its inner hold")
	case kind == "release invoke":
		drop()
		n.sayAs(d.Process, needed, "releases %s", what)
	case kind == "release info":
		n.sayAs(d.Process, needed, "gets an error from release: %s", d.Error)
	case d.F == history.Lost:
		drop()
		n.sayAs(d.Process, needed, "is told that the lock is lost")
	case d.F == history.Crash:
		delete(n.holds, d.Process)
	}
}

// rivals names the others whose holds stand beside a new one.
func (n *narrator) rivals(d *scenario.Deed) string {
	var others []string
	for process, holds := range n.holds {
		i := slices.IndexFunc(holds, func(h hold) bool { return h.Lock == d.Lock && (!h.Shared || !d.Shared) })
		switch {
		case process == d.Process || i < 0:
		case holds[i].session != nil && holds[i].session.ended && !holds[i].session.closed:
			others = append(others, "the stale holder "+process)
		default:
			others = append(others, process)
		}
	}
	slices.Sort(others)
	switch len(others) {
	case 0:
		return ""
	case 1:
		return ", while " + others[0] + " still does"
	default:
		return ", while " + names.JoinWithAnd(others) + " still do"
	}
}
