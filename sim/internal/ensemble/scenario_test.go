package ensemble_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario/trace"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// TestScenarios runs the scripts in testdata/scenarios, which have two commands:
//
//	ensemble servers=3 tick=2s [observers=1] [down]   a new ensemble; unless down, the highest voter leads it
//	run show=(roles,clients)                          the actions on the lines below; see script.act
//
// A run prints the topics that it shows, timed from its own start. A message takes 1 ms
// and appears as it arrives; an fsync takes 5 ms. The flag -rewrite refreshes the output.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		var s *script
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			switch d.Cmd {
			case "ensemble":
				s = newScript(t, d)
				return ""
			case "run":
				return s.run(d)
			default:
				d.Fatalf(t, "unknown command %q", d.Cmd)
				return ""
			}
		})
	})
}

// topic is a class of lines in a trace.
type topic string

const (
	roles     topic = "roles"     // a server's change of role
	commits   topic = "commits"   // a txn, when a leader first commits it
	clients   topic = "clients"   // to and from clients
	votes     topic = "votes"     // the election
	discovery topic = "discovery" // the rest of joining a leader
	catchUp   topic = "catch-up"  // DIFF, TRUNC and SNAP
	broadcast topic = "broadcast" // between an established leader and its followers
	pings     topic = "pings"     // between servers
)

var topics = []topic{roles, commits, clients, votes, discovery, catchUp, broadcast, pings}

// script is a cluster that keeps a trace.
type script struct {
	*cluster
	t       *testing.T
	tick    time.Duration
	clients []*client
	cuts    []*ensemble.Cut

	// Of the current run.
	data   *datadriven.TestData
	shown  []topic
	origin time.Duration
	out    strings.Builder
}

func newScript(t *testing.T, d *datadriven.TestData) *script {
	s := &script{t: t, data: d}
	var servers int
	d.ScanArgs(t, "servers", &servers)
	d.ScanArgs(t, "tick", &s.tick)
	config := zooCfg(servers, s.tick)
	d.MaybeScanArgs(t, "observers", &config.Observers)
	s.cluster = newCluster(t, config, 1, 0)
	s.net.Tap = s.tap
	s.onChange = func(server *ensemble.Server) { s.show(roles, server.Node.Name, server.String()) }
	s.onCommit = func(txn *ensemble.Txn) { s.show(commits, "", "committed "+txn.String()) }
	if !d.HasArg("down") {
		s.Boot()
	}
	return s
}

func (s *script) run(d *datadriven.TestData) string {
	s.data, s.shown, s.origin = d, nil, s.loop.Now()
	s.out.Reset()
	var names []string
	d.MaybeScanArgs(s.t, "show", &names)
	for _, name := range names {
		if !slices.Contains(topics, topic(name)) {
			d.Fatalf(s.t, "unknown topic %q", name)
		}
		s.shown = append(s.shown, topic(name))
	}
	for line := range strings.Lines(d.Input) {
		s.act(strings.Fields(line))
	}
	return s.out.String()
}

func (s *script) tap(from, to *ensemble.Node, m *ensemble.Message) {
	about := broadcast
	switch {
	case isClient(from.Name) || isClient(to.Name):
		about = clients
	case m.IsHeartbeat():
		about = pings
	case m.Kind == ensemble.Vote:
		about = votes
	case m.Kind == ensemble.Diff || m.Kind == ensemble.Trunc || m.Kind == ensemble.Snap:
		about = catchUp
	case m.Kind >= ensemble.FollowerInfo && m.Kind <= ensemble.UpToDate || m.Kind == ensemble.ObserverInfo:
		about = discovery
	}
	s.show(about, from.Name+"->"+to.Name, m.String())
}

func (s *script) show(about topic, who, text string) {
	if slices.Contains(s.shown, about) {
		s.print(who, text)
	}
}

func (s *script) print(who, text string) {
	line := trace.Line{Time: s.loop.Now() - s.origin, Who: who, Text: text}
	s.out.WriteString(line.Format(3, 6) + "\n")
}

func (s *script) printStatus() {
	for id := range s.Size() {
		server := s.Server(ensemble.ID(id + 1))
		var log []znode.Zxid
		for _, txn := range server.Log() {
			log = append(log, txn.Zxid)
		}
		text := fmt.Sprintf("%-9v  epoch %d  log %v", server.Role(), server.Epoch(), log)
		if server.Serving() {
			names := server.Tree().Find("/").AppendChildren(nil)
			names = slices.DeleteFunc(names, func(name string) bool { return name == "zookeeper" })
			text += fmt.Sprintf("  nodes %v", names)
		}
		s.print(server.Node.Name, text)
	}
}
