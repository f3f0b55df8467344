package story

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
)

// narrator turns steps into phrases. It tells of a write when it commits, and
// of a read when the client gets the answer.
type narrator struct {
	steps   []scenario.Step
	phrases []Phrase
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
	// directories are the paths under which the run has calls, and removed has those that have been deleted.
	directories, removed map[string]bool
	// made has the phrase about the latest creation of each node.
	made map[string]int
	// latest has the phrases about each client's latest call: its own, and that of the write which explains its outcome.
	latest map[int][]int
	// limitAt is the number of phrases just after the latest one about a deadline or a cancellation.
	limitAt int
	// severalLocks is set when the lock's name is worth saying.
	severalLocks    bool
	quiet, election bool
}

type callID struct{ client, call int }

// Narrate describes every step, leaving nothing out. [Tell] shortens the result.
func Narrate(steps []scenario.Step) []Phrase {
	n := narrator{
		served: map[callID]*scenario.Step{}, heard: map[callID]bool{}, holds: map[string][]hold{},
		sessions: map[znode.SessionID]*sessionStory{}, current: map[int]*sessionStory{},
		creators: map[string]*scenario.Step{}, failed: map[callID]bool{}, unsure: map[int]bool{}, steps: steps,
		directories: map[string]bool{}, removed: map[string]bool{}, made: map[string]int{}, latest: map[int][]int{},
	}
	lock := ""
	for i := range steps {
		switch s := &steps[i]; {
		case s.Kind == scenario.Reply:
			n.heard[callID{s.Client, s.ID}] = s.Outcome.Err.Answered()
			n.findDirectories(s.Call.Unguarded())
		case s.Kind == scenario.Did && s.Did.Lock != "":
			lock = cmp.Or(lock, s.Did.Lock)
			n.severalLocks = n.severalLocks || s.Did.Lock != lock
		}
	}
	n.election = lock == history.Leadership
	overtaken := Overtaken(steps)
	for i := range steps {
		n.step, n.index = new(steps[i].Unguarded()), i
		told := len(n.phrases)
		if n.tell(); n.step.Place != "" && len(n.phrases) > told && n.phrases[told].Text != "" {
			n.phrases[told].Text += " at " + n.step.Place
		}
		if i == overtaken {
			n.phrases[len(n.phrases)-1].weight = cause
			n.sayAs("", cause, raceNote)
		}
	}
	for client := range n.latest { // what a client did last says why it is where the run leaves it
		n.keepLatestCall(client)
	}
	return slices.DeleteFunc(n.phrases, func(p Phrase) bool { return p.Text == "" })
}

func (n *narrator) findDirectories(call *znode.Request) {
	dir := call.Path
	if call.Op != znode.GetChildren {
		dir = path.Dir(dir)
	}
	for ; len(dir) > 1 && !n.directories[dir]; dir = path.Dir(dir) {
		n.directories[dir] = true
	}
}

// weightOfCallOn is routine for a call that only makes sure of a directory that has never been deleted.
func (n *narrator) weightOfCallOn(path string) weight {
	if n.directories[path] && !n.removed[path] {
		return routine
	}
	return helpful
}

// sayOfCall is say for the outcome of a call.
func (n *narrator) sayOfCall(w weight, format string, args ...any) {
	s := n.step
	n.latest[s.Client] = append(n.latest[s.Client][:0], len(n.phrases))
	if made, known := n.made[s.Call.Path]; known && s.Outcome.Err == znode.NodeExists {
		n.latest[s.Client] = append(n.latest[s.Client], made)
	}
	n.say(w, format, args...)
}

// keepLatestCall makes sure that the story has a client's latest call, however routine, since something has come of it.
func (n *narrator) keepLatestCall(client int) {
	for _, i := range n.latest[client] {
		n.phrases[i].weight = max(n.phrases[i].weight, helpful)
	}
}

func (n *narrator) say(w weight, format string, args ...any) {
	n.sayAs(Subject(n.step), w, format, args...)
}

// Subject is the thread that a step is about, or else its client.
func Subject(s *scenario.Step) string { return cmp.Or(s.Process, fmt.Sprintf("c%d", s.Client)) }

func (n *narrator) sayAs(who string, w weight, format string, args ...any) {
	n.phrases = append(n.phrases, Phrase{trace.Line{Time: n.step.Time, Who: who, Text: fmt.Sprintf(format, args...)}, w, n.index, n.index})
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
		if s.Late {
			n.say(needed, "is told %s, but its watcher has yet to run", describeEvent(s.Event))
		} else {
			n.say(n.unlessOwn(s.Event.Path, helpful), "hears %s", describeEvent(s.Event))
		}
	case scenario.Connected:
		n.connected()
	case scenario.Disconnected:
		n.say(helpful, "is disconnected")
	case scenario.Expired:
		n.say(needed, "learns that its session has expired")
	case scenario.Timer:
		if s.Text != "" && n.election { // its only timer with a text is the limit of a wait
			n.say(needed, "resigns while it waits")
		} else if s.Text != "" {
			n.say(needed, "%s", s.Text)
			n.limitAt = len(n.phrases)
		}
	case scenario.Quiet:
		if !n.quiet {
			n.sayAs("", helpful, "(no more faults, timeouts or cancellations)")
		}
		n.quiet = true
	case scenario.Still:
		n.sayAs("", needed, "(nothing is in flight, and no lock has a timer running)")
	case scenario.Start:
		if n.current[s.Client] != nil {
			n.say(cause, "starts again, under the same name")
		}
	case scenario.Did:
		n.historyEvent(s.Did)
	case scenario.Fault:
		n.sayAs(trace.Fault, cause, "%s", s.Text)
	case scenario.Note:
		if s.Client == 0 && s.Process == "" {
			n.sayAs("", helpful, "%s", s.Text)
		} else {
			if s.Process != "" && !s.Unsent { // the workload tells of an error, or of what it saw
				n.keepLatestCall(s.Client)
			}
			n.say(needed, "%s", s.Text)
		}
	}
}

func base(path string) string {
	if dir, name := znode.Split(path); dir != "/" && name != "" {
		return name
	}
	return path
}
