package model

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/record"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
)

// observation is one thing that a client sees or does, without the names that differ between engines.
type observation struct {
	kind  scenario.StepKind
	op    znode.Op
	err   znode.Code
	event znode.EventType
	entry string
	// session is the one that a client connects to.
	session ordinal
}

var entryNames = map[event.Kind]string{
	event.Acquiring: "acquire invoke", event.Acquired: "acquire ok", event.AcquireFailed: "acquire fail",
	event.Releasing: "release invoke", event.Released: "release ok", event.ReleaseFailed: "release info",
	event.Lost: "lost info",
}

// behaviour is a simulated run up to its quiet phase: what each client saw, and who changed the tree how.
type behaviour struct {
	observed [][]observation
	writes   []treeChange
	// twins is set if two nodes have one GUID. Which of them a listing has first depends on that GUID.
	twins bool
	// lateWatches is set if a write commits ahead of its connection's setWatches.
	lateWatches bool
	// ended has the clients, from 0, of which the servers have ended a session.
	ended []int
}

type treeChange struct {
	client int // from 0
	op     znode.Op
}

func behaviourOf(run *scenario.Run) behaviour {
	b := behaviour{observed: make([][]observation, run.Scenario.Clients)}
	owners, nodes := map[znode.SessionID]int{}, map[string]znode.SessionID{}
	sessions, wroteOn := map[int][]znode.SessionID{}, map[int]int{}
	for _, s := range run.Steps {
		see := func(g observation) { b.observed[s.Client-1] = append(b.observed[s.Client-1], g) }
		switch s.Kind {
		case scenario.Quiet:
			return b
		case scenario.Reply:
			see(observation{kind: s.Kind, op: s.Call.Op, err: s.Outcome.Err})
		case scenario.Event:
			see(observation{kind: s.Kind, event: s.Event.Type})
		case scenario.Connected:
			sessions[s.Client] = slices.Compact(append(sessions[s.Client], s.Session))
			see(observation{kind: s.Kind, session: ordinal(len(sessions[s.Client]))})
		case scenario.Disconnected, scenario.Expired, scenario.Crash:
			see(observation{kind: s.Kind})
		case scenario.Did:
			if f := s.Did.F; f == history.Acquire || f == history.Release || f == history.Lost {
				see(observation{entry: string(f) + " " + s.Did.Type})
			}
		case scenario.Serve:
			b.noteServe(&s, owners, nodes)
			if s.Call.Op.IsWrite() && s.Outcome.Err == znode.OK {
				wroteOn[s.Client] = s.Conn
			}
			b.lateWatches = b.lateWatches || s.Call.Op == znode.SetWatches && wroteOn[s.Client] == s.Conn
		default:
		}
	}
	return b
}

func (b *behaviour) noteServe(s *scenario.Step, owners map[znode.SessionID]int, nodes map[string]znode.SessionID) {
	switch op := s.Call.Op; {
	case op == znode.CreateSession:
		owners[s.Session] = s.Client - 1
	case op == znode.CloseSession:
		b.ended = append(b.ended, owners[s.Session])
		before := len(nodes)
		for path, owner := range nodes {
			if owner == s.Session {
				delete(nodes, path)
			}
		}
		if len(nodes) < before {
			b.writes = append(b.writes, treeChange{owners[s.Session], op})
		}
	case op.IsWrite() && s.Outcome.Err == znode.OK:
		s := s.Unguarded()
		if delete(nodes, s.Call.Path); s.Call.Ephemeral() {
			for path := range nodes {
				const guidDigits = 32
				b.twins = b.twins || len(s.Call.Path) > guidDigits && strings.HasPrefix(path, s.Call.Path)
			}
			nodes[s.Outcome.Path] = s.Session
		}
		b.writes = append(b.writes, treeChange{s.Client - 1, op})
	}
}

// isBeyondBounds reports whether an outage fails more calls or acquires than the model says
// that it allows, or whether the run depends on what the model says that it lacks: other GUIDs, a late setWatches,
// a socket's error that comes early though an earlier fault has struck, or a restart after the last round.
func (b *behaviour) isBeyondBounds() bool {
	for client, observed := range b.observed {
		if hasLaterEarlyError(observed, slices.Contains(b.ended, client)) || mayRestartLate(observed) {
			return true
		}
		calls, acquires, failed := 0, 0, false
		for _, g := range observed {
			switch {
			case g.kind == scenario.Connected:
				calls, acquires, failed = 0, 0, false
			case g.kind == scenario.Reply && !g.err.Answered():
				calls++
			case g.kind == scenario.Expired:
				failed = true
			case g.entry == "acquire invoke" && (failed || calls > 0):
				acquires++
			}
			if calls > maxOutageFailures || acquires > 1 {
				return true
			}
		}
	}
	return b.twins || b.lateWatches
}

// mayRestartLate reports whether a client goes on after a crash, before which its last acquire or release had ended.
func mayRestartLate(observed []observation) bool {
	over := false
	for i, g := range observed {
		if g.kind == scenario.Crash && over && i+1 < len(observed) {
			return true
		}
		if g.entry != "" || g.kind == scenario.Crash {
			over = g.entry == "acquire fail" || g.entry == "release ok" || g.entry == "release info"
		}
	}
	return false
}

