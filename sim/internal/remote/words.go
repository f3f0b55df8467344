package remote

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// version is that of the release which is modelled. Clients parse it.
const version = "3.8.0-zksim"

// otherWords are the rest of ZooKeeper's four-letter commands.
var otherWords = strings.Fields("cons crst dirs dump gtmk hash srst stmk wchc wchp wchs")

// isWord tells a command from a length: no packet is as long as four letters would say.
func isWord(start string) bool { return strings.Trim(start, "abcdefghijklmnopqrstuvwxyz") == "" }

// Traffic is what clients have exchanged with one server.
type Traffic struct {
	Received, Sent           int64 // packets
	Connections, Outstanding int
	// Answered calls have taken Total, and from Fastest to Slowest each.
	Answered                int64
	Total, Fastest, Slowest time.Duration
}

// Status answers the four-letter commands for one server. The last three fields may be left out.
type Status struct {
	World  *engine.World
	Server ensemble.ID
	Port   int
	// Started takes the place of the time of a build.
	Started time.Time
	Traffic
}

// Answer is the reply to a command, after which the connection ends.
func (s Status) Answer(word string) string {
	state := s.World.StateOf(s.Server)
	describe := map[string]func(engine.ServerState) string{"srvr": s.srvr, "stat": s.stat, "mntr": s.mntr, "conf": s.conf}[word]
	switch {
	case state.Role == ensemble.Down:
		return ""
	case word == "ruok":
		return "imok"
	case word == "envi":
		return "Environment:\nzookeeper.version=" + s.build() + "\nhost.name=localhost\n"
	case word == "isro" && state.Serving:
		return "rw"
	case word == "isro":
		return "null"
	case describe != nil && state.Serving:
		return describe(state)
	case describe != nil:
		return "This ZooKeeper instance is not currently serving requests\n"
	case slices.Contains(otherWords, word):
		return word + " is not executed because it is not in the whitelist.\n"
	default:
		return ""
	}
}

func (s Status) build() string {
	return version + ", built on " + s.Started.UTC().Format("01/02/2006 15:04 MST")
}

func (s Status) mode(role ensemble.Role) string {
	switch {
	case s.World.Servers.Size() == 1:
		return "standalone"
	case role == ensemble.Leading:
		return "leader"
	case role == ensemble.Observing:
		return "observer"
	default:
		return "follower"
	}
}

// figures are those that several commands give.
type figures struct {
	fastest, slowest   int64
	mean               float64
	connections, nodes int
}

func (s Status) figures(state engine.ServerState) figures {
	return figures{
		fastest: s.Fastest.Milliseconds(), slowest: s.Slowest.Milliseconds(), mean: 1000 * s.Total.Seconds() / float64(max(s.Answered, 1)),
		// ZooKeeper counts the connection that asks, and the root under both of its names.
		connections: s.Connections + 1, nodes: state.Nodes + 1,
	}
}

const srvrFormat = `Zookeeper version: %s
Latency min/avg/max: %d/%.4f/%d
Received: %d
Sent: %d
Connections: %d
Outstanding: %d
Zxid: %#x
Mode: %s
Node count: %d
`

func (s Status) srvr(state engine.ServerState) string {
	f := s.figures(state)
	return fmt.Sprintf(srvrFormat, s.build(), f.fastest, f.mean, f.slowest, s.Received, s.Sent, f.connections, s.Outstanding, int64(state.Zxid), s.mode(state.Role), f.nodes)
}

// stat lists no clients under its heading.
func (s Status) stat(state engine.ServerState) string {
	return strings.Replace(s.srvr(state), "\n", "\nClients:\n\n", 1)
}

const mntrFormat = `zk_version	%s
zk_server_state	%s
zk_avg_latency	%.4f
zk_max_latency	%d
zk_min_latency	%d
zk_packets_received	%d
zk_packets_sent	%d
zk_num_alive_connections	%d
zk_outstanding_requests	%d
zk_znode_count	%d
zk_ephemerals_count	%d
`

func (s Status) mntr(state engine.ServerState) string {
	f := s.figures(state)
	return fmt.Sprintf(mntrFormat, s.build(), s.mode(state.Role), f.mean, f.slowest, f.fastest, s.Received, s.Sent, f.connections, s.Outstanding, f.nodes, state.Ephemerals)
}

const confFormat = `clientPort=%d
tickTime=%d
minSessionTimeout=%d
maxSessionTimeout=%d
serverId=%d
initLimit=%d
syncLimit=%d
`

func (s Status) conf(engine.ServerState) string {
	t := s.World.Timing()
	shortest, longest := znode.SessionLimits(t.Tick, t.MinSession, t.MaxSession)
	return fmt.Sprintf(confFormat, s.Port, t.Tick.Milliseconds(), shortest.Milliseconds(), longest.Milliseconds(), int(s.Server), t.InitLimit, t.SyncLimit)
}

// Ask gives a server's reply to the client's four-letter command. There is none across a cut.
func (c *Client) Ask(server ensemble.ID, word string) string {
	net, there := &c.World.Net, c.World.Servers.Node(server)
	if net.Refuses(c.Node, there) || net.Holds(c.Node, there) || net.Holds(there, c.Node) {
		return ""
	}
	return Status{World: c.World, Server: server, Started: time.Unix(0, 0)}.Answer(word)
}
