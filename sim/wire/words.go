package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// version is that of the release which is modelled. Clients parse it.
const version = "3.8.0-zksim"

// otherWords are the rest of ZooKeeper's four-letter commands.
var otherWords = strings.Fields("cons crst dirs dump gtmk hash srst stmk wchc wchp wchs")

// answer is a server's reply to a four-letter command.
func (e *Ensemble) answer(id ensemble.ID, word string) string {
	server := e.service.Server(id)
	describe := map[string]func(*ensemble.Server) string{"srvr": e.srvr, "stat": e.stat, "mntr": e.mntr, "conf": e.conf}[word]
	switch {
	case server.Role() == ensemble.Down:
		return ""
	case word == "ruok":
		return "imok"
	case word == "envi":
		return "Environment:\nzookeeper.version=" + e.build() + "\nhost.name=localhost\n"
	case word == "isro" && server.Serving():
		return "rw"
	case word == "isro":
		return "null"
	case describe != nil && server.Serving():
		return describe(server)
	case describe != nil:
		return "This ZooKeeper instance is not currently serving requests\n"
	case slices.Contains(otherWords, word):
		return word + " is not executed because it is not in the whitelist.\n"
	default:
		return ""
	}
}

// build has the time of the start in place of that of a build.
func (e *Ensemble) build() string {
	return version + ", built on " + e.started.UTC().Format("01/02/2006 15:04 MST")
}

func (e *Ensemble) mode(server *ensemble.Server) string {
	switch {
	case len(e.listeners) == 1:
		return "standalone"
	case server.Role() == ensemble.Leading:
		return "leader"
	case server.Role() == ensemble.Observing:
		return "observer"
	default:
		return "follower"
	}
}

// figures are those that several commands give.
type figures struct {
	fastest, slowest, received, sent int64
	mean                             float64
	connections, outstanding, nodes  int
}

func (e *Ensemble) figuresOf(server *ensemble.Server) figures {
	t := e.service.Traffic(server.ID())
	return figures{
		fastest: t.Fastest.Milliseconds(), slowest: t.Slowest.Milliseconds(), mean: 1000 * t.Total.Seconds() / float64(max(t.Answered, 1)),
		received: t.Received, sent: t.Sent, outstanding: t.Outstanding,
		// ZooKeeper counts the connection that asks, and the root under both of its names.
		connections: t.Connections + 1, nodes: server.Tree().Size() + 1,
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

func (e *Ensemble) srvr(server *ensemble.Server) string {
	f := e.figuresOf(server)
	return fmt.Sprintf(srvrFormat, e.build(), f.fastest, f.mean, f.slowest, f.received, f.sent, f.connections, f.outstanding, int64(server.Zxid()), e.mode(server), f.nodes)
}

// stat lists no clients under its heading.
func (e *Ensemble) stat(server *ensemble.Server) string {
	return strings.Replace(e.srvr(server), "\n", "\nClients:\n\n", 1)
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

func (e *Ensemble) mntr(server *ensemble.Server) string {
	f := e.figuresOf(server)
	return fmt.Sprintf(mntrFormat, e.build(), e.mode(server), f.mean, f.slowest, f.fastest, f.received, f.sent, f.connections, f.outstanding, f.nodes,
		len(server.Tree().Ephemerals(znode.AnySession)))
}

const confFormat = `clientPort=%d
tickTime=%d
minSessionTimeout=%d
maxSessionTimeout=%d
serverId=%d
initLimit=%d
syncLimit=%d
`

func (e *Ensemble) conf(server *ensemble.Server) string {
	t := e.scenario.Timing
	shortest, longest := znode.SessionLimits(t.Tick, t.MinSession, t.MaxSession)
	return fmt.Sprintf(confFormat, e.listeners[server.ID()-1].Port(), t.Tick.Milliseconds(), shortest.Milliseconds(), longest.Milliseconds(),
		int(server.ID()), t.InitLimit, t.SyncLimit)
}