// hasLaterEarlyError reports whether a socket's error comes ahead of a disconnection that is not the client's first, or that an expiry may have caused.
func hasLaterEarlyError(observed []observation, expires bool) bool {
	disconnected := observation{kind: scenario.Disconnected}
	connected := false
	for i, g := range observed {
		connected = g.kind == scenario.Connected || connected && g != disconnected
		if g.err == znode.SocketError && connected && (slices.Contains(observed[:i], disconnected) || expires) {
			return true
		}
	}
	return false
}

// place is a local, and how much of its client's behaviour it has matched.
type place struct {
	localID
	matched int
}

// unboundedSearch keeps the moves themselves, since a follower goes over them again and again.
type unboundedSearch struct {
	*search
	moves interned[movesKey, []move]
}

type movesKey struct {
	client int
	local  localID
	group  group
}

// follower walks the model's own moves along one behaviour.
type follower struct {
	*unboundedSearch
	behaviour
	// furthest is how much each client has matched at the most, to say where a behaviour was lost.
	furthest []int
}

// step is where a move takes a place, if the client saw just that.
func (f *follower) step(i int, from place, m *move) (to place, ok bool) {
	var observations []observation
	switch in := m.input; {
	case m.action == crashClient:
		observations = append(observations, observation{kind: scenario.Crash})
	case in == nil || in.kind == client.TimerFired || in.kind == client.Start:
	case in.kind == client.Replied:
		observations = append(observations, observation{kind: scenario.Reply, op: f.tables[i].load(from.localID).node.calls[0].request.Op, err: in.err})
	default:
		observations = append(observations, observation{kind: record.InputSteps[in.kind], event: in.event.Type, session: in.session})
	}
	for k := 0; m.outcome != nil && k < len(m.outcome.marks); k++ {
		if entry, told := entryNames[m.outcome.marks[k].Kind]; told {
			observations = append(observations, observation{entry: entry})
		}
	}
	rest := f.observed[i][from.matched:]
	return place{m.to, from.matched + len(observations)}, len(observations) <= len(rest) && slices.Equal(observations, rest[:len(observations)])
}

func (f *follower) closure(i int, places []place, w *sharedState) []place {
	known := map[place]bool{}
	places = slices.DeleteFunc(places, func(p place) bool {
		defer func() { known[p] = true }()
		return known[p]
	})
	for k := 0; k < len(places); k++ {
		t, id := f.tables[i], places[k].localID
		t.eachGroup(id, environment{w.tree, w.owned(i)}, true, func(g group, a *answer) {
			moves := f.moves.get(movesKey{i, id, g}, func(int) []move { return t.groupMoves(nil, new(t.load(id)), g, a) })
			for m := range moves {
				if to, ok := f.step(i, places[k], &moves[m]); ok && !known[to] {
					places, known[to] = append(places, to), true
				}
			}
		})
	}
	return places
}

// follows reports whether the model can make the changes from the done'th on, and show each client all that it saw.
func (f *follower) follows(w sharedState, places [][]place, done int) bool {
	complete := true
	for i := range places {
		places[i] = f.closure(i, slices.Clone(places[i]), &w)
		for _, p := range places[i] {
			f.furthest[i] = max(f.furthest[i], p.matched)
		}
		complete = complete && slices.ContainsFunc(places[i], func(p place) bool { return p.matched == len(f.observed[i]) })
	}
	if done == len(f.writes) {
		return complete
	}
	for _, option := range f.ways(&w, places, f.writes[done]) {
		f.share(option.effect)
		next := make([][]place, len(places))
		for i := range places {
			afterChange := f.tables[i].afterChange(option.effect.change)
			for _, p := range places[i] {
				next[i] = append(next[i], place{afterChange(p.localID), p.matched})
			}
		}
		next[option.owner.client] = option.after
		if f.follows(w.with(option.effect, option.owner), next, done+1) {
			return true
		}
	}
	return false
}

// option is one way for a client to make a change.
type option struct {
	effect *effect
	owner  ownedNode
	after  []place
}

func (f *follower) ways(w *sharedState, places [][]place, c treeChange) (ways []option) {
	t := f.tables[c.client]
	add := func(e *effect, owner ownedNode, to place) {
		if i := slices.IndexFunc(ways, func(o option) bool { return o.effect == e && o.owner == owner }); i >= 0 {
			ways[i].after = append(ways[i].after, to)
		} else {
			ways = append(ways, option{e, owner, []place{to}})
		}
	}
	for _, p := range places[c.client] {
		one := &closure{set: t.set([]member{memberOf(p.localID, 0)}), environment: environment{w.tree, w.owned(c.client)}}
		t.eachSharedWrite(one, w.store, func(key writeKey, e *effect, _ member, m move) {
			if key.call.request.Op == c.op {
				add(e, ownedNode{client: c.client, session: key.session, acquire: key.call.acquire}, place{m.to, p.matched})
			}
		})
		for session := ordinal(1); c.op == znode.CloseSession && session <= t.load(p.localID).session; session++ {
			if nodes := w.nodesOf(c.client, session); len(nodes) > 0 {
				e := f.removal(w.tree, nodes)
				t.eachSessionEnd(one.set, session, e.changes, func(_ member, m move) { add(e, ownedNode{client: c.client}, place{m.to, p.matched}) })
			}
		}
	}
	return ways
}

