package reports

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
)

// unending is the end of a bar that is still open at the run's last step.
const unending = math.MaxInt32

// chart turns a run into a timeline.
type chart struct {
	run     *scenario.Run
	moments []trace.Line
	// ofStep is the last moment up to each step, and ofEvent the moment of each event of the history.
	ofStep, ofEvent []int
	bars            []bar
	// links has the bar of each client's connection, and nodes that of each node that stands. owners has each ephemeral node's session.
	links   map[int]int
	nodes   map[string]int
	owners  map[string]znode.SessionID
	holders map[znode.SessionID]int
	// current is the session that each client last connected with, and servers the server that each session last reached.
	current map[int]znode.SessionID
	servers map[znode.SessionID]int
	laneOf  map[string]string
	// edges are the starts and ends of fault and leader bars that have not been reached yet, in time order.
	edges []barEdge
	// elected has the leader's bar that begins at each step which tells of an election.
	elected map[int]int
	watches []watch
}

func clientName(id int) string { return fmt.Sprintf("c%d", id) }
func serverName(id int) string { return fmt.Sprintf("s%d", id) }

func newChart(run *scenario.Run, phrases []story.Phrase) *chart {
	c := &chart{
		run: run, links: map[int]int{}, nodes: map[string]int{}, owners: map[string]znode.SessionID{},
		holders: map[znode.SessionID]int{}, current: map[int]znode.SessionID{}, servers: map[znode.SessionID]int{},
		laneOf: map[string]string{}, elected: map[int]int{},
	}
	c.addFaultAndLeaderBars()
	for i := range run.Steps {
		s, said := &run.Steps[i], 0
		for said < len(phrases) && phrases[said].Step == i {
			said++
		}
		// A stale read is listed earlier than it happened, so its time must not move the chart on.
		if s.Kind != scenario.Serve || s.Call.Op.IsWrite() {
			c.catchUp(s.Time)
		}
		if line := lineOf(s, phrases[:said]); line.Text != "" {
			c.moments = append(c.moments, line)
		}
		phrases, c.ofStep = phrases[said:], append(c.ofStep, c.now())
		if term, ok := c.elected[i]; ok {
			c.bars[term].from = c.now()
		}
		c.follow(s)
		c.followWatches(s)
	}
	// A fault may strike at the very time of the failure, which has to stay the last moment.
	c.edges = slices.DeleteFunc(c.edges, func(next barEdge) bool { return next.Text != "" })
	if n := len(c.moments); n > 0 {
		c.catchUp(c.moments[n-1].Time + 1)
	}
	c.depose()
	return c
}

func (c *chart) now() int { return max(len(c.moments)-1, 0) }

// lineOf says what the story says of a step, or else the plain fact if it starts or ends a bar.
func lineOf(s *scenario.Step, phrases []story.Phrase) trace.Line {
	line := trace.Line{Time: s.Time, Who: story.Subject(s)}
	switch {
	case len(phrases) > 0:
		var parts []string
		for _, p := range phrases {
			line.Who, parts = p.Who, append(parts, story.Shorten(p.Text))
		}
		line.Text = strings.Join(parts, " and ")
	case s.Kind == scenario.Connected:
		line.Text = "connects"
	case s.Kind == scenario.Fault:
		line.Who, line.Text = trace.Fault, s.Text
	case s.Kind == scenario.Did && s.Did.F == history.Violated:
		line.Who, line.Text = trace.Fault, story.Shorten(s.Did.Error)
	case s.Kind == scenario.Did && s.Did.F != history.Expire: // the session's end has just been told
		line.Who, line.Text = s.Did.Process, plainCall(s.Did.F, s.Did.Type, s.Did.Lock)
	}
	return line
}

var callVerbs = map[string]string{
	"acquire invoke": "asks for", "acquire ok": "holds", "acquire fail": "fails to acquire", "acquire info": "may have acquired",
	"release invoke": "starts to release", "release ok": "has released", "release fail": "fails to release", "release info": "may have released",
}

var electionVerbs = map[string]string{
	"acquire invoke": "stands", "acquire ok": "leads", "acquire fail": "has resigned", "release invoke": "no longer leads", "release ok": "is no leader",
}

func plainCall(f history.Func, typ, lock string) string {
	call := string(f) + " " + typ
	switch verb := callVerbs[call]; {
	case lock == history.Leadership && electionVerbs[call] != "":
		return electionVerbs[call]
	case verb != "":
		return verb + " " + cmp.Or(lock, "the lock")
	case f == history.Expire && typ == history.Info.String():
		return "has its session expire"
	default:
		return strings.TrimSpace(string(f) + " " + typ + " " + lock)
	}
}

func (c *chart) open(b bar) int {
	b.from, b.to = c.now(), unending
	c.bars = append(c.bars, b)
	return len(c.bars) - 1
}

// mark draws something that happens to a client in an instant.
func (c *chart) mark(client int, about string) {
	c.bars = append(c.bars, bar{lane: clientName(client), kind: faultBar, from: c.now(), to: c.now(), about: about})
}

