package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/trace"
	"github.com/zksim/zksim/internal/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// narrator turns steps into phrases. It tells of a write when it commits, and
// of a read when the client gets the answer.
type narrator struct {
	phrases []phrase
	step    *scenario.Step
	served  map[callID]*scenario.Step
	// heard has the calls whose replies reached their clients.
	heard    map[callID]bool
	sessions map[znode.SessionID]*sessionStory
	// current is the session that each client last connected with.
	current map[int]*sessionStory
	// holds has, for each process that holds a lock, what it holds.
	holds map[string][]hold
	// creators has the client that made each ephemeral node.
	creators map[string]int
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
	ended  bool
}

func narrate(steps []scenario.Step) []phrase {
	n := narrator{
		served: map[callID]*scenario.Step{}, heard: map[callID]bool{}, holds: map[string][]hold{},
		sessions: map[znode.SessionID]*sessionStory{}, current: map[int]*sessionStory{}, creators: map[string]int{},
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
		n.step = &steps[i]
		n.tell()
	}
	return n.phrases
}

func (n *narrator) say(w weight, format string, args ...any) {
	n.sayAs(fmt.Sprintf("c%d", n.step.Client), w, format, args...)
}

func (n *narrator) sayAs(who string, w weight, format string, args ...any) {
	n.phrases = append(n.phrases, phrase{n.step.Time, who, fmt.Sprintf(format, args...), w})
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
		if s.Process == "" {
			n.sayAs("", helpful, "%s", s.Text)
		} else {
			n.sayAs(s.Process, needed, "%s", s.Text)
		}
	default:
	}
}

// unlessOwn makes light of a client's keeping an eye on its own node.
func (n *narrator) unlessOwn(path string, w weight) weight {
	if n.creators[path] == n.step.Client {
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
	if heard, over := n.heard[callID{s.Client, s.ID}]; over && !heard {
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
	case outcome.Err != znode.OK:
		n.say(helpful, "cannot %v %s (%v)", call.Op, base(call.Path), outcome.Err)
	case s.Client == 0:
		n.interference(call)
	case call.Op == znode.Create && !call.Ephemeral() && !call.Sequential():
		n.say(routine, "creates %s%s", outcome.Path, lost)
	case call.Op == znode.Create:
		if session := n.sessions[s.Session]; session != nil && call.Ephemeral() {
			session.nodes = append(session.nodes, outcome.Path)
			n.creators[outcome.Path] = s.Client
		}
		n.say(needed, "creates %s%s", outcome.Path, lost)
	case call.Op == znode.Delete:
		n.forget(call.Path)
		n.say(needed, "deletes %s%s", base(call.Path), lost)
	default:
		n.say(needed, "commits %v%s", call, lost)
	}
}

func (n *narrator) interference(call *znode.Request) {
	n.forget(call.Path)
	switch call.Op {
	case znode.SweepContainer:
		n.sayAs("", helpful, "the leader removes the empty container %s", call.Path)
	case znode.SetCounter:
		n.sayAs(trace.Fault, cause, "the sequence numbers of %s reach %d", call.Path, call.Version)
	default:
		n.sayAs(trace.Fault, cause, "someone else deletes %s", base(call.Path))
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
	session.ended = true
	text := fmt.Sprintf("c%d's session expires", session.client)
	if n.current[session.client] != session {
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
	switch {
	case !s.Outcome.Err.Answered():
		n.say(helpful, "gets %v from %v %s", s.Outcome.Err, call.Op, base(call.Path))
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
	default:
		n.say(routine, "calls %v", call)
	}
}

// describeListing shows sequential nodes by their numbers alone.
func describeListing(names []string) string {
	const digits, shown = 10, 6
	short := make([]string, len(names))
	for i, name := range names {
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
		n.holds[d.Process] = append(n.holds[d.Process], hold{d, n.current[n.step.Client]})
	case kind == "acquire fail":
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
		case holds[i].session != nil && holds[i].session.ended:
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
		return ", while " + joinWithAnd(others) + " still do"
	}
}