// unbounded is the model of a scenario with no bound on faults or steps, and nothing assumed of the recipe.
func unbounded(t *testing.T, s searchtest.Search) *unboundedSearch {
	s.Faults, s.Property = nil, history.Panic
	e, err := New(s.Scenario, s.Catalog())
	if err != nil {
		t.Fatal(err)
	}
	c := &checker{Exploration: e, guard: &escape.Guard{}, limits: &limits{}}
	c.assume(assumptions{Looks: client.Looks{Identity: true, Stats: 1 << znode.Exists, Versions: 1 << znode.GetData}})
	m := c.newSearch(bounds{
		allowed: e.allowed, property: history.Herd, options: cancellations, budget: 1, maxSteps: math.MaxInt, outageFailures: maxOutageFailures, retries: 1,
	})
	for _, table := range m.distinct {
		table.starts = table.start()
		t.Cleanup(table.endAll)
	}
	return &unboundedSearch{search: m}
}

// lacks says where the model loses track of a behaviour, or is empty if it has it.
func (s *unboundedSearch) lacks(b behaviour) (where string) {
	f := &follower{s, b, make([]int, len(s.tables))}
	places := make([][]place, len(s.tables))
	for i, table := range s.tables {
		places[i] = []place{{table.starts[0][0].to, 0}}
	}
	if f.follows(sharedState{tree: s.tree(znode.Empty(), 0)}, places, 0) {
		return ""
	}
	for i, n := range f.furthest {
		where += fmt.Sprintf("\nc%d: %v, and then not %v", i+1, b.observed[i][max(n-5, 0):n], b.observed[i][n:min(n+3, len(b.observed[i]))])
	}
	return where
}

func TestTheModelHasWhatTheSimulatorDoes(t *testing.T) {
	if testing.Short() {
		t.Skip("many runs of each recipe take too long for -short")
	}
	// With no bound on faults, Curator's clean-up threads leave too many states for a test.
	curator := locks.CuratorMutex()
	curator.Timed, curator.Cancellable = false, false
	for _, name := range []string{"fenced", "textbook", "tutorial", "single-node", "go-zookeeper", "kazoo", curator.Name} {
		t.Run(name, func(t *testing.T) {
			if name == "kazoo" || name == curator.Name {
				short.SkipUnlessThorough(t)
			}
			t.Parallel()
			s := searchtest.Of(name, "", "", curator)
			s.Rounds, s.Seeds, s.Timing.ContainerSweep = 1, 1, 24*time.Hour
			m, faulted, beyond := unbounded(t, s), 0, 0
			wanted, mostFaults, mostBeyond := 60, 2, 20
			if short.Thorough {
				wanted, mostBeyond = 200, 50
			}
			if short.Thorough && !slices.Contains([]string{"single-node", "kazoo", curator.Name}, name) { // those have too many states
				wanted, mostFaults, mostBeyond = 300, math.MaxInt, 100
			}
			for runs := 0; runs < wanted; s.Seed++ {
				run := s.Whole(t).Run
				if len(run.Faults) > mostFaults { // the model's states multiply with each
					continue
				}
				runs++
				b := behaviourOf(run)
				if b.isBeyondBounds() {
					beyond++
					continue
				}
				if where := m.lacks(b); where != "" {
					t.Errorf("seed %d is not in the model:%s", s.Seed, where)
				}
				if slices.Contains(slices.Concat(b.observed...), observation{kind: scenario.Disconnected}) {
					faulted++
				}
			}
			// Long outages pass the bounds in up to one run in five, and in more of those with many faults.
			if faulted < wanted/5 || beyond > mostBeyond {
				t.Errorf("%d runs lost a connection, and %d were beyond the bounds", faulted, beyond)
			}
			t.Logf("%d of %d runs were beyond the bounds", beyond, wanted)
		})
	}
}

func TestTheModelLacksWhatCannotHappen(t *testing.T) {
	s := searchtest.Of("textbook", "none", "")
	s.Rounds, s.Seeds = 1, 1
	b := behaviourOf(s.Whole(t).Run)
	m := unbounded(t, s)
	if m.lacks(b) != "" {
		t.Fatal("the run itself is not in the model")
	}
	// The second in the queue cannot release before the first.
	first := slices.IndexFunc(b.writes, func(c treeChange) bool { return c.op == znode.Delete })
	second := first + 1 + slices.IndexFunc(b.writes[first+1:], func(c treeChange) bool { return c.op == znode.Delete })
	b.writes[first], b.writes[second] = b.writes[second], b.writes[first]
	if m.lacks(b) == "" {
		t.Error("releases out of order are in the model")
	}
}