// relink ends the bar of a client's connection, and starts another unless about is empty.
func (c *chart) relink(client int, kind barKind, about string) {
	if i, ok := c.links[client]; ok {
		c.bars[i].to = c.now()
		delete(c.links, client)
	}
	if about != "" {
		c.links[client] = c.open(bar{lane: clientName(client), kind: kind, about: about})
	}
}

func (c *chart) follow(s *scenario.Step) {
	switch s.Kind {
	case scenario.Did:
		c.ofEvent, c.laneOf[s.Did.Process] = append(c.ofEvent, c.now()), clientName(s.Client)
	case scenario.Connected:
		about := "connected"
		if server := c.servers[s.Session]; server != 0 {
			about += " to " + serverName(server)
		}
		if previous := c.current[s.Client]; previous != 0 && previous != s.Session {
			about = "new session, " + about
		}
		c.current[s.Client] = s.Session
		c.relink(s.Client, sessionBar, about)
	case scenario.Disconnected:
		c.relink(s.Client, offlineBar, "disconnected")
	case scenario.Expired, scenario.Crash:
		c.relink(s.Client, offlineBar, "")
	case scenario.Fault:
		if len(c.run.Timeline.Faults) == 0 && s.Client != 0 {
			c.mark(s.Client, s.Text)
		}
	case scenario.Serve:
		if s.Outcome.Err == znode.OK {
			c.serve(s)
		}
	}
}

func (c *chart) serve(s *scenario.Step) {
	switch s.Call.Op {
	case znode.CreateSession, znode.ResumeSession:
		c.servers[s.Session], c.holders[s.Session] = s.Server, s.Client
	case znode.CloseSession:
		client, before := c.holders[s.Session], len(c.owners)
		for path, owner := range c.owners {
			if owner == s.Session {
				c.remove(path)
			}
		}
		if s.Client == 0 && len(c.owners) < before {
			about := "session expires"
			if c.current[client] != s.Session {
				about = "old " + about
			}
			c.mark(client, about)
		}
		if client != 0 && c.current[client] == s.Session {
			if _, unaware := c.links[client]; unaware && s.Client == 0 {
				c.relink(client, offlineBar, "session expired, and not yet told")
			} else {
				c.relink(client, offlineBar, "")
			}
		}
	case znode.Multi:
		for i, path := range story.MultiPaths(s.Call, s.Outcome) {
			c.write(s, &s.Call.Ops[i], path)
		}
	case znode.Create:
		c.write(s, s.Call, s.Outcome.Path)
	default:
		c.write(s, s.Call, s.Call.Path)
	}
}

// write tracks the ephemeral and sequential nodes, which are those that a lock's queue is made of.
func (c *chart) write(s *scenario.Step, op *znode.Request, path string) {
	switch {
	case op.Op == znode.Delete:
		c.remove(path)
	case op.Op == znode.Create && (op.Ephemeral() || op.Sequential()):
		c.nodes[path] = c.open(bar{lane: clientName(s.Client), kind: nodeBar, who: story.Subject(s), about: path})
		if op.Ephemeral() {
			c.owners[path] = s.Session
		}
	}
}

func (c *chart) remove(path string) {
	if i, ok := c.nodes[path]; ok {
		c.bars[i].to = c.now()
		delete(c.nodes, path)
	}
	delete(c.owners, path)
}

// momentOf is the moment of an event of the history.
func (c *chart) momentOf(event int) int {
	if event < len(c.ofEvent) {
		return c.ofEvent[event]
	}
	return unending
}

// timeline ends where the failure became certain, as the steps do.
func (c *chart) timeline(outline *history.Outline, v *history.Violation) *timeline {
	c.blameNodes()
	cause, flag := c.cause()
	t := newTimeline(len(c.moments), cause)
	t.Flag = flag
	for _, line := range c.moments[t.first:t.end] {
		t.addMoment(line.Time, line.Who, line.Text)
	}
	for _, b := range c.bars {
		if b.kind == nodeBar || b.kind == watchBar {
			b.about = story.Shorten(b.about)
		}
		t.addBar(b)
	}
	for _, w := range c.watches {
		t.addWait(w.bar)
	}
	spans := outline.Spans(0, len(c.ofEvent))
	t.addSpans(spans, v.Property, c.blameSpans(spans, v, cause), c.momentOf, func(process string) string { return c.laneOf[process] })
	if !slices.ContainsFunc(t.bars, func(b bar) bool { return b.blamed }) || v.Property == history.Panic {
		c.markThreads(t)
	}

	var lanes []string
	for id := range c.run.Size().Clients {
		lanes = append(lanes, clientName(id+1))
	}
	for id := 1; id <= c.run.Scenario.Members() && len(c.run.Timeline.Leaders) > 0; id++ {
		lanes = append(lanes, serverName(id))
	}
	t.arrange(lanes)
	return t
}
